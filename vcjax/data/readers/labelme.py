"""LabelMe's and X-AnyLabeling's JSON, one file for each photo: rectangles, polygons, circles, points and masks."""

import base64
import io
import math
import re
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from vcjax.data import cleaning, decoding, files, shapes
from vcjax.data.collector import Collector, clean_name, read_each, required
from vcjax.data.example import Label
from vcjax.data.photo import Photo
from vcjax.data.readers import sidecars
from vcjax.data.shapes import Size
from vcjax.data.source import Source

_SIGNATURE = re.compile(rb'"(shapes|imagePath|imageData)"\s*:')
_UNREAD = ("line", "linestrip", "cuboid")


def find(source: Source) -> list[Path]:
    return [path for path in source.with_suffix(".json") if _SIGNATURE.search(files.head(path))]


def read(source: Source, found: list[Path], collector: Collector) -> None:
    def read_one(path: Path) -> Photo:
        document = files.read_json(path)
        photo = _photo(source, path, document)
        size = shapes.stated_size(document.get("imageWidth"), document.get("imageHeight"))
        frame, drawn = size or (photo.width, photo.height), required(document, "shapes")
        labels = cleaning.erased(read_each("shape", drawn, lambda shape: _labels(shape, frame)), frame, collector.note)
        unread = [(clean_name(x["label"]), x["shape_type"]) for x in drawn if x.get("shape_type") in _UNREAD]
        collector.add(photo, cleaning.joined(labels, frame, collector.note), size=size, unknown=dict(unread))
        collector.skipped += [f"{path}: {name!r} is a {kind}, not a region" for name, kind in unread]
        return photo

    sidecars.read_all(source, sidecars.with_siblings(source, found), collector, read_one)


def _photo(source: Source, path: Path, document: dict[str, Any]) -> Photo:
    written = document.get("imagePath") or ""
    try:
        return sidecars.photo_of(source, path, written)
    except sidecars.MissingPhotoError:
        if not document.get("imageData"):
            raise
    own = PureWindowsPath(written)
    name = source.name_of(path.with_suffix(own.suffix if files.is_photo(own) else ".jpg"))
    return Photo.from_encoded(lambda: base64.b64decode(files.read_json(path)["imageData"]), name)


def _labels(shape: dict[str, Any], size: Size) -> list[Label]:
    name, kind = clean_name(shape.get("label"), "label"), shape.get("shape_type") or "polygon"
    points = [shapes.numbers(point, f"a point of {name!r}", 2) for point in required(shape, "points")]
    coordinates = [value for point in points for value in point]
    group = None if shape.get("group_id") is None else int(shape["group_id"])
    # X-AnyLabeling exports `difficult` as a hidden point, or as a region to ignore.
    fields: dict[str, Any] = {"instance": group, "ignore": (is_difficult := shapes.flag(shape.get("difficult")))}
    match kind, len(points):
        case _ if kind in _UNREAD:
            return []
        case "point" | "points", _:
            flags = {key.lower() for key, value in (shape.get("flags") or {}).items() if shapes.flag(value)}
            hidden = 1.0 if is_difficult or flags & {"occluded", "hidden"} else None
            return [shapes.point(name, x, y, instance=group, hidden=hidden) for x, y in points]
        case "rectangle", 2 | 4:
            return [Label(name, shapes.box_around(coordinates), **fields)]
        case "polygon" | "oriented_rectangle" | "rotation" | "quadrilateral", _:
            return [shapes.polygon(name, coordinates, size, **fields)]
        case "circle", 2:
            (x, y), radius = points[0], math.dist(*points)
            return [shapes.polygon(name, shapes.ellipse(x, y, radius, radius), size, **fields)]
        case "mask", 2:
            with decoding.opened(
                io.BytesIO(base64.b64decode(required(shape, "mask"))), f"the mask of {name!r}"
            ) as image:
                patch = np.asarray(image.convert("L")) > 0
            left, top, right, bottom = shapes.box_around(coordinates)
            if np.abs(np.subtract(patch.shape, (bottom - top + 1, right - left + 1))).max() >= 2:
                raise ValueError(f"the mask of {name!r} has the size {patch.shape[::-1]}, which its points do not span")
            return [shapes.patch(name, patch, round(left), round(top), size, **fields)]
    raise ValueError(f"{name!r} is a {kind} of {len(points)} points, which is not a shape that LabelMe draws")
