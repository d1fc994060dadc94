"""PASCAL-Part: a MATLAB file of masks for each VOC photo. Boxes are those of the masks."""

import re
from pathlib import Path

from vcjax.data import matlab, shapes
from vcjax.data.collector import Collector
from vcjax.data.example import Label
from vcjax.data.photo import Photo
from vcjax.data.readers import sidecars
from vcjax.data.source import Source

_NAME = re.compile(r"\d{4}_\d{6}")


def find(source: Source) -> list[Path]:
    found = source.with_suffix(".mat")
    return [path for path in found if _NAME.fullmatch(path.stem) or path.parent.name == "Annotations_Part"]


def read(source: Source, found: list[Path], collector: Collector) -> None:
    def read_one(path: Path) -> Photo:
        (annotation,) = matlab.load(path, "anno")
        photo = sidecars.photo_of(source, path, f"VOC2010/JPEGImages/{path.stem}.jpg")
        objects: list[Label] = []
        parts: list[Label] = []
        size = None
        for place, entry in enumerate(annotation["objects"]):
            size = entry["mask"].shape[::-1]
            objects.append(shapes.region(entry["class"], entry["mask"], instance=place))
            if entry["class"] in source.objects or not source.objects:
                # Repeated parts are numbered, as in `wheel_1` and `wheel_2`.
                masks = [(re.sub(r"_\d+$", "", part["part_name"]), part["mask"]) for part in entry["parts"]]
                parts += [shapes.region(name, mask, instance=place) for name, mask in masks if mask.any()]
        collector.add(photo, parts, objects, size=size, labelled=None if parts else ())
        return photo

    # Its photos are only some of VOC's, and the rest are no part of this data set.
    sidecars.read_all(source, found, collector, read_one, unlabelled=False)
