"""Masks of the parts of toilets and lamps, cut from ADE20K's scenes."""

import collections
import functools
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from vcjax.data.benchmarks.building import Build, Mark, dealt_masks, masked
from vcjax.runtime.progress import track

_SIDE, _MARGIN = 448, 0.15
_SMALLEST_OBJECT, _LEAST_IN_PARTS = 120, 0.6


class _Crop(NamedTuple):
    name: str
    photo: PurePosixPath
    size: tuple[int, int]
    window: tuple[float, float, float, float]
    marks: list[Mark]


def _build(build: Build, number: int, parts: dict[int, str]) -> None:
    """The source has a folder for each part in each scene, named SCENE_OBJECT_PART by their numbers."""
    repository = build.repository("ade")
    scenes: dict[str, dict[str, PurePosixPath]] = collections.defaultdict(dict)
    for photo in repository.glob(f"data/*/ADE_*_{number}_*/image.jpg"):
        scene, _, part = photo.parent.name.rsplit("_", 2)
        if int(part) in parts:
            scenes[scene][parts[int(part)]] = photo
    scenes = {
        scene: own
        for scene, own in sorted(scenes.items())
        if len(own) > 1 and len({repository.hashes[str(photo)] for photo in own.values()}) == 1
    }
    paths = [
        x.with_name(f"{kind}_mask.png") for own in scenes.values() for x in own.values() for kind in ("object", "part")
    ]
    fetched, crops = dict(zip(paths, repository.fetch(paths), strict=True)), []
    for scene, own in track(scenes.items(), "Choosing scenes"):
        masks = {part: _read(fetched[photo.with_name("part_mask.png")]) for part, photo in own.items()}
        photo = next(iter(own.values()))
        crops += _crop(scene, photo, _read(fetched[photo.with_name("object_mask.png")]), masks)
    splits, names = dealt_masks(crops, lambda crop: crop.marks, train=10)
    photos = zip(chosen := splits[build.split], repository.photos(crop.photo for crop in chosen), strict=True)
    records = ((x.name, photo.resize(x.size, Image.Resampling.BICUBIC, x.window), x.marks) for x, photo in photos)
    build.write(records, names, exhaustive=False)


def _crop(name: str, photo: PurePosixPath, objects: np.ndarray, parts: dict[str, np.ndarray]) -> list[_Crop]:
    """The scene's largest object, if it is large and its parts cover most of it."""
    pieces, _ = ndimage.label(ndimage.binary_dilation(objects, iterations=2))
    largest = pieces == 1 + np.bincount(pieces.ravel())[1:].argmax()
    start, end = np.reshape(Image.fromarray(largest).getbbox() or (), (2, 2))
    if (side := (end - start).max()) < _SMALLEST_OBJECT or np.any([*parts.values()], 0)[
        largest
    ].mean() < _LEAST_IN_PARTS:
        return []
    start, end = np.maximum(start - _MARGIN * side, 0), np.minimum(end + _MARGIN * side, largest.shape[::-1])
    size, window = tuple(np.rint((end - start) * _SIDE / (end - start).max()).astype(int).tolist()), (*start, *end)
    marks = []
    for part, pixels in parts.items():
        marks += masked(
            part, np.asarray(Image.fromarray(pixels).convert("L").resize(size, Image.Resampling.BILINEAR, window)) > 127
        )
    return [_Crop(name, photo, size, window, marks)]


def _read(path: Path) -> np.ndarray:
    with Image.open(path) as image:
        return np.asarray(image) > 0


toilets = functools.partial(_build, number=38, parts={15: "bowl", 16: "cistern", 17: "lid"})
lamps = functools.partial(_build, number=21, parts={31: "base", 33: "column", 37: "shade"})
