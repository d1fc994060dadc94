"""COCO keypoint results: an entry for each object, with all of its points."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from vcjax.data.collector import next_id
from vcjax.data.example import Skeleton
from vcjax.errors import InputError
from vcjax.store.guard import Outputs
from vcjax.writers import grouping, results
from vcjax.writers.base import Found, Job, Result, Write, json_list


def claims(path: Path, job: Job) -> list[Path]:
    if not any(part.form == "point" for part in job.parts.values()):
        raise InputError(f"{path}: the format keypoints needs a model that learned from points, and this one did not.")
    return [path]


def writing(path: Path, job: Job, outputs: Outputs) -> contextlib.AbstractContextManager[Write]:
    skeletons = _skeletons(job)
    return json_list(path, outputs, lambda found: _entries(found, job, skeletons))


def _skeletons(job: Job) -> dict[str, Skeleton]:
    """For each kind of object, DATA's category and its order of points, which scoring needs; or else the model's."""
    kinds: dict[str, list[str]] = {}
    for part in job.parts.values():
        for kind in part.kinds if part.form == "point" else ():
            kinds.setdefault(kind, []).append(part.name)
    theirs, skeletons = job.dataset.skeletons, dict[str, Skeleton]()
    for kind, names in kinds.items():
        alike = (skeleton for skeleton in theirs.values() if set(names) & set(skeleton.keypoints))
        unused = next_id(skeleton.id for skeleton in (*theirs.values(), *skeletons.values()))
        skeletons[kind] = theirs.get(kind) or next(alike, Skeleton(unused, tuple(names)))
    return skeletons


def _entries(found: Found, job: Job, skeletons: Mapping[str, Skeleton]) -> Iterator[Result]:
    for group in grouping.by_object([detection for detection in found.detections if detection.point], job.parts):
        skeleton = skeletons.get(group.kind) or skeletons[job.parts[group.members[0].part].object]
        yield {
            "image_id": found.example.id,
            "category_id": skeleton.id,
            "keypoint_names": skeleton.keypoints,
            **group.pose(skeleton.keypoints),
            "object": group.kind or None,
            "object_id": next((member.object_id for member in group.members if member.object_box), None),
        } | results.origin(found.example)
