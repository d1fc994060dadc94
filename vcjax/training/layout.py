"""How large, and how finely, the labels say that photos must be seen."""

import collections
import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from vcjax.data import Example, Label
from vcjax.features import framing
from vcjax.features.views import CELL, OBJECT_SIDE
from vcjax.geometry import boxes as box_ops
from vcjax.runtime.progress import log

# Sizes are the square root of an area, in cells.
_COARSE = 3.5  # Parts of this size need neither detail nor a fine lattice.
_COMFORTABLE = 2.5
_SMALL, _SMALLEST, _TOO_SMALL = 1.0, 0.55, 0.375
_APART = 1.3  # Two peaks need a position between them.
_LARGEST = 10.0
_MOST_LEVELS = 3

# The cells of a photo: those spent on masks, on comfort, on small parts, and on anything at all.
_MASK_CELLS, _USUAL_CELLS, _MANY_CELLS, MOST_CELLS = 800, 1300, 4000, 45_000
_MOST_ENLARGEMENT = 1.5  # Unless parts are too small otherwise.
_MOST_ALIKE = 4  # Of one part on one object, such as wheels.


@dataclasses.dataclass(frozen=True)
class Layout:
    """How photos become views.

    Attributes:
        resolution: The short side of a view.
        cropped: Whether a view is an object, rather than a scene.
        levels: How many sizes a method sees in detail, as in `Sight`. At 0 it sees one, without detail.
    """

    resolution: int
    cropped: bool
    levels: int = 0

    @classmethod
    def coarse(cls, examples: Sequence[Example], resolution: int = 0) -> "Layout":
        """The paper's: objects are cropped, and seen cell by cell."""
        resolution = resolution or framing.choose_resolution(examples)
        return cls(resolution, resolution <= OBJECT_SIDE or all(example.objects for example in examples))

    @classmethod
    def fine(cls, examples: Sequence[Example], resolution: int = 0) -> "Layout":
        """Whole photos, unless a `resolution` is given for their objects."""
        coarse = cls.coarse(examples, resolution)
        examples = [example for example in examples if labels(example)]
        if any(example.objects for example in examples):
            cropped = bool(resolution) and coarse.cropped
        else:
            cropped = coarse.cropped and sum(map(shows_one_object, examples)) > 0.75 * len(examples)
        shares = collections.defaultdict(list)  # Each part's sizes, over the short side of its view.
        for example in examples:
            for view, parts in framing.frames(example, cropped=cropped):
                for part in parts:
                    if not part.ignore and not part.point:
                        shares[part.name].append(_size(part) / box_ops.sizes(np.array(view.crop)).min())
        small = min((np.quantile(own, 0.2) for own in shares.values()), default=math.inf)
        large = max((np.quantile(own, 0.8) for own in shares.values()), default=0)

        every = [label for example in examples for label in labels(example)]
        points, masks = any(label.point for label in every), any(label.mask for label in every)
        if cropped and not points and not masks and small * coarse.resolution >= _COARSE * CELL:
            return cls(coarse.resolution, cropped=True)
        resolution = resolution or _resolution(examples, small, points=points, masks=masks)
        if unresolved := [name for name, own in shares.items() if np.median(own) * resolution < _TOO_SMALL * CELL]:
            log.warning(
                "At a short side of %d pixels, %s will be under %d pixels across, and mostly missed. "
                "Cut the photos into smaller ones.",
                resolution,
                ", ".join(unresolved),
                _TOO_SMALL * CELL,
            )
        halvings = math.ceil(math.log2(max(large * resolution / CELL / _LARGEST, 1)))
        return cls(resolution, cropped, min(1 + halvings, _MOST_LEVELS))


def labels(example: Example) -> list[Label]:
    return [part for part in example.parts if not part.ignore]


def shows_one_object(example: Example) -> bool:
    """A guess, for photos without object boxes: most of its parts are there once, and none often."""
    counts = list(collections.Counter(part.name for part in labels(example)).values())
    return bool(counts) and max(counts) <= _MOST_ALIKE and 2 * counts.count(1) >= len(counts)


def _resolution(examples: Sequence[Example], small: float, *, points: bool, masks: bool) -> int:
    """The smaller or more crowded the parts, the more cells are spent on them."""
    sides = np.sort([(example.photo.width, example.photo.height) for example in examples])
    native, aspect = np.median(sides[:, 0]), np.median(sides[:, 1] / sides[:, 0])

    def spending(cells: int) -> float:
        return math.sqrt(cells / aspect)

    wanted = math.inf if points else max(_COMFORTABLE / small, masks * spending(_MASK_CELLS))
    rows = max(
        min(wanted, spending(_USUAL_CELLS), _MOST_ENLARGEMENT * native / CELL),
        min(_APART / _spacing(examples), spending(2 * _MANY_CELLS)),
        min(_SMALL / small, spending(_MANY_CELLS)) if small * spending(_USUAL_CELLS) < 0.7 * _SMALL else 0,
        min(_SMALLEST / small, spending(MOST_CELLS)),
    )
    return max(2 * CELL * round(rows / 2), OBJECT_SIDE)


def _spacing(examples: Sequence[Example]) -> float:
    """How far most labels are, at least, from the next of their part; over the photo's short side."""
    nearest = []
    for example in examples:
        own = collections.defaultdict(list)
        for label in labels(example):
            own[label.name].append(label.box)
        for boxes in own.values():
            centers = box_ops.centers(np.unique(boxes, axis=0)) / min(example.photo.width, example.photo.height)
            for center in centers[:200]:
                apart = abs(centers - center).max(-1)
                nearest.append(apart[apart > 0].min(initial=1.0))
    return float(np.quantile(nearest, 0.05))


def _size(label: Label) -> float:
    return math.sqrt(box_ops.area(np.array(label.box)))
