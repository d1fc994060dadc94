"""PASCAL3D+ release 1.1: keypoints, with look-alikes merged into one part, and viewpoints."""

import math
import re
from pathlib import Path
from typing import Any

from vcjax.data import files, matlab, shapes
from vcjax.data.collector import Collector, with_progress
from vcjax.data.example import Label
from vcjax.data.photo import Photo
from vcjax.data.shapes import Size
from vcjax.data.source import Source
from vcjax.errors import InputError

MARKER = "Annotations/*_imagenet"
_SPLITS = ("train", "val", "test", "pascal-train", "pascal-val")
# The classes of the voting paper's Table 1, by a keypoint's name without its left or right. Others keep that name.
_LOOK_ALIKES = {
    "aeroplane": {"noselanding": "nose", "rudder_upper": "upper_rudder", "rudder_lower": "lower_rudder"}
    | dict.fromkeys(("elevator", "wing"), "elevator_and_wing_tip"),
    "bicycle": {"pedal_center": "pedal", "seat_back": "seat", "seat_front": "seat"},
    "bus": {
        "body_front_upper": "front_upper_corner",
        "body_front_lower": "front_lower_corner",
        "body_back_upper": "rear_upper_corner",
        "body_back_lower": "rear_lower_corner",
    },
    "car": {
        "upper_windshield": "wind_shield",
        "upper_rearwindow": "rear_window",
        "front_light": "headlight",
        "back_trunk": "rear_light",
    },
    "motorbike": {"handle_center": "handle", "back_seat": "seat", "front_seat": "seat"},
    "train": {"head_top": "front_upper_corner", "head_bottom": "front_lower_corner"}
    | dict.fromkeys(("mid1_top", "mid2_top", "tail_top"), "upper_side")
    | dict.fromkeys(("mid1_bottom", "mid2_bottom", "tail_bottom"), "lower_side"),
}


def find(source: Source) -> list[Path]:
    return source.holding(MARKER)


def read(source: Source, found: list[Path], collector: Collector) -> None:
    root = source.only(found, "copies of PASCAL3D+")
    kind = source.one_class(sorted(path.name.removesuffix("_imagenet") for path in root.glob(MARKER)))
    half = f"{kind}_pascal" if source.split.startswith("pascal-") else f"{kind}_imagenet"
    for id in with_progress(_ids(source, root, half)):
        with collector.one_photo(annotation := root / "Annotations" / half / f"{id}.mat"):
            (record,) = matlab.load(annotation, "record")
            photo, size = photo_of(root, half, id), size_of(record)
            objects, parts = [], []
            for place, entry in enumerate(record["objects"]):
                if entry["class"] != kind:
                    continue
                objects.append(label := object_of(entry, place, size or (photo.width, photo.height)))
                anchors = entry["anchors"][0] if entry.get("anchors") else {}
                for name, (anchor,) in anchors.items():
                    if matlab.floats(anchor["status"]) == [1] and len(anchor["location"]):
                        x, y = shapes.numbers(matlab.floats(anchor["location"]), f"the location of {name}", 2)
                        parts.append(
                            shapes.point(part_of(kind, name), x - 0.5, y - 0.5, instance=place, ignore=label.ignore)
                        )
            collector.add(photo, parts, objects, size=size, labelled=None if parts else ())


def root_near(source: Source) -> Path:
    """PASCAL3D+, for a data set that borrows its photos and object boxes."""
    if not (roots := source.holding(MARKER, beside=True)):
        raise InputError(f"{source.path}: it needs PASCAL3D+_release1.1; put that folder, or a link to it, beside it")
    return roots[0]


def photo_of(root: Path, half: str, id: str) -> Photo:
    name = f"Images/{half}/{id}{'.JPEG' if half.endswith('_imagenet') else '.jpg'}"
    return Photo.from_path(root / name, name)


def size_of(record: dict[str, Any]) -> Size | None:
    if record.get("size"):
        return shapes.stated_size(*(matlab.floats(record["size"][0][side])[0] for side in ("width", "height")))
    return shapes.stated_size(*matlab.floats(record["imgsize"])[:2]) if "imgsize" in record else None


def object_of(entry: dict[str, Any], place: int, size: Size) -> Label:
    """An object, with the whole pixels inside its box that the authors crop."""
    x1, y1, x2, y2 = shapes.numbers(matlab.floats(entry["bbox"]), f"the bbox of object {place + 1}", 4)
    box = max(math.ceil(x1), 1), max(math.ceil(y1), 1), min(math.floor(x2), size[0]), min(math.floor(y2), size[1])
    return Label(
        entry["class"],
        shapes.box_from_matlab(*box),
        ignore=any(matlab.floats(entry.get("difficult", 0))),
        instance=place,
        viewpoint=_viewpoint(entry["viewpoint"][0]) if entry.get("viewpoint") else None,
    )


def _viewpoint(fields: dict[str, Any]) -> tuple[float, float] | None:
    """A distance of 0 means that only the coarse angles were labelled."""
    suffix = "" if any(matlab.floats(fields.get("distance", 0))) else "_coarse"
    angles = [angle for name in ("azimuth", "elevation") for angle in matlab.floats(fields.get(name + suffix, []))]
    return (angles[0], angles[1]) if len(angles) == 2 else None


def part_of(kind: str, keypoint: str) -> str:
    if (kind, keypoint) == ("train", "head_top"):
        return "front_center"
    name = "_".join(word for word in keypoint.split("_") if word not in ("left", "right"))
    return _LOOK_ALIKES.get(kind, {}).get(name, re.sub(r"^(front|back)_wheel$", "wheel", name))


def _ids(source: Source, root: Path, half: str) -> list[str]:
    present = sorted(path.stem for path in files.listing(root / "Annotations" / half) if path.suffix == ".mat")
    if not source.split:
        return present
    if source.split not in _SPLITS:
        raise source.no_such_split(_SPLITS)
    if source.split.startswith("pascal-"):
        path = root / f"PASCAL/VOCdevkit/VOC2012/ImageSets/Main/{source.split.removeprefix('pascal-')}.txt"
        return sorted({line for _, line in files.read_lines(path)}.intersection(present))
    path = root / "Image_sets" / f"{half}_{'train' if source.split == 'train' else 'val'}.txt"
    return sorted({line for _, line in files.read_lines(path)})
