"""Find a model's parts in photos or a video, and write COCO results."""

import argparse

from vcjax.cli import flags, runtime
from vcjax.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_data(parser)
    flags.add_workdir(parser)
    parser.add_argument("--out", metavar="F.json", help="write COCO results")
    parser.add_argument("--csv", metavar="F.csv", help="write the same as a table")
    parser.add_argument("--draw", metavar="DIR", help="draw the confident detections on the photos or video")
    parser.add_argument(
        "--write",
        nargs=2,
        action="append",
        default=[],
        metavar=("FORMAT", "FILE"),
        help="write another file, as often as needed: 'keypoints' for COCO keypoint results, 'deeplabcut' for a CSV "
        "with a row for each frame, 'dataset' for COCO labels to correct in a labelling tool",
    )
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
    wanted = [("results", args.out), ("table", args.csv), ("pictures", args.draw), *args.write]
    if not any(path for _, path in wanted):
        raise InputError("Say where the detections go, with --out, --csv, --draw or --write.")
    runtime.start_jax(args)
    from vcjax.workflows.detect import stream
    from vcjax.writers import catalog

    outputs = catalog.named(wanted)
    for _ in stream(
        args.data, args.workdir, flags.overrides(args), outputs, args.min_score, args.visible_only, args.explain
    ):
        pass
    print("Wrote", ", ".join(path for _, path in wanted if path))
