"""Learn part detectors from labelled photos."""

import argparse

from vcjax.cli import flags, printing, runtime

add_arguments = flags.add_all


def run(args: argparse.Namespace) -> None:
    runtime.start_jax(args)
    from vcjax.workflows.train import train

    scores = train(args.data, args.workdir, flags.overrides(args))
    if scores.average_precision:
        print(f"AP on {scores.photos} held-out photos:")
    printing.print_scores(scores)
    for note in scores.notes:
        print(note)
    printing.print_report(args.workdir)
