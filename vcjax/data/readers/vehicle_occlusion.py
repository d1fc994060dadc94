"""VehicleOcclusion: the test objects of VehicleSemanticPart, occluded, each with its photo in a MATLAB v7.3 file."""

import functools
import re
from pathlib import Path

import numpy as np

from vcjax.data import decoding, files, matlab
from vcjax.data.collector import Collector, with_progress
from vcjax.data.photo import Photo
from vcjax.data.readers import pascal3d, vehicle_semantic_part
from vcjax.data.source import Source
from vcjax.errors import InputError

_LEVELS = {"test-l1": "ONE", "test-l5": "FIVE", "test-l9": "NINE"}
_FOLDER = re.compile(rf"([a-z]+)LEVEL({'|'.join(_LEVELS.values())})")


def find(source: Source) -> list[Path]:
    """Its levels also serve as splits of VehicleSemanticPart, so that one path runs a whole experiment."""
    has_parts = bool(vehicle_semantic_part.find(source))
    if has_parts and source.split not in _LEVELS:
        return []
    folders = [folder for root in source.holding("*LEVEL*", beside=has_parts) for folder in files.subfolders(root)]
    return sorted({files.absolute(path) for path in [source.path, *folders] if _FOLDER.fullmatch(path.name)})


def read(source: Source, found: list[Path], collector: Collector) -> None:
    kind = source.one_class(sorted({folder.name.partition("LEVEL")[0] for folder in found}))
    levels = {split: path for split, word in _LEVELS.items() for path in found if path.name == f"{kind}LEVEL{word}"}
    if source.split and source.split not in levels:
        raise source.no_such_split(list(levels))
    if not source.split and len(levels) > 1:
        raise InputError(f"{source.path}: it holds several levels; set data.split to one of {', '.join(levels)}")
    folder = levels[source.split or next(iter(levels))]
    roots = [
        *source.holding(vehicle_semantic_part.MARKER),
        *Source(folder.parent).holding(vehicle_semantic_part.MARKER, beside=True),
    ]
    if not roots:
        raise InputError(f"{folder.parent}: it needs the labels of VehicleSemanticPart; put that folder beside it")

    for path in with_progress([path for path in files.listing(folder) if path.suffix == ".mat"]):
        with collector.one_photo(path):
            id, _, number = path.stem.rpartition("_")
            place = int(number) - 1
            photo = Photo.from_encoded(functools.partial(_as_ppm, path), f"{folder.name}/{path.name}")
            size = photo.width, photo.height
            vehicle = pascal3d.object_of({"class": kind, "bbox": _box(path, place)}, place, size)
            labels = vehicle_semantic_part.file_of(roots[0], kind, id)
            parts = vehicle_semantic_part.read_parts(labels, [place], size)
            if parts.labels:
                collector.add(photo, parts.labels, [vehicle], unknown=parts.malformed)
            else:
                collector.skipped.append(f"{labels}: object {number} has no parts")
            parts.report(labels, collector)


def _as_ppm(path: Path) -> bytes:
    with matlab.hdf5(path) as file:
        stored = file["record/img"]
        width, height = stored.shape[-2:]
        decoding.check_size(width, height, str(path))
        pixels = np.broadcast_to(np.atleast_3d(stored[()].T), (height, width, 3))
    return f"P6 {width} {height} 255\n".encode() + pixels.astype(np.uint8).tobytes()


def _box(path: Path, place: int) -> np.ndarray:
    with matlab.hdf5(path) as file:
        boxes = file["record/annotation/objects/bbox"][()]
        return file[boxes.ravel()[place]][()] if boxes.dtype == object else boxes
