"""The command line. A command's module has `add_arguments` and `run`, and imports nothing heavy until `run`."""

import argparse
import importlib
import importlib.metadata
import io
import logging
import re
import sys
from collections.abc import Sequence

from vcjax.cli import flags, runtime
from vcjax.errors import PATH_FAULTS, InputError

_COMMANDS = (
    "demo",
    "concepts",
    "train",
    "revert",
    "detect",
    "evaluate",
    "export",
    "ask",
    "occlude",
    "inspect",
    "run",
    "cache",
)
# XLA and Python's threads have no type of error for it.
_NO_MEMORY = re.compile("RESOURCE_EXHAUSTED|Out of memory|Cannot allocate memory|can't start new thread")


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command, and returns its exit status: 2 for a fault in the input, 1 for one of the system."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A console's encoding may lack the letters of a part's name.
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = _parser()
    try:
        rest, fields = flags.take_config_fields(sys.argv[1:] if arguments is None else arguments)
        args = parser.parse_args(rest, argparse.Namespace(fields=fields))
        if fields and "config" not in args:
            raise InputError(f"{args.command} takes no config.")
        with runtime.logging_to_stderr(logging.getLogger("vcjax")):
            args.run(args)
    except InputError as error:
        print(f"vcjax: {error}", file=sys.stderr)
        return 2
    except OSError as error:
        print(f"vcjax: {error.filename}: {error.strerror}" if error.filename else f"vcjax: {error}", file=sys.stderr)
        return 2 if isinstance(error, PATH_FAULTS) else 1
    except (MemoryError, RuntimeError, ValueError) as error:
        if not (isinstance(error, MemoryError) or _NO_MEMORY.search(str(error))):
            raise
        print("vcjax: There is not enough memory. Finished work is kept for the next run.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("vcjax: Stopped. Finished work is kept for the next run.", file=sys.stderr)
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("vcjax", description="Object parts from a frozen vision network.")
    parser.add_argument("--version", action="version", version=importlib.metadata.version("vcjax"))
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name in _COMMANDS:
        module = importlib.import_module(f"{__name__}.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__, allow_abbrev=False)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser
