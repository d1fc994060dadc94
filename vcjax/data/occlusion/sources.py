"""Finds the occluders in what a user names, and leaves out unwanted classes."""

import dataclasses
import difflib
import functools
import os
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path, PurePosixPath

from vcjax.data.example import Dataset
from vcjax.data.loading import load
from vcjax.data.occlusion.occluder import Occluder, cut_by_alpha, cut_by_mask
from vcjax.errors import InputError

# The paper allows no vehicles as occluders: they would bring unlabelled wheels and windows. VOC's and COCO's names.
VEHICLES = ("aeroplane", "airplane", "bicycle", "boat", "bus", "car", "motorbike", "motorcycle", "train", "truck")
# VOC's own masks come with no list of their classes.
_VOC = (
    "aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow", "diningtable", "dog",
    "horse", "motorbike", "person", "pottedplant", "sheep", "sofa", "train", "tvmonitor",
)  # fmt: skip
_VOC_FOLDERS = ("SegmentationClass", "SegmentationObject")


def read(source: str | os.PathLike[str], *, skip_bad: bool = False, tfds_dir: str = "") -> list[Occluder]:
    """Reads VOC segmentations, or the masks of any labelled data, or else pictures with transparency."""
    path = Path(source).expanduser()
    path = path.parent if path.name in _VOC_FOLDERS else path
    if any(next(path.glob(f"{depth}{name}"), None) for depth in ("", "*/", "*/*/") for name in _VOC_FOLDERS):
        names = {str(index): name for index, name in enumerate(_VOC, 1)}
        found = list(_masked(load(f"masks:{path}", skip_bad=skip_bad)))
        found = [dataclasses.replace(each, name=names.get(each.name, each.name)) for each in found]
    else:
        dataset = load(source, skip_bad=skip_bad, tfds_dir=tfds_dir)
        found = list(_masked(dataset)) or list(_cut_outs(dataset))
    if not found:
        raise InputError(
            f"{source}: it holds no occluders. Give labels with masks (boxes will not do), "
            "a folder with VOC's SegmentationClass, or pictures with a transparent background."
        )
    return found


def without(
    occluders: Sequence[Occluder], exclude: Collection[str], lookalikes: Collection[str], source: str
) -> list[Occluder]:
    """Leaves out both sets of classes. A name in `exclude` that means nothing here is taken for a slip."""
    present = sorted({occluder.name.casefold() for occluder in occluders})
    usual = {name.casefold() for name in lookalikes}
    for name in exclude:
        if name.casefold() not in {*present, *usual}:
            close = difflib.get_close_matches(name.casefold(), present, n=1)
            hint = f"did you mean {close[0]!r}?" if close else f"its classes are {', '.join(present[:40])}"
            raise InputError(f"{source}: it has no class {name!r} to exclude; {hint}")
    unwanted = usual | {name.casefold() for name in exclude}
    kept = [occluder for occluder in occluders if occluder.name.casefold() not in unwanted]
    if not kept:
        hint = " Vehicles and DATA's own objects need --allow-lookalikes." if usual.intersection(present) else ""
        raise InputError(f"{source}: all its classes are excluded ({', '.join(present[:40])}).{hint}")
    return kept


def _masked(dataset: Dataset) -> Iterator[Occluder]:
    """Whole objects where the data outlines them. COCO's own files call every label a part."""
    has_objects = any(label.mask for example in dataset.examples for label in example.objects)
    for example in dataset.examples:
        for label in example.objects if has_objects else example.parts:
            if label.mask and not label.ignore:
                x0, y0, x1, y1 = label.box
                cut = functools.partial(cut_by_mask, example.photo, label.mask)
                yield Occluder(label.name, example.photo.name, (x1 - x0) * (y1 - y0), cut)


def _cut_outs(dataset: Dataset) -> Iterator[Occluder]:
    """A cut-out's class is its folder, as in `dog/1.png`, or else its name without a number, as in `dog_1.png`."""
    for photo in (example.photo for example in dataset.examples):
        if image := cut_by_alpha(photo):
            path = PurePosixPath(photo.name)
            name = path.parent.name or re.sub(r"[\W\d_]+$", "", path.stem) or path.stem
            yield Occluder(name, photo.name, image.width * image.height, functools.partial(cut_by_alpha, photo))
