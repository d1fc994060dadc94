"""The one type that every reader yields. Boxes are corners (x0, y0, x1, y1), in pixels of the upright photo."""

import dataclasses
from collections.abc import Callable, Mapping

import numpy as np

from vcjax.data.photo import Photo

Box = tuple[float, float, float, float]
Id = int | str
# What LabelMe's users call a region in which nothing counts. `load` turns it into an ignored label of each part.
IGNORE = "__ignore__"


def is_background(name: str) -> bool:
    return name.strip("_").lower() == "background"


@dataclasses.dataclass(frozen=True)
class Label:
    """One labelled part or object.

    Attributes:
        name: What it is.
        box: Its (x0, y0, x1, y1). It has an area, and may stick out of the photo. A keypoint is its centre.
        ignore: Whether it counts neither for nor against a detector, as a COCO crowd does.
        hidden: The share of it that occluders hide, where that is known.
        mask: Draws it as a boolean (height, width) array, if it has an outline.
        point: Whether it is a keypoint. Its box is then 100 pixels wide when its object's short side is 224.
        instance: The place in `Example.objects` of the object that it is, or is a part of.
        viewpoint: An object's azimuth and elevation in degrees, where they are known.
        predicted: Whether a model wrote it, and no person has checked it.
        score: That model's confidence.
    """

    name: str
    box: Box
    ignore: bool = False
    hidden: float | None = None
    mask: Callable[[], np.ndarray] | None = dataclasses.field(default=None, repr=False, compare=False)
    point: bool = False
    instance: int | None = None
    viewpoint: tuple[float, float] | None = None
    predicted: bool = False
    score: float | None = None


@dataclasses.dataclass(frozen=True)
class Example:
    """A photo, and what is known about it.

    Attributes:
        id: The data's own id for it, or else its place among the sorted paths, from 1.
        photo: Its pixels, which are decoded on demand.
        parts: Its labelled parts.
        objects: The objects that the parts belong to. There are none where the data has no object boxes.
        labelled: The parts that somebody looked for. Any other part is unknown here, not absent.
    """

    id: Id
    photo: Photo
    parts: tuple[Label, ...] = ()
    objects: tuple[Label, ...] = ()
    labelled: frozenset[str] = frozenset()


@dataclasses.dataclass(frozen=True)
class Skeleton:
    """A COCO category with keypoints: its id, and their names in the order that its results must list them."""

    id: Id
    keypoints: tuple[str, ...]


@dataclasses.dataclass(frozen=True)
class Dataset:
    """What was read from DATA.

    Attributes:
        source: The path or name that it was read from, for messages.
        form: The name of its format.
        examples: Its photos.
        parts: The id of each part, by name.
        skipped: A sentence for each thing that was left out, which says why.
        notes: A sentence for each thing that was adjusted or assumed, such as labels scaled to a resized photo.
        mirror_parts: The part that each becomes in a mirrored photo, where the data says so. That may be itself, or a
            part that was not kept.
        skeletons: By kind of object, where the data is COCO with keypoints.
    """

    source: str
    form: str
    examples: tuple[Example, ...]
    parts: Mapping[str, Id] = dataclasses.field(default_factory=dict)
    skipped: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    mirror_parts: Mapping[str, str] = dataclasses.field(default_factory=dict)
    skeletons: Mapping[str, Skeleton] = dataclasses.field(default_factory=dict)
