"""Finding the objects in whole photos, whatever their size."""

from collections.abc import Callable, Sequence

import numpy as np

from vcjax.data import Photo
from vcjax.geometry import boxes as box_ops
from vcjax.pipeline.finding import Peaks
from vcjax.pipeline.views import View

# Gives the peaks of each view, with probabilities for scores.
Find = Callable[[Sequence[View]], list[Peaks]]

_MOST_OBJECTS = 8
_SAME_OBJECT = 0.4
_WEAKEST_PEAK = 0.05
_WEAKEST_OBJECT = 0.5  # In expected parts.


def search(
    find: Find, photos: Sequence[Photo], sides: Sequence[int], resolution: int, cropped: bool
) -> list[list[View]]:
    """The views in which to detect each photo's parts."""
    pyramids = [[View.of(photo, None, side) for side in sides] for photo in photos]
    if not cropped:
        return pyramids
    found = iter(find([view for pyramid in pyramids for view in pyramid]))
    return [_choose(pyramid, [next(found) for _ in pyramid], sides, resolution) for pyramid in pyramids]


def _choose(pyramid: list[View], found: list[Peaks], sides: Sequence[int], resolution: int) -> list[View]:
    photo = pyramid[0].photo
    objects = np.concatenate([view.to_photo(peaks.objects) for view, peaks in zip(pyramid, found, strict=True)])
    if np.isnan(objects).any():
        return [View.of(photo, None, _average_best_side(found, sides))]
    scores = np.concatenate([peaks.scores for peaks in found])
    return [View.of(photo, tuple(box.tolist()), resolution) for box in _agreed_objects(objects, scores)]


def _average_best_side(found: list[Peaks], sides: Sequence[int]) -> float:
    """The paper's rule: each part picks the scale of its highest peak, and their choices are averaged.

    The average is geometric, and weighted by the peaks, since a part that is not in view picks at random.
    """
    best = np.zeros((len(found), max(peaks.parts.max(initial=0) for peaks in found) + 1))
    for level, peaks in enumerate(found):
        np.maximum.at(best[level], peaks.parts, peaks.scores)
    return float(np.exp(np.average(np.log(sides)[best.argmax(axis=0)], weights=best.max(axis=0) + 1e-12)))


def _agreed_objects(objects: np.ndarray, scores: np.ndarray) -> list[np.ndarray]:
    """Each peak votes for its object's box. Takes the boxes with the most agreement; always at least one."""
    strong = np.argsort(-scores)[: max(np.sum(scores > _WEAKEST_PEAK), 1)]
    objects, scores = objects[strong], scores[strong]
    overlaps = box_ops.iou(objects, objects)
    agreed: list[np.ndarray] = []
    while scores.any() and len(agreed) < _MOST_OBJECTS:
        weights = scores * (overlaps[np.argmax(scores * (overlaps @ scores))] > _SAME_OBJECT)
        if not weights.any() or (agreed and weights.sum() < _WEAKEST_OBJECT):
            break
        agreed.append(np.average(objects, axis=0, weights=weights))
        inside = box_ops.intersection(objects, agreed[-1][None])[:, 0] > 0.7 * box_ops.area(objects)
        scores = np.where((weights > 0) | inside, 0, scores)
    return agreed
