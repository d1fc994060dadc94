"""Which detections are right, and how the others are wrong. The kinds follow TIDE (Bolya et al., 2020)."""

import dataclasses
import enum
import math
from collections.abc import Iterable, Sequence

import numpy as np

from vcjax.data import Example, shapes
from vcjax.detection import evaluation
from vcjax.detection.detections import Detection
from vcjax.geometry import boxes as box_ops

_SAME_PLACE, _NEAR = 0.5, 0.1  # As IoUs.


class Kind(enum.StrEnum):
    RIGHT = "right"
    MISPLACED = "misplaced"
    CONFUSED = "confused"
    UNLABELLED = "unlabelled"
    DUPLICATE = "duplicate"
    UNSCORED = "unscored"

    @property
    def is_error(self) -> bool:
        return self not in (Kind.RIGHT, Kind.UNSCORED)


@dataclasses.dataclass(frozen=True, slots=True)
class Verdict:
    """On one detection. Weaker ones have no say in it, so it holds at every threshold.

    Attributes:
        detection: What was judged.
        kind: The outcome.
        label: The place in `Example.parts` of the label that it found, repeats, is near or mistakes, if any.
        overlap: Its IoU with that label, unless they are points.
    """

    detection: Detection
    kind: Kind
    label: int | None = None
    overlap: float = 0.0


@dataclasses.dataclass(frozen=True)
class Judged:
    """A photo, and the verdicts on its detections, strongest first."""

    example: Example
    verdicts: tuple[Verdict, ...]

    def confident(self, threshold: float) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if verdict.detection.score >= threshold]

    def missed(self, threshold: float) -> set[int]:
        found = {verdict.label for verdict in self.confident(threshold) if verdict.kind is Kind.RIGHT}
        return set(np.flatnonzero(scored_labels(self.example)).tolist()) - found

    def errors(self, threshold: float) -> int:
        return len(self.missed(threshold)) + sum(verdict.kind.is_error for verdict in self.confident(threshold))


def scored_labels(example: Example) -> np.ndarray:
    return np.array([not label.ignore and label.name in example.labelled for label in example.parts], bool)


def judge(example: Example, detections: Sequence[Detection]) -> Judged:
    """The right ones are those that AP counts as hits, and the unscored ones are those that it leaves out."""
    found = sorted(detections, key=lambda detection: -detection.score)
    size = example.photo.width, example.photo.height
    boxes, truth = (box_ops.clip(np.reshape([x.box for x in xs], (-1, 4)), *size) for xs in (found, example.parts))
    parts, names = np.array([d.part for d in found], object), np.array([x.name for x in example.parts], object)
    scored, same = scored_labels(example), parts[:, None] == names

    hits, counted = np.zeros((2, len(found)), bool)
    for part in example.labelled.intersection(parts):
        labels = ([x for x in example.parts if x.name == part and x.ignore == ignore] for ignore in (False, True))
        own = [detection for detection in found if detection.part == part]
        hits[parts == part], counted[parts == part] = evaluation.match(example, own, *labels)

    verdicts = []
    for detection, hit, counts, overlaps, alike in zip(
        found, hits, counted, box_ops.iou(boxes, truth), same, strict=True
    ):
        own_labels, others = np.flatnonzero(scored & alike), np.flatnonzero(scored & ~alike)
        if not counts:
            verdicts.append(Verdict(detection, Kind.UNSCORED))
        elif detection.point and all(example.parts[label].point for label in own_labels):
            verdicts.append(_on_point(example, detection, hit, own_labels, others))
        else:
            verdicts.append(_on_box(detection, hit, overlaps, own_labels, others))
    return Judged(example, tuple(verdicts))


def _on_box(detection: Detection, hit: bool, overlaps: np.ndarray, own: np.ndarray, others: np.ndarray) -> Verdict:
    """`own` and `others` are the places of its part's labels, and of the rest."""
    for kind, labels, least in (
        (Kind.RIGHT if hit else Kind.DUPLICATE, own, _SAME_PLACE),
        (Kind.MISPLACED, own, _NEAR),
        (Kind.CONFUSED, others, _SAME_PLACE),
    ):
        if (overlap := overlaps[labels].max(initial=0)) >= least:
            return Verdict(detection, kind, int(labels[overlaps[labels].argmax()]), float(overlap))
    return Verdict(detection, Kind.UNLABELLED)


def _on_point(example: Example, detection: Detection, hit: bool, own: np.ndarray, others: np.ndarray) -> Verdict:
    """A point on another part's label is confused even if its own is near, as when left and right are swapped."""

    def nearest(labels: Iterable[int]) -> int | None:
        points = {int(i): shapes.centre(example.parts[i].box) for i in labels if example.parts[i].point}
        return min(points, key=lambda label: math.dist(points[label], detection.point or ()), default=None)

    label = nearest(own)
    for kind, candidate in ((Kind.RIGHT if hit else Kind.DUPLICATE, label), (Kind.CONFUSED, nearest(others))):
        if candidate is not None and (hit or evaluation.match(example, [detection], [example.parts[candidate]])[0][0]):
            return Verdict(detection, kind, candidate)
    if label is not None and box_ops.iou(np.array([detection.box]), np.array([example.parts[label].box])).any():
        return Verdict(detection, Kind.MISPLACED, label)
    return Verdict(detection, Kind.UNLABELLED)


def worst_first(photos: Sequence[Judged], threshold: float) -> list[int]:
    return sorted(range(len(photos)), key=lambda index: -photos[index].errors(threshold))
