"""Writes a data set as COCO JSON, from which `load` reads the same labels back."""

import json
import os
from pathlib import Path
from typing import Any

from vcjax.data.collector import next_id
from vcjax.data.example import Dataset, Example, Id, Label
from vcjax.data.readers.coco import FORMAT_VERSION
from vcjax.data.shapes import Outline
from vcjax.errors import InputError


def write_coco(dataset: Dataset, path: str | os.PathLike[str]) -> None:
    """Writes the labels to `path`. The photos stay where they are, and the file says where that is."""
    path = Path(path)
    document = coco_document(dataset, categories_of(dataset), path.parent)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        aside = path.with_name(f".{path.name}.{os.getpid()}")
        try:
            aside.write_text(json.dumps(document), encoding="ascii")
            aside.replace(path)
        finally:
            aside.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot write the file: {error.strerror}") from None


def categories_of(dataset: Dataset) -> list[dict[str, Any]]:
    objects = sorted({label.name for example in dataset.examples for label in example.objects})
    twins = {name: {"mirror": twin} for name, twin in dataset.mirror_parts.items()}
    return [{"id": id, "name": name} | twins.get(name, {}) for name, id in dataset.parts.items()] + [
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
    }


def _image(example: Example, dataset: Dataset, folder: Path | None) -> dict[str, Any]:
    photo = example.photo
    image = {"id": example.id, "file_name": photo.name, "width": photo.width, "height": photo.height}
    if photo.path and folder:
        relative = Path(os.path.relpath(photo.path.parent.resolve(), folder.resolve()), photo.path.name).as_posix()
        if relative != photo.name:
            image["path"] = relative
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
