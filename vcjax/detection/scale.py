"""Finding the objects in whole photos, whatever their size."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from vcjax.data import Photo
from vcjax.detection import objects
from vcjax.detection.gaze import Gaze
from vcjax.detection.instances import Instances
from vcjax.features.views import View
from vcjax.geometry import boxes as box_ops

# Gives the instances of each view, in its photo's pixels and with probabilities for scores.
Find = Callable[[Sequence[View]], list[Instances]]

_OWN_SIDE = 352  # The side that stands for a scene model's own resolution, so that it searches both ways from there.
_MOST_OBJECTS = 8
_WEAKEST_PEAK = 0.05
_WEAKEST_OBJECT = 0.15  # In parts that are certain and wholly in view.
_WEAKEST_FURTHER_OBJECT = 1.0
_MARGIN = 0.1  # Around an object for a closer look, over its size.
_COVERED = 0.75
_SURE = 0.2
_ROOM = 0.2  # What a part needs about its centre, over its object's short side.


class ObjectVotes(NamedTuple):
    """Parts' votes for the box of their object, in the photo's pixels. `levels` says which view each is from."""

    objects: np.ndarray
    centers: np.ndarray
    weights: np.ndarray
    levels: np.ndarray

    @classmethod
    def of(cls, found: Sequence[Instances]) -> "ObjectVotes":
        fields = []
        for level, peaks in enumerate(found):
            assert peaks.objects is not None
            peaks = peaks[(peaks.scores > _WEAKEST_PEAK) & (box_ops.area(peaks.objects) > 0)]
            # Only parts in view may vote. Those inferred from context also turn up in scenes with no object.
            weights = peaks.scores * (1 if peaks.occlusion is None else (1 - peaks.occlusion) ** 4)
            fields.append((peaks.objects, box_ops.centers(peaks.boxes), weights, np.full(len(weights), level)))
        return cls(*map(np.concatenate, zip(*fields, strict=True)))


def search(find: Find, photos: Sequence[Photo], gaze: Gaze) -> list[list[View]]:
    """The views in which to detect each photo's parts. A photo with no object has none."""
    sides, resolution = sorted(gaze.search), gaze.size
    if gaze.shape == "scene":
        return [[gaze.view(photo, None, side * resolution / _OWN_SIDE) for side in sides] for photo in photos]
    if not gaze.cropped:
        return [[gaze.view(photo, None, side) for side in sides] for photo in photos]

    found: list[list[Instances]] = [[] for _ in photos]
    for side in sides:
        wanted = [
            [] if _is_full(photo, own, gaze, side) else [gaze.view(photo, None, side)]
            for photo, own in zip(photos, found, strict=True)
        ]
        found = [own + more for own, more in zip(found, _find_in_groups(find, wanted), strict=True)]
    if any(peaks.objects is None for own in found for peaks in own):
        return [
            [View.of(photo, None, _average_best_side(own, sides))] for photo, own in zip(photos, found, strict=True)
        ]

    # The pyramid is coarse, and may not reach a small object's scale. A look at about the right one corrects the box.
    closer = [
        [_crop(photo, box, resolution, _MARGIN) for box in agreed_objects(own, gaze)]
        for photo, own in zip(photos, found, strict=True)
    ]
    crops = [
        [
            _crop(view.photo, box, resolution)
            for view, peaks in zip(views, own, strict=True)
            for box in _filling(view, agreed_objects([peaks], gaze))
        ]
        for views, own in zip(closer, _find_in_groups(find, closer), strict=True)
    ]
    return [*map(_distinct, crops)]


def _is_full(photo: Photo, found: Sequence[Instances], gaze: Gaze, side: int) -> bool:
    """Whether several objects leave no room for another, of the size that a view at this `side` would find.

    One object proves nothing: a small one, seen too coarsely, is taken for large.
    """
    if not found or found[0].objects is None or len(boxes := agreed_objects(found, gaze)) < 2:
        return False
    size = min(gaze.size / side, 1) * min(photo.width, photo.height)
    along = (np.linspace(size / 2, length - size / 2, int(3 * length / size)) for length in (photo.width, photo.height))
    squares = box_ops.around(np.stack(np.meshgrid(*along), axis=-1).reshape(-1, 2), size)
    return bool(box_ops.intersection(squares, np.array(boxes)).sum(-1).min() > size**2 / 4)


def _filling(view: View, boxes: list[np.ndarray]) -> list[np.ndarray]:
    """The one, if any, that a view was cropped for. Its neighbours may show too, and more strongly."""
    return sorted(boxes, key=lambda box: -box_ops.iou(box[None], np.array([view.crop]))[0, 0])[:1]


def agreed_objects(found: Sequence[Instances], gaze: Gaze) -> list[np.ndarray]:
    """The boxes on which enough votes from some views agree, the strongest first."""
    votes = ObjectVotes.of(found)
    overlaps, left = box_ops.iou(votes.objects, votes.objects), votes.weights
    agreed: list[np.ndarray] = []
    while left.any() and len(agreed) < _MOST_OBJECTS:
        box, agreeing = votes.objects[np.argmax(left * (overlaps @ left))], np.zeros(len(left), bool)
        for _ in range(gaze.fits):
            agreeing |= box_ops.iou(votes.objects, box[None])[:, 0] > gaze.agreement
            weights = left * agreeing
            # The level that found most is nearest to the trained scale, and judges sizes best.
            by_level = np.bincount(votes.levels, weights)[votes.levels] ** 3
            box = objects.fitted_box(votes.objects, votes.centers, weights * by_level)
        if weights.sum() < (_WEAKEST_FURTHER_OBJECT if agreed else _WEAKEST_OBJECT):
            break
        agreed.append(box)
        on_it = np.all((votes.centers >= box[:2]) & (votes.centers <= box[2:]), axis=1)
        left = np.where(agreeing | on_it, 0, left)
    return [_stretched(box, votes) for box in agreed] if gaze.fits > 1 else agreed


def _stretched(box: np.ndarray, votes: ObjectVotes) -> np.ndarray:
    """The box, made to hold every fairly sure part whose vote lies on it. A crop must not cut off an end."""
    sure = (votes.weights > _SURE) & (box_ops.iou(votes.objects, box[None])[:, 0] > objects.ON_AN_OBJECT)
    held = np.vstack([box, box_ops.around(votes.centers[sure], _ROOM * box_ops.sizes(box).min())])
    return np.r_[held[:, :2].min(0), held[:, 2:].max(0)]


def snapped(found: Instances, views: Sequence[View]) -> Instances:
    """What was found in the search's crops, each voting for the very crop that it agrees with most."""
    if found.objects is None:
        return found
    crops = np.array([view.crop for view in views])
    return dataclasses.replace(found, objects=crops[box_ops.iou(found.objects, crops).argmax(-1)])


def _distinct(views: list[View]) -> list[View]:
    """Leaves out a crop that larger ones mostly cover, such as half an object, or the gap between two."""
    kept = [*views]
    for view in sorted(views, key=lambda view: box_ops.area(np.array(view.crop))):
        others = np.reshape([other.crop for other in kept if other is not view], (-1, 4))
        if box_ops.intersection(np.array([view.crop]), others).sum() > _COVERED * box_ops.area(np.array(view.crop)):
            kept.remove(view)
    return kept


def _crop(photo: Photo, box: np.ndarray, resolution: int, margin: float = 0) -> View:
    """A view in which the part of `box` that is in the photo has a short side of `resolution`."""
    box = box_ops.clip(box, photo.width, photo.height)
    sizes = np.maximum(box_ops.sizes(box), 1)
    crop = box_ops.clip(box_ops.around(box_ops.centers(box), sizes * (1 + 2 * margin)), photo.width, photo.height)
    x0, y0, x1, y1 = crop.tolist()
    return View.of(photo, (x0, y0, x1, y1), resolution * max(min(x1 - x0, y1 - y0) / sizes.min(), 1))


def _find_in_groups(find: Find, groups: Sequence[Sequence[View]]) -> list[list[Instances]]:
    found = iter(find([view for group in groups for view in group]))
    return [[next(found) for _ in group] for group in groups]


def _average_best_side(found: list[Instances], sides: Sequence[int]) -> float:
    """The paper's rule: each part picks the scale of its highest peak, and their choices are averaged.

    The average is geometric, and weighted by the peaks, since a part that is not in view picks at random.
    """
    best = np.zeros((len(found), max(peaks.parts.max(initial=0) for peaks in found) + 1))
    for level, peaks in enumerate(found):
        np.maximum.at(best[level], peaks.parts, peaks.scores)
    return float(np.exp(np.average(np.log(sides)[best.argmax(axis=0)], weights=best.max(axis=0) + 1e-12)))
