"""Drawn vehicles with labelled parts, for trying vcjax without a data set."""

import dataclasses
import json
import random
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from vcjax.data.example import Label
from vcjax.data.vehicles import props, scenery, vehicle
from vcjax.data.vehicles.canvas import Canvas
from vcjax.data.vehicles.design import HEIGHT, KINDS, design

__all__ = ["write"]


def write(folder: str | Path, count: int, *, seed: int, occluded: bool = False) -> Path:
    """Draws vehicles into `folder`, as `images/` and a COCO `annotations.json`, and returns the latter's path."""
    folder = Path(folder)
    (folder / "images").mkdir(parents=True, exist_ok=True)
    ids = {name: number for number, name in enumerate(vehicle.PARTS, 1)}
    images, annotations = [], []
    for number in range(1, count + 1):
        picture, parts = _draw(seed, number, occluded)
        name = f"images/{number:04}.png"
        picture.save(folder / name, compress_level=1)
        images.append({"id": number, "file_name": name, "width": picture.width, "height": picture.height})
        for part in parts:
            x0, y0, x1, y1 = part.box
            bbox = [round(value, 1) for value in (x0, y0, x1 - x0, y1 - y0)]
            entry = {"image_id": number, "category_id": ids[part.name], "bbox": bbox, "area": bbox[2] * bbox[3]}
            hidden = {"occluded_fraction": round(part.hidden, 3)} if part.hidden is not None else {}
            annotations.append({"id": len(annotations) + 1, **entry, "iscrowd": 0, **hidden})
    categories = [{"id": number, "name": name} for name, number in ids.items()]
    path = folder / "annotations.json"
    path.write_text(json.dumps({"images": images, "annotations": annotations, "categories": categories}))
    return path


def _draw(seed: int, number: int, occluded: bool) -> tuple[Image.Image, list[Label]]:
    rng = random.Random(f"{seed}/{number}")
    plan = design(rng, list(KINDS)[(number - 1) % len(KINDS)])  # in turn, so that a small set has every kind
    faces_left = rng.random() < 0.5
    canvas = Canvas("RGB", plan.kind.width, HEIGHT)
    scenery.paint(canvas, rng)
    parts = vehicle.paint(canvas, rng, plan)
    picture = canvas.finished()
    if occluded:
        body = Image.new("1", picture.size)
        ImageDraw.Draw(body).polygon(plan.outline.ravel().tolist(), 1)
        layer = props.in_front_of(rng, np.asarray(body))
        picture.paste(layer, mask=layer)
        cover = props.covered(layer)
        for i, part in enumerate(parts):
            x0, y0, x1, y1 = map(round, part.box)
            parts[i] = dataclasses.replace(part, hidden=float(cover[y0:y1, x0:x1].mean()))
    if faces_left:
        return ImageOps.mirror(picture), [_mirrored(part, picture.width) for part in parts]
    return picture, parts


def _mirrored(part: Label, width: int) -> Label:
    x0, y0, x1, y1 = part.box
    return dataclasses.replace(part, box=(width - x1, y0, width - x0, y1))
