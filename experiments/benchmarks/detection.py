"""What `vcjax detect` costs beyond its backbone, and how quickly the command line answers.

    python experiments/benchmarks/detection.py [--photos FOLDER] [--workdir W]

Without a workdir it first trains the default method on a few drawn vehicles.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import timing

import vcjax
from vcjax import data
from vcjax.data import vehicles
from vcjax.features import batching
from vcjax.store.workdir import Workdir
from vcjax.workflows.opening import open_detector


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", default="../shared/data/car-bench/test")
    parser.add_argument("--workdir")
    parser.add_argument("--rounds", type=int, default=1)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["VCJAX_CACHE"] = f"{scratch}/cache"
        workdir = args.workdir or f"{scratch}/workdir"
        if not args.workdir:
            drawn = vehicles.write(Path(scratch, "drawn"), 10, seed=0)
            vcjax.train(drawn, workdir, {"train.views": 1, "learned_votes.steps": 100})
        compare_with_backbone(args.photos, workdir, scratch, args.rounds)
        time_commands(data.load(args.photos).examples[:2], workdir, scratch)


def compare_with_backbone(photos: str, workdir: str, scratch: str, rounds: int) -> None:
    """The backbone alone gets the photos decoded, resized and unpadded, and stores nothing."""
    (expert,) = open_detector(Workdir(workdir), None).detector.experts
    views = [view for example in data.load(photos).examples for view in expert.gaze.views(example)]
    images = [view.render(expert.backbone.zoom)[None] for view in views]

    def backbone() -> None:
        for image in images:
            jax.block_until_ready(expert.backbone.features(image, layers=expert.gaze.sight.layer.split("+")))

    def detect() -> None:
        vcjax.detect(photos, workdir, out=f"{scratch}/found.json")

    times = timing.race({"the backbone alone": backbone, "detect": detect}, rounds=rounds)
    shapes, buckets = len({view.size for view in views}), len({bucket.size for bucket in batching.buckets(views)})
    timing.print_table(
        f"{len(views)} photos of {shapes} shapes in {buckets} buckets; {timing.hardware()}",
        ["", "seconds", "ratio", "compiling"],
        [[name, t.seconds, t.seconds / times["the backbone alone"].seconds, t.warm_up] for name, t in times.items()],
    )


def time_commands(examples: tuple[data.Example, ...], workdir: str, scratch: str) -> None:
    def seconds(*arguments: object) -> float:
        command = [sys.executable, "-m", "vcjax", *map(str, arguments)]
        return timing.timed(lambda: subprocess.run(command, check=True, capture_output=True).returncode)[1]

    def detect() -> float:
        return seconds("detect", examples[0].photo.path, "--workdir", workdir, "--out", f"{scratch}/one.json")

    rows = [["--help", seconds("--help")], ["the first detect of a photo", detect()], ["a second", detect()]]
    timing.print_table("Whole commands", ["", "seconds"], rows)


if __name__ == "__main__":
    main()
