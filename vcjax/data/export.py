"""Writes a data set as COCO JSON, from which `load` reads the same labels back."""

import dataclasses
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from vcjax.data import naming, shapes
from vcjax.data.collector import next_id
from vcjax.data.example import Dataset, Example, Id, Label
from vcjax.data.files import is_photo, relative, walk
from vcjax.data.readers.coco import FORMAT_VERSION
from vcjax.data.shapes import Outline
from vcjax.store.files import replacing


def write_coco(dataset: Dataset, path: str | os.PathLike[str]) -> None:
    """Writes the labels to `path`. The photos stay where they are, and the file says where that is."""
    with replacing(Path(path)) as file:
        file.write(json.dumps(with_keypoints(dataset, Path(path).parent)).encode())


def encode_coco(dataset: Dataset, folder: Path) -> bytes:
    """The same for labelling tools, in a file that is to lie in `folder`.

    CVAT's importer takes the category 0 for no label, and refuses text for an id, or a file that lacks an empty field.
    """
    if not all(isinstance(id, int) and id > 0 for id in dataset.parts.values()):
        dataset = dataclasses.replace(dataset, parts={name: id for id, name in enumerate(dataset.parts, 1)})
    document = with_keypoints(dataset, folder)
    annotations = [entry | {"segmentation": entry.get("segmentation", [])} for entry in document["annotations"]]
    return json.dumps(document | {"annotations": annotations, "licenses": []}).encode()


def files_at(source: str | os.PathLike[str]) -> list[Path]:
    """The file that DATA names, or those in its folder."""
    if (path := naming.path_of(source)) is None:
        return []
    return walk(path) if path.is_dir() else [path]


def files_of(dataset: Dataset) -> Iterator[Path]:
    """What a data set was read from and an output could be taken for: its photos, and COCO files."""
    yield from (example.photo.path for example in dataset.examples if example.photo.path)
    if dataset.form == "coco":
        yield from (path for path in files_at(dataset.source) if not is_photo(path))


def categories_of(dataset: Dataset) -> list[dict[str, Any]]:
    objects = sorted({label.name for example in dataset.examples for label in example.objects})
    return [{"id": id, "name": name} for name, id in dataset.parts.items()] + [
        {"id": id, "name": name, "role": "object"} for id, name in enumerate(objects, next_id(dataset.parts.values()))
    ]


def coco_document(dataset: Dataset, categories: list[dict[str, Any]], folder: Path | None) -> dict[str, Any]:
    """The content of a COCO file that is to lie in `folder`, or to be stored together with its photos."""
    ids = {(category.get("role"), category["name"]): category["id"] for category in categories}
    annotations = [
        _annotation(label, example.id, ids[role, label.name])
        for example in dataset.examples
        for role, labels in (("object", example.objects), (None, example.parts))
        for label in labels
    ]
    return {
        "info": {},
        "vcjax_format": FORMAT_VERSION,
        "images": [_image(example, dataset, folder) for example in dataset.examples],
        # pycocotools takes an annotation with the id 0 for no match.
        "annotations": [{"id": id} | annotation for id, annotation in enumerate(annotations, 1)],
        "categories": categories,
    } | ({"mirror_parts": dict(dataset.mirror_parts)} if dataset.mirror_parts else {})


def with_keypoints(dataset: Dataset, folder: Path) -> dict[str, Any]:
    """A document in which points are the `keypoints` of their objects, as other tools expect, if that loses nothing."""
    kinds = _keypoints_by_kind(dataset)
    folded = {name for names in kinds.values() for name in names}
    categories = [
        category
        | ({"keypoints": kinds[category["name"]], "skeleton": []} if is_object and category["name"] in kinds else {})
        for category in categories_of(dataset)
        if (is_object := "role" in category) or category["name"] not in folded
    ]
    if not folded:
        return coco_document(dataset, categories, folder)
    rest = tuple(
        dataclasses.replace(x, parts=tuple(p for p in x.parts if p.name not in folded)) for x in dataset.examples
    )
    document = coco_document(dataclasses.replace(dataset, examples=rest), categories, folder)
    start = 0  # A photo's annotations follow one another, objects first.
    for example, others in zip(dataset.examples, rest, strict=True):
        points = {(part.instance, part.name): part for part in example.parts}
        for place, label in enumerate(example.objects):
            if rows := [_keypoint(points.get((place, name))) for name in kinds.get(label.name, ())]:
                values, count = [value for row in rows for value in row], sum(row[2] > 0 for row in rows)
                document["annotations"][start + place] |= {"keypoints": values, "num_keypoints": count}
        start += len(example.objects) + len(others.parts)
    return document | {"part_ids": dict(dataset.parts)}


def _keypoints_by_kind(dataset: Dataset) -> dict[str, list[str]]:
    """The parts of each kind of object that are always plain points, with at most one on an object."""
    owners: dict[str, set[str]] = {}
    others = set()
    for example in dataset.examples:
        seen = set()
        for part in example.parts:
            owner = None if part.instance is None else example.objects[part.instance]
            is_plain = part.point and not part.ignore and part.hidden in (None, 0, 1) and part.score is None
            is_plain = is_plain and owner is not None and part.predicted == owner.predicted
            if owner and is_plain and (part.instance, part.name) not in seen and _is_sized_by(part, owner):
                owners.setdefault(owner.name, set()).add(part.name)
            else:
                others.add(part.name)
            seen.add((part.instance, part.name))
    # Where there are only points, a part without any label is one more.
    unseen = set() if others else set(dataset.parts).difference(*owners.values())
    kinds = {kind: [name for name in dataset.parts if name in (own | unseen) - others] for kind, own in owners.items()}
    return {kind: names for kind, names in kinds.items() if names}


def _is_sized_by(point: Label, owner: Label) -> bool:
    return np.abs(np.subtract(point.box, shapes.keypoint_box(point.box, owner.box))).max() < 1e-4


def _keypoint(point: Label | None) -> list[float]:
    if point is None:
        return [0, 0, 0]
    return [*(round(float(value), 6) for value in shapes.centre(point.box)), 1 if point.hidden else 2]


def _image(example: Example, dataset: Dataset, folder: Path | None) -> dict[str, Any]:
    photo = example.photo
    image = {"id": example.id, "file_name": photo.name, "width": photo.width, "height": photo.height}
    if photo.path and folder:
        way = Path(relative(photo.path.parent.resolve(), folder.resolve()), photo.path.name).as_posix()
        if way != photo.name:
            image["path"] = way
    if example.labelled != set(dataset.parts) or not example.parts:
        return image | {"labelled_parts": sorted(example.labelled)}
    return image


def _annotation(label: Label, image_id: Id, category_id: Id) -> dict[str, Any]:
    x0, y0, x1, y1 = map(float, label.box)
    extras = {
        "segmentation": label.mask and _outline(label.mask).segmentation,
        "occluded_fraction": None if label.hidden is None else float(label.hidden),
        "point": label.point or None,
        "predicted": label.predicted or None,
        "score": None if label.score is None else float(label.score),
        "instance": label.instance,
        "viewpoint": label.viewpoint and dict(zip(("azimuth", "elevation"), label.viewpoint, strict=True)),
    }
    return {
        "image_id": image_id,
        "category_id": category_id,
        "bbox": [round(value, 6) for value in (x0, y0, x1 - x0, y1 - y0)],
        "area": round((x1 - x0) * (y1 - y0), 6),
        "iscrowd": int(label.ignore),
    } | {field: value for field, value in extras.items() if value is not None}


def _outline(mask: Any) -> Outline:
    return mask if isinstance(mask, Outline) else Outline.of(mask())
