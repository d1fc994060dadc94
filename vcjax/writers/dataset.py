"""The confident detections as a COCO data set, for a person to correct in a labelling tool."""

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path

from vcjax.data import Example, Label, polygons, shapes
from vcjax.data.export import encode_coco
from vcjax.detection.detections import Detection
from vcjax.errors import InputError
from vcjax.store.guard import Outputs
from vcjax.writers import grouping
from vcjax.writers.base import Found, Job, Write


def claims(path: Path, job: Job) -> list[Path]:
    if job.video or not all(example.photo.path for example in job.dataset.examples):
        raise InputError(f"{path}: the format dataset needs photos that are files, which {job.dataset.source} lacks.")
    return [path]


@contextlib.contextmanager
def writing(path: Path, job: Job, outputs: Outputs) -> Iterator[Write]:
    examples: list[Example] = []
    yield lambda found: examples.append(_example(found, job))
    dataset = dataclasses.replace(job.dataset, examples=tuple(examples), parts=job.ids)
    with outputs.replacing(path) as file:
        file.write(encode_coco(dataset, path.parent))


def _example(found: Found, job: Job) -> Example:
    """Nobody has looked at it, so nothing in it counts as labelled. A kind of object is kept if the labels had it."""
    photo, objects = found.example.photo, list[Label]()
    parts = [_label(detection, found) for detection in found.confident if not job.parts[detection.part].object]
    for group in grouping.by_object([d for d in found.confident if job.parts[d.part].object], job.parts):
        place, (x0, y0, x1, y1) = len(objects), group.extent
        box = max(x0, 0), max(y0, 0), min(x1, photo.width), min(y1, photo.height)
        if min(box[2] - box[0], box[3] - box[1]) < 1:  # One point alone, or several in a line.
            box = box[0] - 1, box[1] - 1, box[2] + 1, box[3] + 1
        objects.append(Label(group.kind, box, instance=place, predicted=True, score=group.members[0].score))
        parts += [dataclasses.replace(_label(d, found), instance=place) for d in group.members if not d.point]
        points = (d for d in group.members if d.point and (d is group.points[d.part] or not job.parts[d.part].single))
        parts += [_keypoint(detection, objects[place]) for detection in points]
    return Example(found.example.id, photo, tuple(parts), tuple(objects))


def _label(detection: Detection, found: Found) -> Label:
    (x0, y0, x1, y1), size = detection.box, (found.example.photo.width, found.example.photo.height)
    box = detection.box if detection.point else (max(x0, 0), max(y0, 0), min(x1, size[0]), min(y1, size[1]))
    # Label Studio's importer takes no run lengths.
    outlines = polygons.of_mask(shapes.Outline(runs, size)()) if (runs := detection.segmentation) else []
    mask = shapes.Outline(outlines, size) if outlines else None
    return Label(detection.part, box, mask=mask, point=bool(detection.point), predicted=True, score=detection.score)


def _keypoint(detection: Detection, owner: Label) -> Label:
    box = shapes.keypoint_box(shapes.box_around(detection.point or ()), owner.box)
    hidden = 1.0 if detection.visibility == "inferred" else None
    return Label(detection.part, box, hidden=hidden, point=True, instance=owner.instance, predicted=True)
