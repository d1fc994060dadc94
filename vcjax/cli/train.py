"""Learn part detectors from labelled photos."""

import argparse

from vcjax.cli import flags, printing, runtime


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_all(parser)
    parser.add_argument(
        "--continue", dest="continued", action="store_true", help="go on from the workdir's model, which is quicker"
    )


def run(args: argparse.Namespace) -> None:
    runtime.start_jax(args)
    from vcjax.workflows.train import train

    scores = train(args.data, args.workdir, flags.overrides(args), continued=args.continued)
    if scores.average_precision:
        print(f"AP on {scores.photos} held-out photos:")
    printing.print_scores(scores)
    for note in scores.notes:
        print(note)
    printing.print_report(args.workdir)
