"""Describes the public surface. `python -m tests.public_api` records it in public_api.txt."""

import dataclasses
import importlib
import inspect
from pathlib import Path

from vcjax import cli
from vcjax.config.fields import flatten
from vcjax.config.resolving import resolve

RECORD = Path(__file__).with_suffix(".txt")
PACKAGES = (
    "annotate aog backbones cluster concepts concepts.neurons data data.vehicles estimators experiments geometry "
    "learned_votes methods metrics report.concepts voting"
)


def surface():
    modules = [
        importlib.import_module(f"vcjax{name}") for name in ["", *(f".{package}" for package in PACKAGES.split())]
    ]
    lines = [line for module in modules for line in describe(module.__name__, module)]
    lines += [f"config {field}" for field in flatten(resolve().to_dict())]
    (commands,) = cli._parser()._subparsers._group_actions
    for name, command in commands.choices.items():
        lines += [
            f"command {name} {flag}" for action in command._actions for flag in action.option_strings or [action.dest]
        ]
    return sorted(set(lines))


def describe(name, thing):
    if inspect.ismodule(thing):
        return [line for member in thing.__all__ for line in describe(f"{name}.{member}", getattr(thing, member))]
    if not inspect.isclass(thing):
        return [name + (signature(thing) if callable(thing) else "")]
    fields = [field.name for field in dataclasses.fields(thing)] if dataclasses.is_dataclass(thing) else []
    own = {key for kind in thing.__mro__ if kind.__module__.startswith("vcjax") for key in vars(kind)}
    members = [member for member in {*own, *fields} if not member.startswith("_")]
    return [name] + [
        f"{name}.{member}"
        + (signature(value) if callable(value := getattr(thing, member, None)) and inspect.isroutine(value) else "")
        for member in members
    ]


def signature(function):
    """Without types or the values of defaults, which may change without breaking a caller."""
    parameters = [
        parameter.replace(
            annotation=parameter.empty, default=parameter.empty if parameter.default is parameter.empty else ...
        )
        for parameter in inspect.signature(function).parameters.values()
    ]
    return str(inspect.Signature(parameters)).replace("Ellipsis", "...")


if __name__ == "__main__":
    RECORD.write_text("\n".join(surface()) + "\n")
