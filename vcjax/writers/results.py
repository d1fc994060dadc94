"""Detections as COCO results."""

import contextlib
import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vcjax.data import Dataset, Example
from vcjax.data.example import Id
from vcjax.data.video import VideoFrame
from vcjax.detection.detections import Cue, Detection, xywh
from vcjax.runtime.progress import log
from vcjax.store.guard import Outputs
from vcjax.writers.base import Job, Result, Write, json_list


def claims(path: Path, job: Job) -> list[Path]:
    return [path]


def writing(path: Path, job: Job, outputs: Outputs) -> contextlib.AbstractContextManager[Write]:
    return json_list(path, outputs, lambda found: found.results)


def category_ids(dataset: Dataset, model_parts: Mapping[str, Id]) -> dict[str, Id]:
    """DATA's id for each of the model's parts. One that DATA lacks keeps the model's id, unless that is taken."""
    ids = {part: dataset.parts[part] for part in model_parts if part in dataset.parts}
    taken = {*dataset.parts.values()}
    unused = (number for number in itertools.count(1) if number not in taken | {*model_parts.values()})
    missing = {part: next(unused) if own in taken else own for part, own in model_parts.items() if part not in ids}
    if missing and dataset.parts:
        log.warning("%s has no part named %s, so those get ids of their own.", dataset.source, ", ".join(missing))
    return ids | missing


def to_result(example: Example, detection: Detection, ids: Mapping[str, Id]) -> Result:
    result: Result = {
        "image_id": example.id,
        "category_id": ids[detection.part],
        "bbox": [*xywh(detection.box)],
        "score": detection.score,
        **origin(example),
        "part": detection.part,
    }
    if detection.whole_bbox:
        result["whole_bbox"] = [*detection.whole_bbox]
    if detection.occlusion is not None:
        result |= {"occlusion": detection.occlusion, "visibility": detection.visibility}
    if detection.point:
        result["point"] = [*detection.point]
    if segmentation := detection.segmentation:
        result["segmentation"] = segmentation
    if detection.object_bbox:
        result |= {
            "object_id": detection.object_id,
            "object": detection.object,
            "object_bbox": [*detection.object_bbox],
        }
    if why := detection.explanation:
        result["explanation"] = {
            "support": [*map(_cue, why.support)],
            "switched_off": [*map(_cue, why.switched_off)],
            "occluder": {"bbox": [*xywh(why.region)], "cells": why.occluder.astype(float).round(2).tolist()},
        }
    return result


def origin(example: Example) -> Result:
    when = {"frame": example.index, "time": example.time} if isinstance(example, VideoFrame) else {}
    return {"file_name": example.photo.name, **when}


def _cue(cue: Cue) -> dict[str, Any]:
    return {"concept": cue.concept, "bbox": [*xywh(cue.box)], "weight": round(cue.weight, 4)}
