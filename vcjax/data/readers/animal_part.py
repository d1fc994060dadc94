"""ILSVRC 2013 DET Animal-Part: one animal in each photo, with its parts' boxes given on it when warped to 224x224."""

import collections
from pathlib import Path
from typing import Any

import numpy as np

from vcjax.data import files, matlab, shapes
from vcjax.data.collector import Collector, with_progress
from vcjax.data.example import Box, Label
from vcjax.data.photo import Photo
from vcjax.data.source import Source
from vcjax.errors import InputError

_WARPED_SIDE = 224
_PART_NAMES = {"part01": "head"}


def find(source: Source) -> list[Path]:
    return source.holding("truth_part*.mat")


def read(source: Source, found: list[Path], collector: Collector) -> None:
    if source.split:
        raise source.no_such_split([])
    folders = [files.absolute(folder) for folder in found]
    if source.objects:
        chosen = source.one_class([folder.name for folder in folders])
        folders = [folder for folder in folders if folder.name == chosen]
    for folder in folders:
        _read_class(folder, collector)


def _read_class(folder: Path, collector: Collector) -> None:
    """Entry i of each list is for photo i. An empty entry means that nobody labelled the part there."""
    pictures = folder.with_name(f"{folder.name}_obj") / "img" / "img"
    paths = {int(path.stem): path for path in files.listing(pictures) if files.is_photo(path) and path.stem.isdigit()}
    if not paths:
        raise InputError(f"{folder}: its photos are missing: they belong in {pictures}")
    truths: dict[int, dict[str, Any]] = collections.defaultdict(dict)
    for file in sorted(folder.glob("truth_part*.mat")):
        part = file.stem.removeprefix("truth_")
        for number, entry in enumerate(matlab.load(file, "truth"), 1):
            if len(entry.get("pHW_center", ())):
                truths[number][_PART_NAMES.get(part, part)] = entry
    samples = matlab.load(file, "samples") if (file := pictures.with_name("data.mat")).is_file() else []

    for number, path in with_progress(list(paths.items())):
        with collector.one_photo(f"{folder}: entry {number}"):
            photo = Photo.from_path(path, path.relative_to(folder.parent).as_posix())
            entries = truths.get(number, {})
            boxes = [_object_box(entry, photo) for entry in [*entries.values(), *samples[number - 1 : number]][:1]]
            parts = [
                Label(name, box, instance=0) for name, entry in entries.items() for box in _part_boxes(entry, boxes[0])
            ]
            collector.add(photo, parts, [Label(folder.name, box, instance=0) for box in boxes], labelled=entries)
    if missing := sorted(truths.keys() - paths.keys()):
        collector.skipped.append(
            f"{pictures}: labelled photos that are missing: {len(missing)}, from {missing[0]:05d}.jpg"
        )


def _object_box(entry: dict[str, Any], photo: Photo) -> Box:
    (corners,) = entry["obj"][0]["bndbox"]
    x1, y1, x2, y2 = (matlab.floats(corners[name])[0] for name in ("xmin", "ymin", "xmax", "ymax"))
    return shapes.box_from_matlab(max(x1, 1), max(y1, 1), min(x2, photo.width), min(y2, photo.height))


def _part_boxes(entry: dict[str, Any], around: Box) -> list[Box]:
    """Each column of the centres and sizes is one instance, as (y, x)."""
    centres, sizes = (
        np.asarray(entry[key], dtype=float).reshape(2, -1).T[:, ::-1] for key in ("pHW_center", "pHW_scale")
    )
    origin, end = np.reshape(around, (2, 2))
    # MATLAB's pixel 1 has its centre at 0.5.
    corners = np.stack([centres - 0.5 - sizes / 2, centres - 0.5 + sizes / 2], axis=1)
    return [shapes.box_around(box.ravel().tolist()) for box in origin + corners * (end - origin) / _WARPED_SIDE]
