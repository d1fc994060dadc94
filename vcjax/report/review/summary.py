"""What to say about a detector's errors, before anybody looks at a photo."""

import collections
import dataclasses
from collections.abc import Mapping, Sequence

from vcjax.report.review import occlusion
from vcjax.report.review.occlusion import Band
from vcjax.report.review.verdicts import Judged, Kind, Verdict, scored_labels

MISSED = "missed"
_WEAKEST = 3
_WEAK_BELOW = 99.95  # An AP that does not print as 100.0.


@dataclasses.dataclass(frozen=True)
class Recall:
    labels: int
    missed: int

    @property
    def miss_rate(self) -> float:
        return self.missed / self.labels


@dataclasses.dataclass(frozen=True)
class Summary:
    """The errors at one threshold.

    Attributes:
        weakest: The parts with the lowest AP, with that AP.
        errors: How many there are of each kind, the commonest first.
        nearly_found: How many of the missed labels have a wrong detection on them.
        recalls: By occlusion. It is empty if that is known of no label.
        estimated: How many labels do not say how hidden they are.
        cause: The band of hidden parts that has most of the misses, if they are missed twice as often as the clearest.
    """

    weakest: list[tuple[str, float]]
    errors: list[tuple[str, int]]
    nearly_found: int
    recalls: dict[Band, Recall]
    estimated: int
    cause: Band | None


def summarise(photos: Sequence[Judged], precisions: Mapping[str, float], threshold: float) -> Summary:
    verdicts = [verdict for photo in photos for verdict in photo.confident(threshold)]
    errors = collections.Counter(verdict.kind.value for verdict in verdicts if verdict.kind.is_error)
    errors[MISSED] = sum(len(photo.missed(threshold)) for photo in photos)
    recalls, estimated = _by_occlusion(photos, threshold)
    weak = sorted((pair for pair in precisions.items() if pair[1] < _WEAK_BELOW), key=lambda pair: pair[1])
    return Summary(
        weakest=weak[: min(_WEAKEST, len(precisions) // 2)],
        errors=(+errors).most_common(),
        nearly_found=sum(len(p.missed(threshold) & {v.label for v in p.confident(threshold)}) for p in photos),
        recalls={} if recalls.keys() == {Band.UNKNOWN} else recalls,
        estimated=estimated,
        cause=_cause(recalls),
    )


def _by_occlusion(photos: Sequence[Judged], threshold: float) -> tuple[dict[Band, Recall], int]:
    labels, misses, estimated = collections.Counter[Band](), collections.Counter[Band](), 0
    for photo in photos:
        occlusions, missed = occlusion.of_marks(photo)[0], photo.missed(threshold)
        for place in scored_labels(photo.example).nonzero()[0]:
            labels[occlusions[place].band] += 1
            misses[occlusions[place].band] += int(place in missed)
            estimated += photo.example.parts[place].hidden is None
    return {band: Recall(labels[band], misses[band]) for band in Band if labels[band]}, estimated


def _cause(recalls: Mapping[Band, Recall]) -> Band | None:
    if len(recalls) < 2:
        return None
    clearest, worst = next(iter(recalls)), max(recalls, key=lambda band: recalls[band].missed)
    has_most = 2 * recalls[worst].missed > sum(recall.missed for recall in recalls.values())
    stands_out = recalls[worst].miss_rate >= 2 * recalls[clearest].miss_rate
    return worst if worst in (Band.PARTLY, Band.MOSTLY) and has_most and stands_out else None


def featured(photos: Sequence[Judged]) -> list[tuple[int, int]]:
    """The photo and place of some explained detections: the least and most hidden right ones, and the surest error."""
    explained: dict[tuple[int, int], Verdict] = {
        (index, place): verdict
        for index, photo in enumerate(photos)
        for place, verdict in enumerate(photo.verdicts)
        if verdict.detection.explanation and verdict.detection.explanation.support
    }
    right = [key for key, verdict in explained.items() if verdict.kind is Kind.RIGHT]
    right.sort(key=lambda key: (round(explained[key].detection.occlusion or 0, 1), -explained[key].detection.score))
    hidden = [key for key in right if explained[key].detection.visibility != "unfamiliar"]
    hidden.sort(key=lambda key: -round(explained[key].detection.occlusion or 0, 1))
    wrong = [key for key, verdict in explained.items() if verdict.kind.is_error]
    wrong.sort(key=lambda key: -explained[key].detection.score)
    return list(dict.fromkeys(right[:1] + hidden[:1] + wrong[:1]))
