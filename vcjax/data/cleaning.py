"""The rules for one photo's labels that hold in every form. They work in the frame that the labels were drawn in."""

import collections
import dataclasses
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from vcjax.data import shapes
from vcjax.data.example import Box, Label, is_background
from vcjax.data.frames import Frame
from vcjax.data.limits import MAX_REACH
from vcjax.data.photo import Photo
from vcjax.data.shapes import Outline, Size

# Rounding, and shapes that stick out, pass 1 by a little.
_LARGEST_FRACTION = 1.1
# The least width or height of a box made round points, as shares of its length and of the photo's short side.
_THINNEST, _SMALLEST = 1 / 4, 1 / 20
_SAME = 0.8  # The IoU from which a box is that of a mask.

# Counts one thing of a kind, which the first argument names.
Count = Callable[[str, str], None]
Labels = Sequence[Label]


def cleaned(parts: Labels, objects: Labels, size: Size, *, note: Count, skip: Count) -> tuple[Labels, Labels]:
    """A photo's parts and objects, without what is repeated, empty or outside."""
    parts = _outlined(_drawable(erased(parts, size, note, layered=False), size, skip), note)
    if objects:
        objects = _outlined(_drawable([_boxed(label, parts, size) for label in objects], size, skip), note)
    if len({label.box for label in (*parts, *objects)}) < len(parts) + len(objects):
        return _without_repeats(parts, objects, note)
    return parts, objects


def erased(labels: Labels, size: Size, note: Count, *, layered: bool = True) -> Labels:
    """Cuts each background shape out of the masks under it: those before it if `layered`, and else the larger ones."""
    holes = {place: label for place, label in enumerate(labels) if is_background(label.name) and not label.point}
    if not holes:
        return labels
    kept = {place: label for place, label in enumerate(labels) if place not in holes}
    for place, hole in holes.items():
        note("background shapes, which are no parts, and erase the masks under them", hole.name)
        x0, y0, x1, y1 = hole.box
        cut = hole.mask or Outline.of_polygons([[x0, y0, x1, y0, x1, y1, x0, y1]], size, repr(hole.name))
        for other, label in kept.items():
            is_under = other < place if layered else _area(label.box) > _area(hole.box)
            if is_under and label.mask and _overlap(label.box, hole.box) and (label.mask() & cut()).any():
                rest = shapes.region(label.name, label.mask() & ~cut())
                kept[other] = dataclasses.replace(label, box=rest.box, mask=rest.mask)
    return list(kept.values())


def joined(labels: Labels, size: Size, note: Count) -> list[Label]:
    """Makes one instance of the shapes that have the same name and group, as LabelMe and CVAT do."""
    pieces: dict[Any, list[Label]] = {}
    names = collections.defaultdict(set)
    for label in labels:
        names[label.instance].add(label.name)
    for place, label in enumerate(labels):
        is_piece = label.instance is not None and not label.point and label.box != shapes.NO_BOX
        pieces.setdefault((label.name, label.instance) if is_piece else place, []).append(label)
    result = []
    for group in pieces.values():
        masks = [label.mask for label in group if isinstance(label.mask, Outline)]
        # Two boxes of wheels that are grouped with a car are its two wheels.
        if len(group) == 1 or (len(group) - len(masks) > 1 and len(names[group[0].instance]) > 1):
            result += group
            continue
        note("instances that were joined from grouped shapes of one name", group[0].name)
        box = shapes.box_around([value for label in group for value in label.box])
        result.append(dataclasses.replace(group[0], box=box, mask=Outline.union(masks, size) if masks else None))
    return result


def check(label: Label, photo: Photo) -> None:
    """Raises `ValueError` for a label, in the upright photo, that cannot be used."""
    x0, y0, x1, y1 = label.box
    if not math.isfinite(x0 + y0 + x1 + y1):
        fault = "holds NaN or infinity"
    elif max(map(abs, label.box)) > MAX_REACH * max(photo.width, photo.height):
        fault = f"reaches past the limit of {MAX_REACH} times the photo's size"
    elif label.point:
        return
    elif x1 <= x0 or y1 <= y0:
        fault = "has no area"
    elif x1 <= 0 or y1 <= 0 or x0 >= photo.width or y0 >= photo.height:
        fault = f"lies wholly outside the photo, which is {photo.width}x{photo.height}"
    else:
        return
    raise ValueError(f"the box of {label.name!r} in {photo.name}, ({x0:g}, {y0:g}) to ({x1:g}, {y1:g}), {fault}")


def from_fractions(parts: Labels, objects: Labels, size: Size, note: Count) -> tuple[Labels, Labels]:
    """Scales what lies within 0 to 1. Boxes, polygons and points are judged apart, as converters often forget one."""
    labels = [*parts, *objects]
    boxes = _are_fractions(label.box for label in labels if not label.point)
    polygons = _are_fractions(corners for label in labels for corners in shapes.polygons_of(label))
    points = _are_fractions(label.box for label in labels if label.point) and any(
        value % 1 for label in labels if label.point for value in label.box
    )
    if not (boxes or polygons or points):
        return parts, objects
    note("photos whose labels look like fractions of their size, and were scaled to pixels", labels[0].name)
    frame = Frame((1, 1), 1, size)
    labels = [
        dataclasses.replace(
            label,
            box=moved.box if (points if label.point else boxes) else label.box,
            mask=moved.mask if polygons else label.mask,
        )
        for label, moved in zip(labels, map(frame.move, labels), strict=True)
    ]
    return labels[: len(parts)], labels[len(parts) :]


def _are_fractions(shapes: Iterable[Sequence[float]]) -> bool:
    largest = 0.0
    for coordinates in shapes:
        if (largest := max(largest, *map(abs, coordinates))) > _LARGEST_FRACTION:
            return False
    return largest > 0


def _drawable(labels: Labels, size: Size, skip: Count) -> list[Label]:
    kept = []
    for label in labels:
        is_empty = isinstance(label.mask, Outline) and label.mask.is_empty()
        if label.point and not all(0 <= at <= end for at, end in zip(shapes.centre(label.box), size, strict=True)):
            skip("points outside their photo", label.name)
        elif is_empty and label.box == shapes.NO_BOX:
            skip("empty masks, and polygons of fewer than three corners", label.name)
        elif is_empty:
            skip("empty masks, whose boxes were kept", label.name)
            kept.append(dataclasses.replace(label, mask=None))
        elif label.box is shapes.NO_BOX and not label.point:
            skip("objects with no box and no point in their photo", label.name)
        else:
            kept.append(label)
    return kept


def _outlined(labels: list[Label], note: Count) -> list[Label]:
    """Makes one label of a mask and the box round it, which tools keep as two shapes."""
    boxes = {place: label for place, label in enumerate(labels) if not label.mask and not label.point}
    kept = dict(enumerate(labels))
    for place, label in enumerate(labels) if 0 < len(boxes) < len(labels) else ():
        fits = {
            other: _iou(box.box, label.box)
            for other, box in (boxes.items() if label.mask else ())
            if box.name == label.name and not label.ignore and label.instance in (None, box.instance)
        }
        if fits and fits[best := max(fits, key=fits.__getitem__)] >= _SAME:
            note("masks that were joined with the box round them", label.name)
            kept[best] = dataclasses.replace(boxes.pop(best), mask=kept.pop(place).mask)
    return list(kept.values())


def _area(box: Box) -> float:
    return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)


def _overlap(a: Box, b: Box) -> float:
    return _area((max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])))


def _iou(a: Box, b: Box) -> float:
    return _overlap(a, b) / (_area(a) + _area(b) - _overlap(a, b) or 1)


def _boxed(label: Label, parts: Labels, size: Size) -> Label:
    """Gives an object that has no box with an area the one round its points, widened if they lie in a line."""
    if label.box[0] < label.box[2] and label.box[1] < label.box[3]:
        return label
    own = [v for part in parts if part.point and part.instance == label.instance for v in shapes.centre(part.box)]
    if not own:
        return label
    x0, y0, x1, y1 = shapes.box_around(own)
    least = max(_THINNEST * max(x1 - x0, y1 - y0), _SMALLEST * min(size))
    wider, taller = max(least - (x1 - x0), 0) / 2, max(least - (y1 - y0), 0) / 2
    return dataclasses.replace(label, box=(x0 - wider, y0 - taller, x1 + wider, y1 + taller))


def _without_repeats(parts: Labels, objects: Labels, note: Count) -> tuple[Labels, Labels]:
    """An object is a repeat only if its parts are too, and they go with it."""

    def firsts(labels: Labels, key: Callable[[Label], Any]) -> list[Label]:
        kept: dict[Any, Label] = {}
        for label in labels:
            if (identity := key(label)) in kept:
                note("repeated labels that were dropped", label.name)
            kept.setdefault(identity, label)
        return list(kept.values())

    own = collections.defaultdict(set)
    for part in parts:
        own[part.instance].add(_identity(part))
    kept = firsts(objects, lambda label: (_identity(label), frozenset(own[label.instance])))
    gone = {label.instance for label in objects} - {None, *(label.instance for label in kept)}
    return firsts([part for part in parts if part.instance not in gone], lambda x: (_identity(x), x.instance)), kept


def _identity(label: Label) -> tuple[str, Box, Any]:
    mask: Any = label.mask
    if isinstance(mask, Outline):
        mask = tuple(map(tuple, shapes.polygons_of(label))) or str(mask.segmentation)
    return label.name, label.box, (mask, label.point, label.ignore, label.predicted, label.score)
