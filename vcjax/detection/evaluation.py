"""Scoring detections against labels, by part. It knows nothing of where they came from."""

import dataclasses
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from vcjax import metrics
from vcjax.data import Example, Label, shapes
from vcjax.data.example import Box
from vcjax.detection.detections import Detection
from vcjax.geometry import boxes as box_ops
from vcjax.metrics.localization import point_errors
from vcjax.metrics.masks import overlap, share_within
from vcjax.metrics.precision import match_points

_REACH_IN_PHOTO = 0.0125  # Of its longer side: 8 pixels in 640.
_REACH_ON_OBJECT = 0.05  # Of its shorter side. People agree no better on the belly of a bird that fills the photo.

Found = Sequence[Sequence[Detection]]  # For each photo.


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
    """A model's scores, in percent. Masks and points are scored if both the model and the labels have some.

    Attributes:
        average_precision: VOC's, by part, at an IoU of 0.5 or for a point near its label. Only for parts with labels.
        photos: How many labelled photos were scored.
        mask_iou: By part, for the masks that reach the model's threshold, with pixels summed over the photos.
        pck: By part, the share of labelled points that are placed within 1.25% of the photo's longer side.
        mean_pck: That share of all labelled points.
        coco: From `evaluate`, pycocotools' AP over IoUs of 0.5 to 0.95, of `boxes`, `masks` and `keypoints`.
        interval: From `train`, the range in which mAP falls 19 times in 20 when its photos are drawn again.
        notes: From `train`, sentences on what the scores rest on, and on how they compare with the previous model's.
    """

    average_precision: dict[str, float]
    photos: int
    mask_iou: dict[str, float] = dataclasses.field(default_factory=dict)
    pck: dict[str, float] = dataclasses.field(default_factory=dict)
    mean_pck: float | None = None
    coco: dict[str, float] = dataclasses.field(default_factory=dict, repr=False, kw_only=True)
    interval: tuple[float, float] | None = dataclasses.field(default=None, repr=False, kw_only=True)
    notes: tuple[str, ...] = dataclasses.field(default=(), repr=False, kw_only=True)

    @property
    def mean_average_precision(self) -> float:
        return float(np.mean([*self.average_precision.values()])) if self.average_precision else float("nan")

    @property
    def mean_mask_iou(self) -> float | None:
        return float(np.mean([*self.mask_iou.values()])) if self.mask_iou else None


def means(scores: Evaluation) -> dict[str, float]:
    """The scores that there are over all parts, by their usual names. mAP is last."""
    every = {"mIoU": scores.mean_mask_iou, "PCK": scores.mean_pck, "mAP": scores.mean_average_precision}
    return {name: value for name, value in every.items() if value is not None and not np.isnan(value)}


def columns(scores: Evaluation) -> dict[str, dict[str, float]]:
    """The scores that there are by part, by their usual names."""
    every = {"AP": scores.average_precision, "IoU": scores.mask_iou, "PCK": scores.pck}
    return {name: column for name, column in every.items() if column}


def to_metrics(scores: Evaluation) -> dict[str, Any]:
    """What `metrics.json` holds, which `from_metrics` reverses."""
    more = {name: own for name in ("mask_iou", "pck", "coco", "interval", "notes") if (own := getattr(scores, name))}
    return {"average_precision": scores.average_precision, "photos": scores.photos} | more | means(scores)


def from_metrics(stored: Mapping[str, Any]) -> Evaluation:
    by_part = stored.get("mask_iou", {}), stored.get("pck", {})
    said: dict[str, Any] = {name: tuple(stored[name]) for name in ("interval", "notes") if name in stored}
    said["coco"] = stored.get("coco", {})
    return Evaluation(stored["average_precision"], stored["photos"], *by_part, stored.get("PCK"), **said)


def rank(
    examples: Sequence[Example], detections: Found, parts: Collection[str], *, pieces: bool = False
) -> dict[str, Ranking]:
    """Matches detections to labels, in the photos where somebody looked for the part.

    With `pieces`, a mask is also a hit if most of it lies on the part, as people differ on where one instance ends.
    """
    rankings = {}
    for part in parts:
        scores, hits, total = [np.zeros(0)], [np.zeros(0, bool)], 0
        for example, found, truth, ignored in _cases(examples, detections, part):
            hit, counted = match(example, found, truth, ignored)
            if pieces and truth:
                hit = hit | _lie_on(found, [runs_of(example, label) for label in truth])
            scores.append(_scores(found)[counted])
            hits.append(hit[counted])
            total += len(truth)
        rankings[part] = Ranking(np.concatenate(scores), np.concatenate(hits), total)
    return rankings


def match(
    example: Example, found: Sequence[Detection], truth: Sequence[Label], ignored: Sequence[Label] = ()
) -> tuple[np.ndarray, np.ndarray]:
    """Which detections of one part are hits, and which count. Boxes are cut to the photo; points go by distance."""
    regions = _cut(example, [label.box for label in ignored])
    if all(detection.point for detection in found) and all(label.point for label in truth):
        reach = np.array([_reach_of_a_hit(example, label) for label in truth])
        return match_points(_places(found), _scores(found), _centres(truth), reach, regions)
    boxes, true = _cut(example, [detection.box for detection in found]), _cut(example, [label.box for label in truth])
    return metrics.match(boxes, _scores(found), true, ignored=regions)


def summarise(
    examples: Sequence[Example], detections: Found, rankings: dict[str, Ranking], threshold: float
) -> Evaluation:
    """All the scores of the parts in `rankings`. `detections` include the weak ones."""
    average_precision = {part: ranking.average_precision for part, ranking in rankings.items() if ranking.total}
    given = [detection for found in detections for detection in found]
    ious, placed = {}, {}
    if any(d._mask for d in given) and any(label.mask for example in examples for label in example.parts):
        ious = {part: _mask_iou([*_cases(examples, detections, part)], threshold) for part in rankings}
    if any(d.point for d in given):
        placed = {part: [*_placed(_cases(examples, detections, part))] for part in rankings}
    every = [hit for own in placed.values() for hit in own]
    return Evaluation(
        average_precision,
        photos=sum(bool(example.labelled) for example in examples),
        mask_iou={part: iou for part, iou in ious.items() if iou is not None},
        pck={part: 100 * float(np.mean(own)) for part, own in placed.items() if own},
        mean_pck=100 * float(np.mean(every)) if every else None,
    )


# One part in one photo: its detections, its labels, and its regions that count for nothing.
_Case = tuple[Example, list[Detection], list[Label], list[Label]]


def _cases(examples: Sequence[Example], detections: Found, part: str) -> Iterator[_Case]:
    for example, found in zip(examples, detections, strict=True):
        if part in example.labelled:
            labels = [label for label in example.parts if label.name == part]
            truth, ignored = ([label for label in labels if label.ignore == ignore] for ignore in (False, True))
            yield example, [detection for detection in found if detection.part == part], truth, ignored


def _mask_iou(cases: Sequence[_Case], threshold: float) -> float | None:
    """A photo in which one of the part's labels has no mask is left out, as its pixels are unknown."""
    labels = [label for _, _, truth, _ in cases for label in truth]
    if labels and not any(label.mask for label in labels):
        return None
    shared = either = 0
    for example, found, truth, ignored in cases:
        if all(label.mask for label in truth):
            masks = [mask for d in found if d.score >= threshold and (mask := d.segmentation)]
            more = overlap(masks, *([runs_of(example, label) for label in own] for own in (truth, ignored)))
            shared, either = shared + more[0], either + more[1]
    return 100 * shared / either if either else None


def _lie_on(found: Sequence[Detection], truth: Sequence[Any]) -> np.ndarray:
    masks = (detection.segmentation for detection in found)
    return np.array([bool(mask) and share_within(mask, truth) > 0.5 for mask in masks], bool)


def runs_of(example: Example, label: Label) -> Any:
    """COCO's run lengths of a label's mask, or else of its box."""
    if label.mask:
        return (label.mask if isinstance(label.mask, shapes.Outline) else shapes.Outline.of(label.mask())).packed()
    x0, y0, x1, y1 = label.box
    return shapes.Outline([[x0, y0, x1, y0, x1, y1, x0, y1]], (example.photo.width, example.photo.height)).packed()


def _placed(cases: Iterator[_Case]) -> Iterator[bool]:
    """For each labelled point, whether it was placed within reach, however weakly."""
    for example, found, truth, _ in cases:
        errors = point_errors(_places(found), _scores(found), _centres(truth)) if any(t.point for t in truth) else ()
        yield from (error <= _reach(example) for error, label in zip(errors, truth, strict=False) if label.point)


def _reach(example: Example) -> float:
    return _REACH_IN_PHOTO * max(example.photo.width, example.photo.height)


def _reach_of_a_hit(example: Example, label: Label) -> float:
    side = 0 if label.instance is None else box_ops.sizes(np.array(example.objects[label.instance].box)).min()
    return max(_reach(example), _REACH_ON_OBJECT * side)


def _scores(found: Sequence[Detection]) -> np.ndarray:
    return np.array([detection.score for detection in found])


def _places(found: Sequence[Detection]) -> np.ndarray:
    return np.reshape([detection.point or shapes.centre(detection.box) for detection in found], (-1, 2))


def _centres(labels: Sequence[Label]) -> np.ndarray:
    return np.reshape([shapes.centre(label.box) for label in labels], (-1, 2))


def _cut(example: Example, boxes: list[Box]) -> np.ndarray:
    return box_ops.clip(np.array(boxes, float).reshape(-1, 4), example.photo.width, example.photo.height)
