"""Occluders from PASCAL VOC's segmentations, and from CVAT's and LabelMe's exports in the same layout."""

import dataclasses
import functools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from vcjax.data import decoding, files
from vcjax.data.collector import blaming, clean_name
from vcjax.data.occlusion.occluder import Occluder, cut_by_mask
from vcjax.data.photo import Photo
from vcjax.errors import InputError

CLASSES = (
    "background", "aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow",
    "diningtable", "dog", "horse", "motorbike", "person", "pottedplant", "sheep", "sofa", "train", "tvmonitor",
)  # fmt: skip
VOID = 255
_CLASS_FOLDER, _OBJECT_FOLDER = "SegmentationClass", "SegmentationObject"
# VOC's palette deals the bits of an index out to red, green and blue in turn, from the highest bit down.
_PALETTE = tuple(
    tuple(sum((index >> (3 * bit + channel) & 1) << (7 - bit) for bit in range(3)) for channel in range(3))
    for index in range(256)
)

Colours = tuple[tuple[int, ...], ...]


@dataclasses.dataclass(frozen=True)
class _Map:
    """A picture of indices, which may be saved as the indices themselves or as their colours."""

    path: Path
    colours: Colours = _PALETTE

    def read(self) -> np.ndarray:
        with decoding.opened(self.path, str(self.path)) as image:
            if len(image.getbands()) == 1:
                return np.asarray(image).astype(np.int32)
            weights = np.array([1 << 16, 1 << 8, 1])
            codes, places = np.unique(np.asarray(image.convert("RGB")) @ weights, return_inverse=True)
        indices = {code: index for index, code in enumerate((np.array(self.colours) @ weights).tolist())}
        return np.array([indices.get(code, VOID) for code in codes.tolist()])[places]

    def where(self, index: int) -> np.ndarray:
        return self.read() == index


def find(source: Path) -> list[Path]:
    """The folders that hold segmentations. `source` may be one, or lie just above or below it, as VOCdevkit does."""
    if source.name in (_CLASS_FOLDER, _OBJECT_FOLDER):
        return [source.parent]
    patterns = [f"{depth}{name}" for depth in ("", "*/", "*/*/") for name in (_CLASS_FOLDER, _OBJECT_FOLDER)]
    return sorted({folder.parent for pattern in patterns for folder in source.glob(pattern)})


def read(root: Path) -> Iterator[Occluder]:
    """One occluder for each object; or for each class in a photo, where objects are not told apart."""
    names, colours = _legend(root)
    photos, classes, objects = (_by_stem(root / name) for name in ("JPEGImages", _CLASS_FOLDER, _OBJECT_FOLDER))
    if not classes:
        raise InputError(f"{root / _CLASS_FOLDER}: it is missing or empty, so the occluders' classes are unknown")
    for stem, path in classes.items():
        if stem not in photos:
            raise InputError(f"{path}: its photo is not in {root / 'JPEGImages'}")
        photo = Photo.from_path(photos[stem])
        class_map = _Map(path, colours)
        object_map = _Map(objects[stem]) if stem in objects else class_map
        class_of, object_of = _indices(class_map, photo), _indices(object_map, photo)
        for index in np.unique(object_of[_is_labelled(object_of) & _is_labelled(class_of)]).tolist():
            under = class_of[(object_of == index) & _is_labelled(class_of)]
            kind = int(np.bincount(under).argmax())
            if kind >= len(names):
                raise InputError(f"{path}: class {kind} has no name; list the names in {root / 'class_names.txt'}")
            cut = functools.partial(cut_by_mask, photo, functools.partial(object_map.where, index))
            yield Occluder(names[kind], photo.name, under.size, cut)


def _legend(root: Path) -> tuple[tuple[str, ...], Colours]:
    """The name and colour of each class, background first."""
    if (path := root / "labelmap.txt").is_file():  # CVAT writes name:red,green,blue:parts:actions
        with blaming(path):
            rows = [line.rsplit(":", 3) for _, line in files.read_lines(path)]
            rows.sort(key=lambda row: row[0] != "background")
            colours = np.array([row[1].split(",") for row in rows], int).reshape(len(rows), 3)
        return tuple(clean_name(row[0]) for row in rows), tuple(map(tuple, colours.tolist()))
    if (path := root / "class_names.txt").is_file():
        return tuple(clean_name(line) for _, line in files.read_lines(path)), _PALETTE
    return CLASSES, _PALETTE


def _by_stem(folder: Path) -> dict[str, Path]:
    found = filter(files.is_photo, files.walk(folder)) if folder.is_dir() else ()
    return {path.relative_to(folder).with_suffix("").as_posix(): path for path in found}


def _indices(picture: _Map, photo: Photo) -> np.ndarray:
    indices = picture.read()
    if indices.shape != (photo.height, photo.width):
        height, width = indices.shape
        raise InputError(f"{picture.path}: it is {width}x{height}, but its photo is {photo.width}x{photo.height}")
    return indices


def _is_labelled(indices: np.ndarray) -> np.ndarray:
    return (indices != 0) & (indices != VOID)
