"""COCO JSON: boxes, polygons, run lengths, keypoints and crowds, and the extra fields that `write_coco` adds."""

import collections
import dataclasses
import os
import re
from collections.abc import Callable
from pathlib import Path, PureWindowsPath
from typing import Any

from vcjax.data import files, shapes
from vcjax.data.collector import Collector, blaming, clean_name, next_id, with_progress
from vcjax.data.example import Id, Label
from vcjax.data.photo import Photo
from vcjax.data.shapes import Outline, Size
from vcjax.data.source import Source
from vcjax.errors import InputError

FORMAT_VERSION = 1
_SIGNATURE = re.compile(rb'"(images|annotations|categories)"\s*:\s*\[\s*[{\]]')

Json = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class _Category:
    id: Id
    name: str
    keypoints: tuple[str, ...]
    is_object: bool


def find(source: Source) -> list[Path]:
    return [path for path in source.with_suffix(".json") if _SIGNATURE.search(files.head(path))]


def read(source: Source, found: list[Path], collector: Collector) -> None:
    file = source.one_of(found, "COCO")
    written_as: dict[Path, str] = {}

    def photo_of(image: Json) -> Photo:
        path, written = _locate(image, file, source)
        if (other := written_as.setdefault(files.absolute(path), written)) != written:
            raise ValueError(f"one of the photos {other} and {written} is missing: only {path} was found")
        is_relative = not PureWindowsPath(written).anchor and "://" not in written
        return Photo.from_path(path, written if is_relative else source.name_of(path))

    read_document(files.read_json(file), str(file), photo_of, collector, predictions=source.predictions)
    if source.path.is_dir() and not source.split:
        unlisted = [path for path in source.photos() if files.absolute(path) not in written_as]
        if unlisted:
            collector.skipped.append(f"photos that {file.name} does not list: {len(unlisted)}, such as {unlisted[0]}")


def read_document(
    document: Json, where: str, photo_of: Callable[[Json], Photo], collector: Collector, *, predictions: bool
) -> None:
    """Reads parsed COCO JSON. `photo_of` finds the photo of an entry in its `images`."""
    with blaming(where):
        if (version := document.get("vcjax_format", FORMAT_VERSION)) > FORMAT_VERSION:
            raise ValueError(f"it has format {version}, from a newer vcjax; upgrade to read it")
        images = _by_id(document["images"], "image")
        annotations = _by_image(document.get("annotations") or [], images, where, collector)
        categories = _categories(document)
        collector.parts = _part_ids(document, categories)
        if "vcjax_format" in document:
            collector.mirror_parts = {
                e["name"]: clean_name(e["mirror"]) for e in document["categories"] if "mirror" in e
            }

    for key, image in with_progress(list(images.items())):
        with collector.one_photo(f"{where}: image {key}"):
            photo = photo_of(image)
            size = shapes.stated_size(image.get("width"), image.get("height"))
            parts: list[Label] = []
            objects: list[Label] = []
            predicted = set()
            for place, annotation in enumerate(annotations.get(key, ())):
                if (category := categories.get(_key(annotation["category_id"]))) is None:
                    raise ValueError(f"category {annotation['category_id']!r} is not among the file's categories")
                if shapes.flag(annotation.get("predicted")) and not predictions:
                    predicted.add(category.name)
                    continue
                instance = _instance(annotation, place, category, is_ours="vcjax_format" in document)
                label = _label(annotation, category.name, size or (photo.width, photo.height), instance)
                (objects if category.is_object else parts).append(label)
                if annotation.get("keypoints"):
                    parts += shapes.keypoints(category.keypoints, _triples(annotation), instance)

            # Nobody has looked for parts in a file without annotations, or on objects that have none.
            looked_for = set(collector.parts) if annotations and (parts or not objects) else set()
            if "labelled_parts" in image:
                looked_for = {clean_name(name) for name in image["labelled_parts"]}
            found = {part.name for part in parts}
            looked_for = looked_for - (predicted - found) | (found if predictions else set())
            collector.add(photo, parts, objects, id=_id(image["id"]), size=size, labelled=looked_for)


def _instance(annotation: Json, place: int, category: _Category, *, is_ours: bool) -> int | None:
    if is_ours and "instance" in annotation:
        return int(annotation["instance"])
    return place if category.is_object else None


def _id(value: Any) -> Id:
    """An id as it was written, but for the fraction that a data frame gives to whole numbers."""
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if not isinstance(value, int | str):
        raise ValueError(f"the id {value!r} is neither a whole number nor text")
    return value


def _key(value: Any) -> str:
    return str(_id(value))


def _by_id(entries: list[Json], kind: str) -> dict[str, Json]:
    result: dict[str, Json] = {}
    for entry in entries:
        if result.setdefault(_key(entry["id"]), entry) is not entry:
            raise ValueError(f"duplicate {kind} id {entry['id']!r}")
    return result


def _by_image(entries: list[Json], images: dict[str, Json], where: str, collector: Collector) -> dict[str, list[Json]]:
    _by_id([entry for entry in entries if entry.get("id") is not None], "annotation")
    result = collections.defaultdict(list)
    for entry in entries:
        result[_key(entry["image_id"])].append(entry)
    for key in sorted(result.keys() - images.keys()):
        with collector.one_photo(where):
            raise ValueError(f"an annotation is for image {key}, which is not among the file's images")
    return result


def _categories(document: Json) -> dict[str, _Category]:
    counts = {
        _key(e["category_id"]): len(e["keypoints"]) // 3
        for e in document.get("annotations") or ()
        if e.get("keypoints")
    }
    result = {}
    for key, entry in _by_id(document.get("categories") or [], "category").items():
        keypoints = (
            tuple(map(clean_name, entry.get("keypoints") or shapes.keypoint_names(counts[key])))
            if key in counts
            else ()
        )
        is_object = bool(keypoints) or entry.get("role") == "object"
        result[key] = _Category(_id(entry["id"]), clean_name(entry["name"]), keypoints, is_object)
    return result


def _part_ids(document: Json, categories: dict[str, _Category]) -> dict[str, Id]:
    """Leaves out the unused categories that tools add: a background, or a parent of the real ones."""
    used = {_key(entry["category_id"]) for entry in document.get("annotations") or ()}
    parents = {e.get("supercategory") for e in document.get("categories") or () if e.get("supercategory") != e["name"]}
    ids: dict[str, Id] = {}
    for key, category in categories.items():
        is_dummy = category.name in parents or category.name.strip("_").lower() == "background"
        if not category.is_object and (key in used or not (is_dummy or category.name in ids)):
            ids[category.name] = category.id
    keypoints = dict.fromkeys(
        name for category in categories.values() for name in category.keypoints if name not in ids
    )
    return ids | {name: id for id, name in enumerate(keypoints, next_id(each.id for each in categories.values()))}


def _locate(image: Json, file: Path, source: Source) -> tuple[Path, str]:
    """Finds the photo of an entry in `images`, and says what the entry calls it."""
    written = [image[field] for field in ("file_name", "path", "coco_url") if image.get(field)] or [image["file_name"]]
    exact = file.parent / (image.get("path") or "")
    found = (source.finder.find(name, file) for name in written)
    path = exact if os.path.isfile(exact) else next(filter(None, found), None)  # noqa: PTH113
    if path is None:
        raise InputError(f"{file}: the photo {written[0]} is missing: it is not in or beside {file.parent}")
    return path, written[0].replace("\\", "/")


def _label(annotation: Json, name: str, size: Size, instance: int | None) -> Label:
    what = f"annotation {annotation.get('id', '')}".strip()
    mask = _outline(annotation.get("segmentation"), size, what)
    if annotation.get("bbox"):
        box = shapes.box_from_xywh(*shapes.numbers(annotation["bbox"], f"the bbox of {what}", 4))
    elif mask and isinstance(mask.segmentation, list):
        box = shapes.box_around([value for polygon in mask.segmentation for value in polygon])
    elif mask:
        box = shapes.region(name, mask()).box
    elif points := [value for x, y, seen in _triples(annotation) if seen for value in (x, y)]:
        box = shapes.box_around(points)
    else:
        raise ValueError(f"{what} has no bbox, segmentation or keypoints")
    viewpoint, predicted = annotation.get("viewpoint"), shapes.flag(annotation.get("predicted"))
    return Label(
        name,
        box,
        ignore=shapes.flag(annotation.get("iscrowd")) or shapes.flag(annotation.get("ignore")),
        hidden=_number(annotation, "occluded_fraction"),
        mask=mask,
        point=annotation.get("point") is True,
        instance=instance,
        viewpoint=(float(viewpoint["azimuth"]), float(viewpoint["elevation"])) if isinstance(viewpoint, dict) else None,
        predicted=predicted,
        score=_number(annotation, "score") if predicted else None,
    )


def _number(annotation: Json, field: str) -> float | None:
    return None if annotation.get(field) is None else shapes.numbers([annotation[field]], field)[0]


def _outline(segmentation: Any, size: Size, what: str) -> Outline | None:
    if not segmentation:
        return None
    if isinstance(segmentation, dict):
        return Outline.of_runs(segmentation, size, what)
    polygons = segmentation if isinstance(segmentation[0], list) else [segmentation]
    # pycocotools would take a polygon of two points for a box.
    polygons = [shapes.numbers(polygon, f"a polygon of {what}") for polygon in polygons if len(polygon) >= 6]
    return Outline.of_polygons(polygons, size, what) if polygons else None


def _triples(annotation: Json) -> list[list[float]]:
    values = shapes.numbers(annotation.get("keypoints") or (), "a list of keypoints")
    return [values[start : start + 3] for start in range(0, len(values), 3)]
