"""pycocotools' own figures, by which users compare vcjax with other tools."""

import collections
import contextlib
import io
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from vcjax.data import Example, Label, shapes
from vcjax.detection import evaluation
from vcjax.detection.detections import Detection, xywh
from vcjax.detection.parts import Part
from vcjax.training import layout
from vcjax.writers import grouping

_SIGMA = 0.1  # COCO has constants for the points of people alone. This is what DeepLabCut takes for animals'.

Record = dict[str, Any]


def average_precisions(
    examples: Sequence[Example], found: evaluation.Found, parts: Mapping[str, Part]
) -> dict[str, float]:
    """AP over IoUs of 0.5 to 0.95, in percent, of those of `boxes`, `masks` and `keypoints` that both sides have."""
    scores = {}
    for name, kind, forms in (("boxes", "bbox", ("box", "mask")), ("masks", "segm", ("mask",))):
        names = [part.name for part in parts.values() if part.form in forms]
        truth = [
            {"image_id": at, "category_id": names.index(label.name), "iscrowd": label.ignore} | _shape(example, label)
            for at, example in enumerate(examples)
            for label in example.parts
            if label.name in names and not label.point and (kind == "bbox" or label.mask or label.ignore)
        ]
        guesses = [
            {"image_id": at, "category_id": names.index(own.part), "score": own.score, "bbox": [*xywh(own.box)]}
            | ({"segmentation": own.segmentation} if kind == "segm" else {})
            for at, example in enumerate(examples)
            for own in found[at]
            if own.part in names and own.part in example.labelled
        ]
        scores[name] = _score(kind, examples, truth, guesses)
    names = [part.name for part in parts.values() if part.form == "point"]
    poses = [{"image_id": at} | pose for at, example in enumerate(examples) for pose in _true_poses(example, names)]
    guesses = [{"image_id": at} | pose for at, own in enumerate(found) for pose in _found_poses(own, names, parts)]
    scores["keypoints"] = _score("keypoints", examples, poses, guesses)
    return {name: score for name, score in scores.items() if score is not None}


def _shape(example: Example, label: Label) -> Record:
    return {"bbox": [*xywh(label.box)], "segmentation": evaluation.runs_of(example, label)}


def _true_poses(example: Example, names: Sequence[str]) -> Iterator[Record]:
    """An object's area is that of its box, or else of the box round the photo's labels."""
    owned: dict[int | None, dict[str, tuple[float, float]]] = collections.defaultdict(dict)
    for label in (label for label in example.parts if label.name in names and not label.ignore):
        owned[label.instance][label.name] = shapes.centre(label.box)
    for owner, points in owned.items():
        box = (*layout.hull(example).tolist(),) if owner is None else example.objects[owner].box
        keypoints = [value for name in names for value in ((*points[name], 2) if name in points else (0, 0, 0))]
        yield {"category_id": 0, "bbox": [*xywh(box)], "keypoints": keypoints, "num_keypoints": len(points)}


def _found_poses(found: Sequence[Detection], names: Sequence[str], parts: Mapping[str, Part]) -> Iterator[Record]:
    for group in grouping.by_object([detection for detection in found if detection.point], parts):
        yield {"category_id": 0} | group.pose(names)


def _score(kind: str, examples: Sequence[Example], truth: list[Record], guesses: list[Record]) -> float | None:
    if all(record.get("iscrowd") for record in truth):
        return None
    images = [{"id": at, "width": own.photo.width, "height": own.photo.height} for at, own in enumerate(examples)]
    categories = [{"id": number} for number in {record["category_id"] for record in truth}]

    def indexed(records: list[Record]) -> COCO:
        more = (
            {"id": at, "iscrowd": False, "area": own["bbox"][2] * own["bbox"][3]} for at, own in enumerate(records, 1)
        )
        coco: Any = COCO()
        coco.dataset = {"images": images, "categories": categories, "annotations": [*map(dict.__or__, more, records)]}
        coco.createIndex()
        return coco

    with contextlib.redirect_stdout(io.StringIO()):
        scorer: Any = COCOeval(indexed(truth), indexed(guesses), kind)
        scorer.params.areaRng, scorer.params.maxDets = scorer.params.areaRng[:1], scorer.params.maxDets[-1:]
        scorer.params.kpt_oks_sigmas = np.full(len(truth[0].get("keypoints", ())) // 3, _SIGMA)
        scorer.evaluate()
        scorer.accumulate()
    precision = scorer.eval["precision"]
    return 100 * float(precision[precision >= 0].mean())
