"""Train on drawn vehicles, find their parts behind occluders, and write a report."""

import argparse

from vcjax.cli import flags, printing, runtime


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", nargs="?", help="labelled photos to use instead")
    flags.add_workdir(parser)
    flags.add_config(parser)


def run(args: argparse.Namespace) -> None:
    runtime.start_jax(args)
    from vcjax.workflows.demo import demo

    printing.print_scores(demo(args.workdir, flags.overrides(args), data=args.data))
    printing.print_report(args.workdir)
