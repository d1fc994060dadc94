"""How hidden each label and detection is, in the bands that the summary counts and the page filters by."""

import dataclasses
import enum

from vcjax.detection.detections import Detection
from vcjax.report.review.verdicts import Judged, Kind

_MOST_IF_VISIBLE, _LEAST_IF_MOSTLY = 20, 70  # In percent, as the page shows them.


class Band(enum.StrEnum):
    VISIBLE = "visible"
    PARTLY = "partly"
    MOSTLY = "mostly"
    UNFAMILIAR = "unfamiliar"
    UNKNOWN = "unknown"


@dataclasses.dataclass(frozen=True, slots=True)
class Occlusion:
    """Of one mark.

    Attributes:
        band: By the label's own figure if it has one, and else by the model's estimate.
        unfamiliar: Whether that is the visibility of its detection, whatever the label says.
    """

    band: Band
    unfamiliar: bool


def of_marks(judged: Judged) -> tuple[list[Occlusion], list[Occlusion]]:
    """Those of the labels, and of the detections. One that lies on a label of its part is in that label's band."""
    parts = judged.example.parts
    owners = [
        None if verdict.label is None or verdict.kind is Kind.CONFUSED else verdict.label for verdict in judged.verdicts
    ]
    # A label is estimated by the detection that found it, or else by the strongest on it.
    estimates: dict[int | None, Detection] = {}
    for owner, verdict in zip(owners, judged.verdicts, strict=True):
        if verdict.kind is Kind.RIGHT or owner not in estimates:
            estimates[owner] = verdict.detection
    labels = [_occlusion(label.hidden, estimates.get(place)) for place, label in enumerate(parts)]
    found = [_occlusion(None, verdict.detection) for verdict in judged.verdicts]
    return labels, [
        own if owner is None else Occlusion(labels[owner].band, own.unfamiliar)
        for owner, own in zip(owners, found, strict=True)
    ]


def _occlusion(known: float | None, detection: Detection | None) -> Occlusion:
    unfamiliar = detection is not None and detection.visibility == "unfamiliar"
    if known is not None:
        return Occlusion(_band(known), unfamiliar)
    if detection is None or detection.occlusion is None:
        return Occlusion(Band.UNKNOWN, False)
    return Occlusion(Band.UNFAMILIAR if unfamiliar else _band(detection.occlusion), unfamiliar)


def _band(share: float) -> Band:
    percent = round(100 * share)
    return Band.VISIBLE if percent <= _MOST_IF_VISIBLE else Band.PARTLY if percent < _LEAST_IF_MOSTLY else Band.MOSTLY
