"""The arguments that several commands share."""

import argparse
from collections.abc import Sequence
from typing import Any

_FIELD = "--config."


def add_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data", metavar="DATA", help="a folder, an annotation file, a photo, bench:NAME/SPLIT or tfds:NAME"
    )


def add_workdir(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--workdir", required=True, metavar="W", help="the folder of the model and its report")


def add_config(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", metavar="FILE", help="a config file; --config.FIELD=VALUE sets a single field")


def add_processes(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("several processes, which all run this command and see the same files")
    group.add_argument("--distributed", action="store_true", help="find the others through Slurm, MPI or a TPU pod")
    group.add_argument("--coordinator", metavar="HOST:PORT", help="or name process 0's address, on which it listens")
    group.add_argument("--processes", type=int, metavar="N", help="how many there are, with --coordinator")
    group.add_argument("--process-id", type=int, metavar="I", help="which this is, from 0, with --coordinator")


def add_all(parser: argparse.ArgumentParser) -> None:
    add_data(parser)
    add_workdir(parser)
    add_config(parser)
    add_processes(parser)


def overrides(args: argparse.Namespace) -> dict[str, Any]:
    """The config file's values, and over them the single fields."""
    from vcjax.config.fields import flatten

    return flatten(args.config) | args.fields


def take_config_fields(arguments: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Separates `--config.FIELD=VALUE` and `--config.FIELD VALUE` from the rest. A bare field is set to True."""
    rest, fields, pending = [], {}, list(arguments)
    while pending:
        argument = pending.pop(0)
        if not argument.startswith(_FIELD):
            rest.append(argument)
            continue
        field, equals, value = argument.removeprefix(_FIELD).partition("=")
        if not equals:
            value = pending.pop(0) if pending and not pending[0].startswith("--") else "True"
        fields[field] = value
    return rest, fields
