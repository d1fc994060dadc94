"""How near a part is placed: the measures of the And-Or graph paper, and the error of a point."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from vcjax.geometry import boxes


@dataclasses.dataclass(frozen=True)
class Localization:
    """Means over the objects that have the part.

    Attributes:
        pcp: The share whose box has an IoU of 0.5 or more with a true one: the "percentage of correct parts".
        distance: From the box's centre to the nearest true centre, over the object's diagonal.
    """

    pcp: float
    distance: float


def localization(
    found: Sequence[Float[np.ndarray, " 4"] | None],
    truths: Sequence[Float[np.ndarray, "_instances 4"]],
    objects: Float[np.ndarray, "objects 4"],
) -> Localization:
    """Scores the best box on each object. Distances are taken as if the object were warped to a square.

    >>> box, frame = np.array([0.0, 0, 4, 4]), np.array([0.0, 0, 9, 9])
    >>> localization([box, None], [box[None], box[None]], np.stack([frame, frame]))
    Localization(pcp=0.5, distance=0.5)

    Args:
        found: The box (x0, y0, x1, y1) on each object. None is a miss, at distance 1.
        truths: Each object's true boxes. An object with none is left out.
        objects: Each object's own box, to which both are clipped for the IoU.

    Raises:
        ValueError: If no object has the part.
    """
    scored = [_score(*case) for case in zip(found, truths, objects, strict=True) if len(case[1])]
    if not scored:
        raise ValueError("No object has the part, so there is nothing to localise.")
    pcp, distance = np.mean(scored, axis=0).tolist()
    return Localization(pcp, distance)


def _score(found: np.ndarray | None, truths: np.ndarray, frame: np.ndarray) -> tuple[bool, float]:
    if found is None:
        return False, 1.0
    low, high = np.tile(frame[:2], 2), np.tile(frame[2:], 2)
    overlap = boxes.iou(found[None].clip(low, high), truths.clip(low, high)).max()
    offsets = (boxes.centers(truths) - boxes.centers(found)) / boxes.sizes(frame)
    return overlap >= 0.5, np.linalg.norm(offsets, axis=-1).min() / np.sqrt(2)


def point_errors(
    points: Float[np.ndarray, "found 2"], scores: Float[np.ndarray, " found"], truth: Float[np.ndarray, "labels 2"]
) -> Float[np.ndarray, " labels"]:
    """How far each label of one part in one photo is from its detection, or infinity if it has none.

    There are as many guesses as labels: the strongest detections, paired with the labels from the closest pair on.

    >>> point_errors(np.array([[3.0, 4], [0, 0]]), np.array([0.9, 0.1]), np.zeros((1, 2)))
    array([5.])
    """
    guesses = points[np.argsort(-scores, kind="stable")[: len(truth)]]
    distances, errors = np.linalg.norm(guesses[:, None] - truth, axis=-1), np.full(len(truth), np.inf)
    for _ in guesses:
        guess, label = np.unravel_index(distances.argmin(), distances.shape)
        errors[label] = distances[guess, label]
        distances[guess] = distances[:, label] = np.inf
    return errors
