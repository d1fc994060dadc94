"""Masks as pictures, by index or by colour: VOC's layout, Roboflow's, CamVid's, or `masks` beside `images`."""

import collections
import re
from pathlib import Path

import numpy as np

from vcjax.data import files, legend, mask_files, shapes, splits
from vcjax.data.collector import Collector, next_id, with_progress
from vcjax.data.example import IGNORE, Label
from vcjax.data.legend import Legend
from vcjax.data.photo import Photo
from vcjax.data.readers import photos
from vcjax.data.shapes import Size
from vcjax.data.source import Source
from vcjax.errors import InputError

_INSTANCES = re.compile(r"(^|/)(SegmentationObject\w*|instances?)/|_instanceIds\.", re.IGNORECASE)
_IN_COLOUR = re.compile(r"_color\.|_rgb/")
_THINNEST_VOID = 7  # VOC rims each object with 5 pixels of void, which are no region to ignore.


def find(source: Source) -> list[Path]:
    """Label Studio's pictures do not say which photo they are for."""
    named = (path for path in source.masks if "-annotation-" not in path.name)
    return sorted(path for path in named if not mask_files.is_drawing(path))


def read(source: Source, found: list[Path], collector: Collector) -> None:
    photos.check_for_broken(source, collector)
    pictures = Pictures(source, found, collector)
    everything = sorted({*map(files.absolute, source.photos()), *pictures.of_photo})
    members = splits.listed(source, "Segmentation")
    chosen = [path for path in everything if path in members.photos] if members else source.in_split(everything)
    for path in with_progress([path for path in chosen if path in pictures.of_photo]):
        with collector.one_photo(pictures.of_photo[path][0]):
            labels, size = pictures.labels(path)
            collector.add(Photo.from_path(path, source.name_of(path)), labels, size=size, in_pixels=True)
    photos.add_unlabelled(source, [path for path in chosen if path not in pictures.of_photo], collector)


class Pictures:
    """The pictures of masks in DATA, by the photo that they are for."""

    def __init__(self, source: Source, found: list[Path], collector: Collector) -> None:
        self._source, self._collector, self._found = source, collector, found
        self._legends: dict[Path | None, Legend] = {}
        self.of_photo: dict[Path, list[Path]] = collections.defaultdict(list)
        for mask in found:
            with collector.one_photo(mask):
                self.of_photo[self._photo(mask)].append(mask)
        self._has_one_for_each_class = any(len(self._classes(own)) > 1 for own in self.of_photo.values())

    def labels(self, photo: Path) -> tuple[list[Label], Size]:
        """Its labels, and the size of the pictures that they are in."""
        if not (masks := self._classes(self.of_photo[photo])):
            raise ValueError("it tells objects apart, but no picture in SegmentationClass gives their classes")
        ids = next((_instances(mask) for mask in self.of_photo[photo] if self._is_of_instances(mask)), None)
        labels, shape = [], None if ids is None else ids.shape
        for mask in masks:
            only = mask_files.own_name(mask) if self._has_one_for_each_class else ""
            places, names = self._legend(mask).decode(mask, only)
            if places.shape != (shape := shape or places.shape):
                raise ValueError(f"it is {places.shape[1]}x{places.shape[0]}, but its twin is {shape[1]}x{shape[0]}")
            for name in filter(None, dict.fromkeys(names)):
                labels += _pieces(name, np.array([own == name for own in names])[places], ids)
        return labels, places.shape[::-1]

    def _is_of_instances(self, mask: Path) -> bool:
        return bool(_INSTANCES.search(self._source.name_of(mask)))

    def _classes(self, own: list[Path]) -> list[Path]:
        """Cityscapes and KITTI hold each picture twice, and their lists name the colours."""
        masks = [mask for mask in own if not self._is_of_instances(mask)]
        return [mask for mask in masks if _IN_COLOUR.search(mask.as_posix())] or masks

    def _photo(self, mask: Path) -> Path:
        folders, stems = mask_files.folders_of_photo(self._source.name_of(mask)), mask_files.stems_of_photo(mask)
        for stem in (*stems, f"{stems[-1]}_leftImg8bit"):
            if photo := self._source.finder.find("/".join([*folders, stem]), mask, any_suffix=True):
                return files.absolute(photo)
        raise ValueError(f"it is a mask, and its photo is missing: it is not in or beside {self._source.folder}")

    def _legend(self, mask: Path) -> Legend:
        if (path := legend_of(mask, self._source)) not in self._legends:
            own = legend.read(path) if path else Legend()
            if not path:
                self._collector.notes.append("no labelmap.txt or class_names.txt names the masks, so their values do")
            if own.is_guess and len(own.names) > 1 and not self._any_holds(len(own.names)):
                raise InputError(
                    f"{path}: it is unclear whether {own.names[1]!r} is 0 or 1 in the masks. Put `background` on "
                    "its first line, or list `value, name` in _classes.csv"
                )
            for index, name in own.parts.items():
                parts = self._collector.parts
                parts.setdefault(name, next_id(parts.values()) if index in parts.values() else index)
            self._legends[path] = own
        return self._legends[path]

    def _any_holds(self, index: int) -> bool:
        return any((legend.pixels_of(x)[0] == index).any() for x in self._found if not self._is_of_instances(x))


def legend_of(mask: Path, source: Source) -> Path | None:
    return legend.nearest(mask, source.name_of(mask).count("/") + 2)


def _instances(path: Path) -> np.ndarray:
    """Its ids. A class alone is none: Cityscapes writes that below 1000, and KITTI in the high byte."""
    ids, colours = legend.pixels_of(path)
    if "instanceids" in path.stem.lower():
        return ids * (ids >= 1000)
    return ids if ids is colours else ids * (ids % 256 > 0)


def _pieces(name: str, pixels: np.ndarray, ids: np.ndarray | None) -> list[Label]:
    """One label for each id, and where there is none, for each connected area."""
    from scipy import ndimage

    if name == IGNORE:
        pixels, ids = ndimage.maximum_filter(ndimage.minimum_filter(pixels, _THINNEST_VOID), _THINNEST_VOID), None
    pieces, count = ndimage.label(pixels if ids is None else pixels & (ids == 0), np.ones((3, 3)))
    if ids is not None:
        numbered = pixels & (ids != 0)
        pieces[numbered] = count + 1 + np.unique(ids[numbered], return_inverse=True)[1]
    pieces = np.asfortranarray(pieces)  # as run lengths go
    return [shapes.region(name, pieces == number) for number in range(1, pieces.max() + 1)]
