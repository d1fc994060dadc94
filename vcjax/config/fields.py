"""Config values as people write them: in a file, as nested mappings, or as the text of a flag."""

import ast
import math
import os
import runpy
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from ml_collections import ConfigDict

from vcjax.errors import InputError

# A config file, a ConfigDict, or a mapping whose keys may be dotted.
Overrides: TypeAlias = str | os.PathLike[str] | ConfigDict | Mapping[str, Any] | None

_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_KINDS = {bool: "True or False", int: "a whole number", float: "a finite number", str: "text"}


def flatten(overrides: Overrides) -> dict[str, Any]:
    """The values that `overrides` sets, by dotted field name."""
    if isinstance(overrides, str | os.PathLike):
        overrides = _run_file(os.fspath(overrides))
    flat: dict[str, Any] = {}
    for name, value in (overrides or {}).items():
        if isinstance(value, Mapping | ConfigDict) and "." not in name:
            flat |= {f"{name}.{field}": inner for field, inner in value.items()}
        else:
            flat[name] = value
    return flat


def convert(field: str, value: Any, kind: Any) -> Any:
    """`value` as the field's type, which is bool, int, float, str or a tuple of one of them."""
    if typing.get_origin(kind) is tuple:
        return tuple(convert(field, item, typing.get_args(kind)[0]) for item in items_of(value))
    if kind is str and (value is None or isinstance(value, str | os.PathLike)):
        return os.fspath(value or "")
    text = str(value).strip().lower()
    try:
        if kind is bool:
            return _TRUTH[text]
        if kind is int and float(text).is_integer():
            return int(text) if text.lstrip("-").isdigit() else int(float(text))
        if kind is float and math.isfinite(float(text)):
            return float(text)
    except (KeyError, ValueError):
        pass
    raise InputError(f"{field} must be {_KINDS[kind]}, not {value!r}.")


def items_of(value: Any) -> list[Any]:
    """A sequence's items, or those of text such as `1,2` or `(1, 2)`."""
    if isinstance(value, list | tuple | range | np.ndarray):
        return list(value)
    if isinstance(value, Mapping | ConfigDict):
        return [f"{old}={new}" for old, new in value.items()]
    text = str(value).strip()
    if text[:1] + text[-1:] in ("()", "[]"):
        try:
            return ast.literal_eval(f"[{text[1:-1]}]")
        except (ValueError, SyntaxError):  # The shell has taken the quotes off the names.
            text = text[1:-1]
    return [item.strip() for item in text.split(",") if item.strip()]


def _run_file(name: str) -> ConfigDict | Mapping[str, Any]:
    """Calls a file's `get_config`. As in ml-collections, `FILE.py:TEXT` passes it an argument."""
    stem, colon, argument = name.partition(".py:")
    path = Path(f"{stem}.py" if colon else name).expanduser()
    if path.suffix != ".py" or not path.is_file():
        shipped = {f"experiments/{file.name}": file for file in _shipped()}
        if path.as_posix() not in shipped:
            raise InputError(f"The config {path} is not a Python file that exists. vcjax has {', '.join(shipped)}.")
        path = shipped[path.as_posix()]
    try:
        config = runpy.run_path(str(path))["get_config"](*([argument] if colon else []))
    except Exception as error:
        missing = isinstance(error, KeyError) and error.args == ("get_config",)
        cause = "it has no get_config()" if missing else f"{type(error).__name__}: {error}"
        raise InputError(f"The config {path} could not be read: {cause}") from error
    if not isinstance(config, ConfigDict | Mapping):
        raise InputError(f"get_config() in {path} must return a ConfigDict, not {type(config).__name__}.")
    return config


def _shipped() -> list[Path]:
    """vcjax's own configs, which lie in the package when it is installed, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    return sorted(package.glob("configs/*.py")) or sorted(package.parent.glob("experiments/*.py"))
