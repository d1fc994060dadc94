"""How long `data.load` takes, in CPU seconds, with the files in the page cache.

python experiments/benchmarks/reading.py          # 4,000 photos, and one of 100 megapixels
python experiments/benchmarks/reading.py --full   # as many photos and polygons as COCO's train2017
"""

import argparse
import json
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import timing
from PIL import Image

from vcjax import data


def write_photos(folder: Path, count: int) -> None:
    noise = np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8)
    for number in range(count):
        # Links save space, and a file system allows only so many to one file.
        if number % 1000:
            (folder / f"{number}.jpg").hardlink_to(folder / f"{number - 1}.jpg")
        else:
            Image.fromarray(noise).resize((640, 480)).save(folder / f"{number}.jpg")


def write_coco(path: Path, photos: int, annotations: int) -> None:
    polygon = np.random.default_rng(0).uniform(100, 400, 56).round(2).tolist()
    label = {"category_id": 1, "bbox": [100.5, 100.5, 300.5, 300.5], "iscrowd": 0, "segmentation": [polygon]}
    document = {
        "images": [{"id": id, "file_name": f"{id}.jpg", "width": 640, "height": 480} for id in range(photos)],
        "annotations": [{"id": id, "image_id": id % photos} | label for id in range(annotations)],
        "categories": [{"id": 1, "name": "wheel"}],
    }
    path.write_text(json.dumps(document))


def seconds_to_load(source: Path) -> str:
    start = time.process_time()
    data.load(source)
    return f"{time.process_time() - start:.3g}"


def main(photos: int, annotations: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_photos(folder, photos)
        rows = [[f"a folder of {photos:,} photos", seconds_to_load(folder)]]
        write_coco(coco := folder / "annotations.json", photos, annotations)
        rows += [
            [f"with {annotations:,} polygons in {coco.stat().st_size / 1e6:.0f} MB of COCO", seconds_to_load(coco)]
        ]
        Image.new("RGB", (12_000, 8_400)).save(large := folder / "large.jpg")
        rows += [["a photo of 100 megapixels", seconds_to_load(large)]]
    timing.print_table("data.load", ["DATA", "CPU seconds"], rows)
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024**2:.1f} GiB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true")
    main(*((118_287, 860_001) if parser.parse_args().full else (4_000, 32_000)))
