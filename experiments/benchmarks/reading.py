"""The CPU seconds and peak memory of `data.load`, each in a fresh process, with the files in the page cache.

python experiments/benchmarks/reading.py --photos 100000 --against ../an-earlier-checkout
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import timing
from PIL import Image

BOXES = [(40 + 100 * place, 100, 120 + 100 * place, 300) for place in range(3)]
# The peak that getrusage gives includes that of the parent process.
LOAD = """
import re, sys, time
from vcjax import data
start = time.process_time()
data.load(sys.argv[1])
print(time.process_time() - start, re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def write_photos(folder: Path, count: int) -> None:
    noise = np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8)
    for number in range(count):
        # Links save space, and a file system allows only so many to one file.
        if number % 1000:
            (folder / f"{number}.jpg").hardlink_to(folder / f"{number - 1}.jpg")
        else:
            Image.fromarray(noise).resize((640, 480)).save(folder / f"{number}.jpg")


def write_coco(folder: Path, count: int, *, polygons: bool = False) -> None:
    def annotation(x0: int, y0: int, x1: int, y1: int) -> dict[str, object]:
        turn = np.exp(2j * np.pi * np.arange(12) / 12)
        ring = np.c_[x0 + (x1 - x0) * (1 + turn.real) / 2, y0 + (y1 - y0) * (1 + turn.imag) / 2]
        outline = [ring.ravel().round(2).tolist()] if polygons else []
        return {"category_id": 1, "bbox": [x0, y0, x1 - x0, y1 - y0], "iscrowd": 0, "segmentation": outline}

    labels = [annotation(*box) for box in BOXES] * count
    document = {
        "images": [{"id": id, "file_name": f"{id}.jpg", "width": 640, "height": 480} for id in range(count)],
        "annotations": [{"id": id, "image_id": id // len(BOXES)} | label for id, label in enumerate(labels)],
        "categories": [{"id": 1, "name": "wheel"}],
    }
    (folder / "annotations.json").write_text(json.dumps(document))


def write_yolo(folder: Path, count: int) -> None:
    rows = [np.divide([x0 + x1, y0 + y1, 2 * (x1 - x0), 2 * (y1 - y0)], [1280, 960] * 2) for x0, y0, x1, y1 in BOXES]
    text = "".join("0 {:f} {:f} {:f} {:f}\n".format(*row) for row in rows)
    for number in range(count):
        (folder / f"{number}.txt").write_text(text)
    (folder / "classes.txt").write_text("wheel")


def write_voc(folder: Path, count: int) -> None:
    box = "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>"
    objects = "".join(f"<object><name>wheel</name>{box.format(*corners)}</object>" for corners in BOXES)
    for number in range(count):
        head = f"<filename>{number}.jpg</filename><size><width>640</width><height>480</height></size>"
        (folder / f"{number}.xml").write_text(f"<annotation>{head}{objects}</annotation>")


def measure(folder: Path, checkout: Path) -> tuple[float, float]:
    """Seconds and megabytes. Python imports the vcjax that lies in its working directory."""
    output = subprocess.run([sys.executable, "-c", LOAD, folder], cwd=checkout, capture_output=True, check=True).stdout
    seconds, kilobytes = map(float, output.split())
    return seconds, kilobytes * 1024 / 1e6


def main(count: int, against: Path | None) -> None:
    forms = {
        "COCO boxes": write_coco,
        "COCO polygons": lambda folder, count: write_coco(folder, count, polygons=True),
        "YOLO": write_yolo,
        "VOC": write_voc,
    }
    rows = []
    for form, write in forms.items():
        with tempfile.TemporaryDirectory() as name:
            write_photos(folder := Path(name), count)
            write(folder, count)
            ours = measure(folder, Path(__file__).parents[2])
            rows.append([form, *ours, *(np.divide(ours, measure(folder, against)).tolist() if against else ())])
    header = ["Form", "CPU seconds", "Peak MB", *(("Time, as a ratio", "Memory, as a ratio") if against else ())]
    timing.print_table(f"{count:,} photos with {len(BOXES)} labels each; {timing.hardware()}", header, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, default=4000)
    parser.add_argument("--against", type=Path, help="another checkout of vcjax, to give ratios to")
    arguments = parser.parse_args()
    main(arguments.photos, arguments.against)
