"""Scoring detections against labels, by part. It knows nothing of where they came from."""

import dataclasses
from collections.abc import Collection, Sequence

import numpy as np

from vcjax import metrics
from vcjax.data import Example
from vcjax.data.example import Box
from vcjax.detection.detections import Detection
from vcjax.geometry import boxes as box_ops


@dataclasses.dataclass(frozen=True)
class Ranking:
    """One part's detections in all photos: their scores, which are hits, and how many labels there are to find."""

    scores: np.ndarray
    hits: np.ndarray
    total: int

    def __add__(self, other: "Ranking") -> "Ranking":
        return Ranking(np.r_[self.scores, other.scores], np.r_[self.hits, other.hits], self.total + other.total)

    @property
    def average_precision(self) -> float:
        """In percent."""
        return 100 * metrics.average_precision(self.scores, self.hits, self.total)


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """VOC average precision at an IoU of 0.5, in percent.

    Attributes:
        average_precision: By part. A part with no labels is left out.
        photos: How many labelled photos were scored.
    """

    average_precision: dict[str, float]
    photos: int

    @property
    def mean_average_precision(self) -> float:
        return float(np.mean([*self.average_precision.values()])) if self.average_precision else float("nan")


def rank(
    examples: Sequence[Example], detections: Sequence[Sequence[Detection]], parts: Collection[str]
) -> dict[str, Ranking]:
    """Matches detections to labels, in the photos where somebody looked for the part. Boxes are cut to the photo."""
    rankings = {}
    for part in parts:
        scores, hits, total = [np.zeros(0)], [np.zeros(0, bool)], 0
        for example, found in zip(examples, detections, strict=True):
            if part not in example.labelled:
                continue
            found = [detection for detection in found if detection.part == part]
            labels = [label for label in example.parts if label.name == part]
            truth = _cut(example, [label.box for label in labels if not label.ignore])
            ignored = _cut(example, [label.box for label in labels if label.ignore])
            score = np.array([detection.score for detection in found])
            hit, counted = metrics.match(_cut(example, [d.box for d in found]), score, truth, ignored=ignored)
            scores.append(score[counted])
            hits.append(hit[counted])
            total += len(truth)
        rankings[part] = Ranking(np.concatenate(scores), np.concatenate(hits), total)
    return rankings


def summarise(examples: Sequence[Example], rankings: dict[str, Ranking]) -> Evaluation:
    scored = {part: ranking.average_precision for part, ranking in rankings.items() if ranking.total}
    return Evaluation(scored, sum(bool(example.labelled) for example in examples))


def _cut(example: Example, boxes: list[Box]) -> np.ndarray:
    return box_ops.clip(np.array(boxes, float).reshape(-1, 4), example.photo.width, example.photo.height)
