"""Run an experiment's config or a sweep, and write its tables and figures."""

import argparse
import sys
from pathlib import Path

from vcjax.cli import flags, printing, runtime
from vcjax.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_config(parser)
    flags.add_workdir(parser)
    flags.add_processes(parser)


def run(args: argparse.Namespace) -> None:
    runtime.start_jax(args)
    from vcjax.experiments import launch

    # A user's own kind may lie here or beside the config. Coming last, neither hides an installed package.
    sys.path += [str(Path.cwd()), str(Path(args.config or "").parent.absolute())]
    section = launch(flags.overrides(args), args.workdir)
    for caption, header, rows in section.tables:
        print(caption)
        printing.print_table([header, *rows])
        print()
    printing.print_report(args.workdir)
    if failed := section.metrics.get("failed"):
        raise InputError("\n".join(["The table lacks the runs that failed. A rerun tries only those again.", *failed]))
