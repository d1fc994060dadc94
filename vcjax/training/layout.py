"""The numbers that the labels choose: how large a photo is seen, in how many octaves, and how large its objects are."""

import collections
import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from vcjax.data import Example, Label
from vcjax.detection.framing import Framing
from vcjax.features import batching, framing
from vcjax.features.views import CELL, OBJECT_SIDE
from vcjax.geometry import boxes as box_ops
from vcjax.runtime.progress import log

# Sizes are the square root of an area, in cells.
_COMFORTABLE, _SMALL, _SMALLEST, _TOO_SMALL = 1.7, 1.0, 0.55, 0.375
_OUTLINED = 1.4  # Comfortable for a mask, of which a little too much or too little costs less than of a box.
_APART = 1.3  # Two peaks need a position between them.
_POSED = 14.0  # An object whose points are wanted.
_LARGEST = 6.0
_VARIED = 0.45  # The deviation of a part's log size from which it takes octaves.
_MOST_OCTAVES = 3

# The cells of a photo: the least for outlines, and the most for comfort, for small parts, and for anything at all.
_FINE_CELLS, _USUAL_CELLS, _MANY_CELLS, _MOST_CELLS = 512, 1280, 4096, 49_152
_MOST_ENLARGEMENT = 1.5  # Unless parts are too small otherwise.
_MOST_ALIKE = 4  # Of one part on one object, such as wheels.
_MOST = 0.75


def of_paper(examples: Sequence[Example], resolution: int = 0) -> Framing:
    """Objects are cropped, and scaled by their short side."""
    resolution = resolution or framing.choose_resolution(examples)
    return Framing(resolution, crops=resolution <= OBJECT_SIDE or all(example.objects for example in examples))


def of_scenes(examples: Sequence[Example], resolution: int = 0) -> tuple[Framing, int]:
    """The framing, and the octaves. Photos are seen whole, unless a `resolution` is given for their objects."""
    examples = [example for example in examples if labels(example)]
    if any(example.objects for example in examples):
        crops = bool(resolution) and all(example.objects for example in examples)
    else:
        fills = [box_ops.area(hull(example)) / (example.photo.width * example.photo.height) for example in examples]
        crops = have_one_object(examples) and bool(np.median(fills) > _MOST)
    own = Framing(1, "short" if crops or resolution else "area", crops, _MOST_CELLS)
    frames = [(e, view.crop, parts) for e in examples for view, parts in framing.frames(e, cropped=crops)]
    sizes = collections.defaultdict(list)  # Each part's, over its frame's.
    for _, crop, parts in frames:
        for part in (part for part in parts if not (part.ignore or part.point)):
            sizes[part.name].append(math.sqrt(box_ops.area(np.array(part.box))) / own.size_of(crop))
    is_lone = have_one_object(examples)
    boxes = [(crop, box) for e, crop, _ in frames for box in ([crop] if crops else objects(e, is_lone))]
    shares = [own.size_of(box) / own.size_of(crop) for crop, box in boxes]

    size = resolution or _size(examples, own, [crop for _, crop, _ in frames], [*sizes.values()], shares)
    if unresolved := [name for name, of_part in sizes.items() if np.median(of_part) * size < _TOO_SMALL * CELL]:
        names, least = ", ".join(unresolved), _TOO_SMALL * CELL
        log.warning(
            "%s will be under %d pixels across, and mostly missed. Cut the photos into smaller ones.", names, least
        )
    # One label alone says little of where its object is.
    if boxes and (crops or np.median([len(labels(example)) for example in examples]) > 1):
        own = dataclasses.replace(own, object_size=size * float(np.median(shares)))
    large = max((np.quantile(of_part, 0.8) for of_part in sizes.values()), default=0) * size / CELL
    spread = np.sqrt(
        np.mean(np.concatenate([[0], *(np.log(np.divide(of, np.median(of))) ** 2 for of in sizes.values())]))
    )
    octaves = 1 + (spread > _VARIED) * math.ceil(math.log2(max(large / _LARGEST, 1)))
    return dataclasses.replace(own, size=size), int(min(octaves, _MOST_OCTAVES))


def labels(example: Example) -> list[Label]:
    return [part for part in example.parts if not part.ignore]


def tight(labels: Sequence[Label]) -> np.ndarray:
    """Their corners. A point's box is only a square about it, and shrinks to nothing."""
    boxes = np.reshape([label.box for label in labels], (-1, 4)).astype(float)
    return box_ops.around(
        box_ops.centers(boxes), box_ops.sizes(boxes) * np.reshape([not a.point for a in labels], (-1, 1))
    )


def hull(example: Example) -> np.ndarray:
    """The box round a photo's labels, cut to the photo."""
    boxes = tight(labels(example))
    return box_ops.clip(
        np.r_[boxes[:, :2].min(0) - 0.5, boxes[:, 2:].max(0) + 0.5], example.photo.width, example.photo.height
    )


def objects(example: Example, is_lone: bool) -> list[np.ndarray]:
    """The corners of a photo's objects, where they are known. `is_lone` is `have_one_object` of all photos."""
    if example.objects or not (is_lone and labels(example)):
        return [np.array(label.box, float) for label in example.objects if not label.ignore]
    return [hull(example)]


def have_one_object(examples: Sequence[Example]) -> bool:
    """A guess, for photos without object boxes: in most, most parts are there once, and none often."""
    counts = [[*collections.Counter(part.name for part in own).values()] for own in map(labels, examples) if own]
    return sum(max(own) <= _MOST_ALIKE and 2 * own.count(1) >= len(own) for own in counts) > _MOST * len(counts)


def stay_inside(examples: Sequence[Example]) -> bool:
    """Whether next to no box sticks out of its photo."""
    boxes = [np.divide(a.box, [e.photo.width, e.photo.height] * 2) for e in examples for a in labels(e) if not a.point]
    return np.sum(abs(np.reshape(boxes, (-1, 4)) - 0.5).max(-1) > 0.52) <= 0.02 * len(boxes)


def _size(
    examples: Sequence[Example], own: Framing, crops: list, sizes: list[list[float]], shares: list[float]
) -> float:
    """The smaller or more crowded the parts, the more cells are spent on them."""
    native = np.median([own.size_of(crop) for crop in crops]) / CELL
    area = np.median([box_ops.area(np.array(crop)) / own.size_of(crop) ** 2 for crop in crops])
    small = min((np.quantile(of_part, 0.2) for of_part in sizes), default=math.inf)
    every = [label for example in examples for label in labels(example)]
    points, masks = any(label.point for label in every), any(label.mask for label in every)

    def spending(cells: int) -> float:
        return math.sqrt(cells / area)

    wanted = max(
        (_OUTLINED if masks else _COMFORTABLE) / small,
        (points or masks) * spending(_FINE_CELLS),
        points * _POSED / np.median(shares or [0.1]),
    )
    side = max(
        min(wanted, spending(_USUAL_CELLS), _MOST_ENLARGEMENT * native),
        min(_APART / _spacing(examples, own), spending(2 * _MANY_CELLS)),
        min(_SMALL / small, spending(_MANY_CELLS)) if small * spending(_USUAL_CELLS) < 0.7 * _SMALL else 0,
        min(_SMALLEST / small, spending(_MOST_CELLS)),
    )
    if own.measure == "short":
        return max(2 * CELL * round(side / 2), OBJECT_SIDE)
    return CELL * math.sqrt(batching.rung(max(int(0.9 * side**2), 256)))


def _spacing(examples: Sequence[Example], own: Framing) -> float:
    """How far most labels are, at least, from the next of their part; over the photo's size."""
    nearest = []
    for example in examples:
        by_part = collections.defaultdict(list)
        for label in labels(example):
            by_part[label.name].append(label.box)
        for boxes in by_part.values():
            centers = box_ops.centers(np.unique(boxes, axis=0)) / own.size_of(
                (0, 0, example.photo.width, example.photo.height)
            )
            for center in centers[:200]:
                apart = abs(centers - center).max(-1)
                nearest.append(apart[apart > 0].min(initial=1.0))
    return float(np.quantile(nearest, 0.05))
