"""Split a COCO file in two: its first photos, in the order of its `images` list, to train on, and the rest to test on.

    python experiments/peers/split_photos.py DATA/annotations.json --train 40 --out OUT

writes OUT/train and OUT/test, each with `annotations.json` and `images/`. Ids and annotations stay as they are.
"""

import argparse
import json
import shutil
from pathlib import Path
from typing import Any


def write_split(coco: dict[str, Any], entries: list[dict[str, Any]], source: Path, folder: Path) -> None:
    (folder / "images").mkdir(parents=True)
    images = []
    for entry in entries:
        photo = source / entry.get("path", entry["file_name"])
        name = f"images/{photo.name}"
        shutil.copyfile(photo, folder / name)
        images.append({"id": entry["id"], "file_name": name, "width": entry["width"], "height": entry["height"]})
    ids = {image["id"] for image in images}
    annotations = [annotation for annotation in coco["annotations"] if annotation["image_id"] in ids]
    split = {"images": images, "annotations": annotations, "categories": coco["categories"]}
    (folder / "annotations.json").write_text(json.dumps(split))
    print(f"{folder}: {len(images)} photos, {len(annotations)} boxes")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("annotations", type=Path, help="COCO file")
    parser.add_argument("--train", type=int, required=True, help="how many photos to train on")
    parser.add_argument("--out", type=Path, required=True, help="folder to make")
    options = parser.parse_args()
    coco = json.loads(options.annotations.read_text())
    write_split(coco, coco["images"][: options.train], options.annotations.parent, options.out / "train")
    write_split(coco, coco["images"][options.train :], options.annotations.parent, options.out / "test")


if __name__ == "__main__":
    main()
