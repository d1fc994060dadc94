"""Time and peak memory of `concepts`, `train` and `detect`, for a number of photos and for ten times as many.

    python experiments/benchmarks/scaling.py [--photos 400] [--config.backbone.weights=FOLDER ...]

The photos are copies of 40 drawn vehicles that differ in a few bytes, so that none shares another's cached features.
Each command starts with no cached features, and with its programs compiled.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import timing

from vcjax.data import vehicles

ORIGINALS = 40


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, default=400)
    args, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch, results = Path(folder), {}
        os.environ["VCJAX_CACHE"] = str(scratch / "cache")
        drawn = vehicles.write(scratch / "drawn", ORIGINALS, seed=0)
        for count in (ORIGINALS, args.photos, 10 * args.photos):  # The first round only compiles.
            photos, workdir = copies(drawn, scratch / f"photos-{count}", count), scratch / f"workdir-{count}"
            for command, extra in (("concepts", flags), ("train", flags), ("detect", ["--out", workdir / "out.json"])):
                shutil.rmtree(scratch / "cache/features", ignore_errors=True)
                results[command, count] = measure(command, photos, "--workdir", workdir, *extra)
    rows = []
    for command in ("concepts", "train", "detect"):
        (short, small), (long, large) = (results[command, count] for count in (args.photos, 10 * args.photos))
        rows.append([command, short, long, long / short, small, large])
    header = ["", "seconds", "ten times the photos", "ratio", "peak MB", "ten times the photos"]
    timing.print_table(f"{args.photos} photos; {timing.hardware()}", header, rows)


def copies(annotations: Path, folder: Path, count: int) -> Path:
    coco, images, labels = json.loads(annotations.read_bytes()), [], []
    folder.mkdir()
    for number in range(1, count + 1):
        image = coco["images"][number % ORIGINALS]
        original = next(annotations.parent.rglob(Path(image["file_name"]).name))
        (folder / f"{number}{original.suffix}").write_bytes(original.read_bytes() + str(number).encode())
        images.append(image | {"id": number, "file_name": f"{number}{original.suffix}"})
        labels += [label | {"image_id": number} for label in coco["annotations"] if label["image_id"] == image["id"]]
    labels = [label | {"id": number} for number, label in enumerate(labels, 1)]
    (folder / "annotations.json").write_text(json.dumps(coco | {"images": images, "annotations": labels}))
    return folder


def measure(*arguments: object) -> tuple[float, float]:
    """A command's seconds, and its peak resident megabytes as Linux counts them."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "vcjax", *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"vcjax {arguments[0]} failed.")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


if __name__ == "__main__":
    main()
