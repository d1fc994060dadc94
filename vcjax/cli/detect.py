"""Find a model's parts in photos, and write COCO results."""

import argparse

from vcjax.cli import flags, runtime
from vcjax.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_data(parser)
    flags.add_workdir(parser)
    parser.add_argument("--out", metavar="F.json", help="write COCO results")
    parser.add_argument("--csv", metavar="F.csv", help="write the same as a table")
    parser.add_argument("--draw", metavar="DIR", help="draw the confident detections on the photos")
    parser.add_argument(
        "--min-score",
        type=score,
        default=0.0,
        metavar="S",
        help="leave out weaker detections, which AP needs; 'auto' is the threshold chosen on held-out photos",
    )
    parser.add_argument("--visible-only", action="store_true", help="leave out parts that are hidden, even partly")
    parser.add_argument("--explain", action="store_true", help="say in the JSON what supports each confident detection")
    flags.add_config(parser)
    flags.add_processes(parser)


def score(text: str) -> float | str:
    return text if text == "auto" else float(text)


def run(args: argparse.Namespace) -> None:
    if not (args.out or args.csv or args.draw):
        raise InputError("Say where the detections go, with --out, --csv or --draw.")
    runtime.start_jax(args)
    from vcjax.workflows.detect import stream
    from vcjax.workflows.outputs import Outputs

    outputs = Outputs.at(args.out, args.csv, args.draw)
    for _ in stream(
        args.data, args.workdir, flags.overrides(args), outputs, args.min_score, args.visible_only, args.explain
    ):
        pass
    print("Wrote", ", ".join(filter(None, (args.out, args.csv, args.draw))))
