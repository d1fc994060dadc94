"""Run an experiment's config, and write its tables and figures."""

import argparse

from vcjax.cli import flags, printing, runtime


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_config(parser)
    flags.add_workdir(parser)
    flags.add_processes(parser)


def run(args: argparse.Namespace) -> None:
    runtime.start_jax(args)
    from vcjax.experiments.launch import launch

    for caption, header, rows in launch(flags.overrides(args), args.workdir).tables:
        print(caption)
        printing.print_table([header, *rows])
        print()
    printing.print_report(args.workdir)
