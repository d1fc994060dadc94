"""Tells pictures of masks from photos. A name alone never decides: a folder called `mask` may hold faces in masks."""

import collections
import functools
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from vcjax.data import decoding, files
from vcjax.errors import InputError

_WORDS = r"masks?|labels?|ann|annotations?|seg|segmentations?|semantic|instances?|gt|gtfine|ground.?truth|trimaps?|viz"
_FOLDER = re.compile(rf"(?<![^\W_])({_WORDS})(?![^\W_])|^segmentation|(annot|visualization)$", re.IGNORECASE)
_STEM = re.compile(rf"(?:(?P<photo>.+?)[-_.])?(?:{_WORDS})(?:[-_](?P<rest>\w+))?", re.IGNORECASE)
# Only tools use these names: VOC's and LabelMe's folders, and the files of Label Studio's brush.
_SURE = re.compile(r"/(Segmentation(Class|Object)\w*|AnnotationsVisualization)/|/task-\d+-annotation-\d+-by-[^/]*$")
_DRAWING = re.compile(r"visualization/[^/]*$|_viz\.\w+$", re.IGNORECASE)
_SIDECARS = (".txt", ".xml", ".json")
_SAMPLE, _FEW_VALUES = 3, 32


def among(paths: Sequence[Path]) -> set[Path]:
    """The pictures that are named as masks of a photo among `paths`, and look it, with the others named like them.

    Where there are any, the drawings that tools export with them count too.
    """
    masks = {path for path in paths if _SURE.search(f"/{path.as_posix()}") and files.is_photo(path)}
    paired = collections.defaultdict(list)
    for path in suspects(paths):
        paired[_kind(path)].append(path)
    kinds = {kind for kind, own in paired.items() if masks.isdisjoint(own) and any(map(_is_flat, own[:_SAMPLE]))}
    if not masks and not kinds:
        return masks
    return masks | {path for path in paths if files.is_photo(path) and (_kind(path) in kinds or is_drawing(path))}


def suspects(paths: Sequence[Path]) -> list[Path]:
    """The pictures with no labels of their own, whose paths say "mask" more often than that of a namesake."""
    counts = {path: _count_words(path) for path in paths if files.is_photo(path)}
    if len(set(counts.values())) < 2:
        return []
    least: dict[str, int] = {}
    for path in sorted(counts, key=counts.__getitem__):
        least.setdefault(path.stem.removesuffix("_leftImg8bit").casefold(), counts[path])
    labelled = {(path.parent.name, path.stem) for path in paths if path.suffix.lower() in _SIDECARS}
    return [
        path
        for path, count in counts.items()
        if any(least.get(stem.casefold(), count) < count for stem in stems_of_photo(path))
        and (path.parent.name, path.stem) not in labelled
    ]


def stems_of_photo(mask: Path) -> list[str]:
    """What a mask's photo may be called. LabelMe exports `label.png` beside `img.png`."""
    match = _STEM.fullmatch(mask.stem)
    return [mask.stem, match["photo"] or "img"] if match else [mask.stem]


def folders_of_photo(mask: str) -> list[str]:
    """The folders in a mask's path that its photo's may have too. CamVid's `trainannot` goes with `train`."""
    return [name for folder in mask.split("/")[:-1] if (name := _FOLDER.sub("", folder).strip("_- "))]


def own_name(mask: Path) -> str:
    """The class of `a_mask_wheel.png`, or of `wheel/a.png`."""
    match = _STEM.fullmatch(mask.stem)
    return (match and (match["rest"] or "").strip("0123456789_")) or mask.parent.name


def is_drawing(path: Path) -> bool:
    """Whether it shows labels over their photo, for people to look at."""
    return bool(_DRAWING.search(path.as_posix()))


@functools.lru_cache(maxsize=1024)
def _words_in(folder: str) -> int:
    return sum(bool(_FOLDER.search(name)) for name in Path(folder).parts)


def _count_words(path: Path) -> int:
    return _words_in(str(path)[: -len(path.name)]) + bool(_STEM.fullmatch(path.stem))


def _kind(path: Path) -> tuple[Path, str, bool, bool]:
    return path.parent, path.suffix, bool(_STEM.fullmatch(path.stem)), is_drawing(path)


def _is_flat(path: Path) -> bool:
    """Whether it has few values or large even areas, and if it is in colour, black among them."""
    try:
        with decoding.opened(path, str(path)) as image:
            is_grey = len(image.getbands()) == 1
            values = np.asarray(image) if is_grey else np.asarray(image.convert("RGB")).sum(-1)
    except InputError:
        return False
    edges = np.count_nonzero(values[:, 1:] != values[:, :-1])
    is_even = 2 * edges < np.count_nonzero(values) or len(np.unique(values)) <= _FEW_VALUES
    return is_even and (is_grey or not values.all())
