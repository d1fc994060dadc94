"""What `vcjax detect` costs beyond its backbone, and what starting a new process adds.

    python experiments/benchmarks/detection.py [--photos DATA] [--workdir W] [--count N]

Without a workdir it first trains the default method on a few drawn vehicles.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import timing

import vcjax
from vcjax import data
from vcjax.cli import runtime
from vcjax.data import vehicles
from vcjax.features import batching
from vcjax.store.workdir import Workdir
from vcjax.workflows.opening import open_detector

PHOTOS_IN_A_COMMAND = 25
TWICE = """
import sys, time
start = time.perf_counter()
import timing, vcjax.cli, vcjax.workflows.detect
imports = time.perf_counter() - start if timing.cores() > 1 else timing.clock()
print(imports, *(timing.timed(lambda: vcjax.cli.main(sys.argv[1:]) and sys.exit(1))[1] for _ in range(2)))
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", default="bench:car-bench/test")
    parser.add_argument("--workdir")
    parser.add_argument("--count", type=int, default=100, help="how many photos to detect in")
    parser.add_argument("--rounds", type=int, default=1)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.setdefault("VCJAX_CACHE", f"{scratch}/cache")
        workdir = str(Path(args.workdir or f"{scratch}/workdir").resolve())
        if not args.workdir:
            drawn = vehicles.write(Path(scratch, "drawn"), 10, seed=0)
            vcjax.train(drawn, workdir, {"train.views": 1, "learned_votes.steps": 100})
        paths = [example.photo.path for example in data.load(args.photos).examples]
        time_commands(folder_of(paths[: min(args.count, PHOTOS_IN_A_COMMAND)], Path(scratch, "few")), workdir, scratch)
        runtime.start_jax(argparse.Namespace())
        compare_with_backbone(folder_of(paths[: args.count], Path(scratch, "all")), workdir, scratch, args.rounds)


def folder_of(paths: list[Path], folder: Path) -> str:
    folder.mkdir()
    for number, path in enumerate(paths):
        shutil.copy(path, folder / f"{number:06d}{Path(path).suffix}")
    return str(folder)


def compare_with_backbone(photos: str, workdir: str, scratch: str, rounds: int) -> None:
    """The backbone alone gets the photos decoded, resized and unpadded, and stores nothing."""
    (expert,) = open_detector(Workdir(workdir), None).detector.experts
    views = [expert.framing.view(example.photo) for example in data.load(photos).examples]
    images = [view.render(expert.backbone.zoom)[None] for view in views]

    def backbone() -> None:
        for image in images:
            jax.block_until_ready(expert.backbone.features(image, layers=expert.layer.split("+")))

    def detect() -> None:
        vcjax.detect(photos, workdir, out=f"{scratch}/found.json")

    times = timing.race({"the backbone alone": backbone, "detect": detect}, rounds=rounds)
    shapes = len({view.size for view in views})
    buckets = len({(bucket.size, bucket.cells) for bucket in batching.buckets(views, expert.backbone)})
    timing.print_table(
        f"{len(views)} photos of {shapes} shapes in {buckets} buckets; {timing.hardware()}",
        ["", "seconds", "ratio", "compiling"],
        [[name, t.seconds, t.seconds / times["the backbone alone"].seconds, t.warm_up] for name, t in times.items()],
    )


def time_commands(photos: str, workdir: str, scratch: str) -> None:
    """Two new processes, of which the first fills the cache. Each runs the command twice."""
    arguments, rows = ["detect", photos, "--workdir", workdir, "--out", f"{scratch}/few.json"], []
    for name in ("a first process", "a second"):
        command = [sys.executable, "-c", TWICE, *arguments]
        printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, cwd=Path(__file__).parent).stdout
        imports, first, again = map(float, printed.split()[-3:])
        rows.append([name, imports, first, again, first / again])
    header = ["", "imports", "the command", "again, all compiled", "ratio"]
    timing.print_table(f"Seconds for {len(list(Path(photos).iterdir()))} photos", header, rows)


if __name__ == "__main__":
    main()
