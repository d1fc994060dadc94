"""Score a model on labelled photos: AP for each part, IoU for masks and PCK for points, and last mAP."""

import argparse
from pathlib import Path

from vcjax.cli import flags, printing, runtime

add_arguments = flags.add_all


def run(args: argparse.Namespace) -> None:
    runtime.start_jax(args)
    from vcjax.workflows.evaluate import evaluate

    scores = evaluate(args.data, args.workdir, flags.overrides(args))
    if Path(args.workdir).expanduser().is_dir():
        printing.print_report(args.workdir)
    printing.print_scores(scores)
