"""Choosing the views of a photo: which crops, and at what resolution."""

import math
from collections.abc import Iterable

import numpy as np

from vcjax.data import Example, Label
from vcjax.features.views import CELL, OBJECT_SIDE, View
from vcjax.geometry import boxes as box_ops

_SMALL_PARTS = 0.1  # The quantile of the parts' sizes that must be resolved.
_RESOLVED = 1.5 * CELL
_HIGHEST_RESOLUTION = 640


def frames(example: Example, side: float = OBJECT_SIDE, *, cropped: bool = True) -> list[tuple[View, list[Label]]]:
    """A view of each object if `cropped`, or else of the whole photo, with the parts that belong there."""
    objects = [(index, label) for index, label in enumerate(example.objects) if not label.ignore]
    if not (objects and cropped):
        return [(View.of(example.photo, None, side), list(example.parts))]
    return [
        (View.of(example.photo, label.box, side), [part for part in example.parts if part.instance == index])
        for index, label in objects
    ]


def choose_resolution(examples: Iterable[Example]) -> int:
    """The paper's short side of 224, or more if small parts would then be less than a cell and a half across."""
    shares = [
        math.sqrt(box_ops.area(np.array(part.box))) / min(box_ops.sizes(np.array(view.crop)))
        for example in examples
        for view, parts in frames(example)
        for part in parts
        if not part.ignore
    ]
    cells = round(_RESOLVED / np.quantile(shares, _SMALL_PARTS) / CELL / 2) * 2
    return int(np.clip(cells * CELL, OBJECT_SIDE, _HIGHEST_RESOLUTION))
