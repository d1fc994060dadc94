"""What to say about a detector's errors, before anybody looks at a photo."""

import collections
import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from vcjax.report.review.verdicts import Judged, Kind, Verdict

MISSED = "missed"
_WEAKEST = 3
_WEAK_BELOW = 99.95  # An AP that does not print as 100.0.


@dataclasses.dataclass(frozen=True)
class Summary:
    """The errors at one threshold.

    Attributes:
        weakest: The parts with the lowest AP, with that AP.
        errors: How many there are of each kind, the commonest first.
        nearly_found: How many of the missed labels have a wrong detection on them.
        sure: The median score of the right detections.
        suspects: How many detections reach that score where there is no label.
    """

    weakest: list[tuple[str, float]]
    errors: list[tuple[str, int]]
    nearly_found: int
    sure: float
    suspects: int


def summarise(photos: Sequence[Judged], precisions: Mapping[str, float], threshold: float) -> Summary:
    verdicts = [verdict for photo in photos for verdict in photo.confident(threshold)]
    errors = collections.Counter(verdict.kind.value for verdict in verdicts if verdict.kind.is_error)
    errors[MISSED] = sum(len(photo.missed(threshold)) for photo in photos)
    right = [verdict.detection.score for verdict in verdicts if verdict.kind is Kind.RIGHT]
    sure = max(np.floor(100 * np.median(right or threshold)) / 100, threshold)
    weak = sorted((pair for pair in precisions.items() if pair[1] < _WEAK_BELOW), key=lambda pair: pair[1])
    return Summary(
        weakest=weak[: min(_WEAKEST, len(precisions) // 2)],
        errors=(+errors).most_common(),
        nearly_found=sum(len(p.missed(threshold) & {v.label for v in p.confident(threshold)}) for p in photos),
        sure=sure,
        suspects=sum(verdict.kind is Kind.UNLABELLED and verdict.detection.score >= sure for verdict in verdicts),
    )


def featured(photos: Sequence[Judged]) -> list[tuple[int, int]]:
    """The photo and place of some explained detections: the least and most hidden right ones, and the surest error."""
    explained: dict[tuple[int, int], Verdict] = {
        (index, place): verdict
        for index, photo in enumerate(photos)
        for place, verdict in enumerate(photo.verdicts)
        if verdict.detection.explanation
    }
    right = [key for key, verdict in explained.items() if verdict.kind is Kind.RIGHT]
    right.sort(key=lambda key: (round(explained[key].detection.occlusion or 0, 1), -explained[key].detection.score))
    hidden = sorted(right, key=lambda key: -round(explained[key].detection.occlusion or 0, 1))
    wrong = [key for key, verdict in explained.items() if verdict.kind.is_error]
    wrong.sort(key=lambda key: -explained[key].detection.score)
    return list(dict.fromkeys(right[:1] + hidden[:1] + wrong[:1]))
