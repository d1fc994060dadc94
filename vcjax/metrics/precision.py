"""PASCAL VOC average precision (section 5.3). It is counted in NumPy, because the lists vary in length."""

import numpy as np
from jaxtyping import Bool, Float

from vcjax.geometry import boxes as box_ops


def match(
    boxes: Float[np.ndarray, "found 4"],
    scores: Float[np.ndarray, " found"],
    truth: Float[np.ndarray, "labels 4"],
    *,
    ignored: Float[np.ndarray, "regions 4"] | None = None,
    overlap: float = 0.5,
) -> tuple[Bool[np.ndarray, " found"], Bool[np.ndarray, " found"]]:
    """Which detections of one part in one photo are hits, and which count at all. Boxes are (x0, y0, x1, y1).

    A detection claims the label that it overlaps most, and only the strongest claim is a hit. A miss that lies mostly
    in an `ignored` region does not count.
    """
    hits = _claims(box_ops.iou(boxes, truth), scores, overlap)
    if ignored is None:
        return hits, np.ones_like(hits)
    excused = np.any(box_ops.intersection(boxes, ignored) > overlap * box_ops.area(boxes)[:, None], axis=1)
    return hits, hits | ~excused


def match_points(
    points: Float[np.ndarray, "found 2"],
    scores: Float[np.ndarray, " found"],
    truth: Float[np.ndarray, "labels 2"],
    reach: Float[np.ndarray, " labels"],
    ignored: Float[np.ndarray, "regions 4"],
) -> tuple[Bool[np.ndarray, " found"], Bool[np.ndarray, " found"]]:
    """`match` for points, each of which claims the nearest label that has it within its `reach`."""
    hits = _claims(1 - np.linalg.norm(points[:, None] - truth, axis=-1) / reach, scores, 0)
    inside = (ignored[:, :2] <= points[:, None]) & (points[:, None] <= ignored[:, 2:])
    return hits, hits | ~inside.all(-1).any(-1)


def _claims(closeness: Float[np.ndarray, "found labels"], scores: np.ndarray, least: float) -> np.ndarray:
    hits = np.zeros(len(scores), bool)
    if closeness.size:
        order = np.argsort(-scores, kind="stable")
        claims = order[closeness.max(axis=1)[order] >= least]
        hits[claims[np.unique(closeness.argmax(axis=1)[claims], return_index=True)[1]]] = True
    return hits


def precision_recall(
    scores: Float[np.ndarray, " found"], hits: Bool[np.ndarray, " found"], total: int
) -> tuple[Float[np.ndarray, " thresholds"], Float[np.ndarray, " thresholds"], Float[np.ndarray, " thresholds"]]:
    """Precision, recall out of `total` labels, and the threshold that gives them, at each distinct score."""
    order = np.argsort(-scores, kind="stable")
    last_of_tie = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    found = np.cumsum(hits[order])[last_of_tie]
    return found / (last_of_tie + 1), found / total, scores[order][last_of_tie]


def average_precision(scores: Float[np.ndarray, " found"], hits: Bool[np.ndarray, " found"], total: int) -> float:
    """The area under the precision envelope, from 0 to 1, or NaN if there is nothing to find.

    >>> average_precision(np.array([3.0, 2, 1, 0]), np.array([True, False, False, True]), total=2)
    0.75
    """
    if total == 0:
        return float("nan")
    precision, recall, _ = precision_recall(scores, hits, total)
    return float(np.diff(recall, prepend=0) @ np.maximum.accumulate(precision[::-1])[::-1])
