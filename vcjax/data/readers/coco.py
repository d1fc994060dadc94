"""COCO JSON: boxes, polygons, run lengths, keypoints and crowds, and the extra fields that `write_coco` adds."""

import collections
import dataclasses
import itertools
import os
import re
from collections.abc import Callable
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from vcjax.data import files, shapes
from vcjax.data.collector import Collector, blaming, clean_name, next_id, read_each, required, with_progress
from vcjax.data.example import Id, Label, Skeleton
from vcjax.data.frames import Frame
from vcjax.data.photo import Photo
from vcjax.data.readers import photos
from vcjax.data.shapes import Outline, Size
from vcjax.data.source import Source
from vcjax.errors import InputError

FORMAT_VERSION = 1
_LIST = re.compile(rb'"(images|annotations|categories|result)"\s*:\s*\[\s*[{\]]')

Json = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class _Category:
    id: Id
    name: str
    keypoints: tuple[str, ...]
    is_object: bool
    # Label Studio keeps points apart from their object, in a made-up category called `default`.
    is_loose: bool = False
    # supervision and V7 Darwin call a mask a crowd if it has a hole, or several pieces.
    has_crowds: bool = True


def find(source: Source) -> list[Path]:
    return [path for path in source.with_suffix(".json") if _is_coco(path)]


def _is_coco(path: Path) -> bool:
    """Label Studio's tasks have `annotations` too, with a `result`, and its notes.json has only `categories`."""
    start = files.head(path)
    lists = set(_LIST.findall(start))
    if not lists or b"[" in start.partition(b"{")[0] or (b"result" in lists and b"images" not in lists):
        return False
    return lists != {b"categories"} or path.stat().st_size > files.HEAD_BYTES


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
    photos.count_unlisted(source, file, written_as, collector)


def read_document(
    document: Json, where: str, photo_of: Callable[[Json], Photo], collector: Collector, *, predictions: bool
) -> None:
    """Reads parsed COCO JSON, and uses up its annotations. `photo_of` finds the photo of an entry in its `images`."""
    with blaming(where):
        if (version := document.get("vcjax_format", FORMAT_VERSION)) > FORMAT_VERSION:
            raise ValueError(f"it has format {version}, from a newer vcjax; upgrade to read it")
        images = _by_id(required(document, "images"), "image")
        annotations = _by_image(document.get("annotations") or [], images, where, collector)
        info = document.get("info")
        by_label_studio = isinstance(info, dict) and info.get("contributor") == "Label Studio"
        categories = _with_owners(_categories(document, by_label_studio), annotations, collector)
        collector.parts = _part_ids(document, categories)
        collector.skeletons = _skeletons(document, categories)
        if is_ours := "vcjax_format" in document:
            collector.parts = dict(document.get("part_ids", collector.parts))
            collector.mirror_parts = dict(document.get("mirror_parts", {}))

    # Each photo's annotations are freed once they are read, so that its labels can take their memory.
    has_labels = bool(document.pop("annotations", None))

    def read_image(image: Json, own: list[Json]) -> None:
        photo = photo_of(image)
        size = stated = shapes.stated_size(image.get("width"), image.get("height")) or (photo.width, photo.height)
        # Label Studio states the size of the stored pixels, though its labels are on the upright ones.
        if by_label_studio and Frame.of(photo, stated).orientation > 4:
            size = stated[::-1]
        objects: list[Label] = []
        predicted, places = set(), itertools.count()

        def read_annotation(annotation: Json) -> list[Label]:
            place = next(places)
            if (category := categories.get(_key(id := required(annotation, "category_id")))) is None:
                raise ValueError(f"its category_id is wrong: category {id!r} is not among the file's categories")
            if shapes.flag(annotation.get("predicted")) and not predictions:
                collector.skip("predicted labels, which only data.predictions takes", category.name)
                predicted.add(category.name)
                return []
            instance = _instance(annotation, place, category, is_ours=is_ours)
            points = _points(annotation, category, instance)
            if category.is_loose:
                return points
            label = _label(annotation, category, stated, instance, collector)
            if size != stated and label.mask:  # It scales polygons, though not boxes, by the size that it states.
                label = Frame(stated, 1, size).move(label)
            objects.extend([label] if category.is_object else [])
            return points if category.is_object else [label]

        parts = read_each("annotation", own, read_annotation)
        # Nobody has looked for parts in a file without annotations, or on objects that have none.
        looked_for = set(collector.parts) if has_labels and (parts or not objects) else set()
        if "labelled_parts" in image:
            looked_for = {clean_name(name, "labelled_parts") for name in required(image, "labelled_parts")}
        found = {part.name for part in parts}
        looked_for = looked_for - (predicted - found) | (found if predictions else set())
        is_stated = bool(image.get("width") and image.get("height"))
        collector.add(photo, parts, objects, id=_id(image["id"]), size=size if is_stated else None, labelled=looked_for)

    for key, image in with_progress(list(images.items())):
        with collector.one_photo(f"{where}: image {key}"):
            read_image(image, annotations.pop(key, []))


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
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _by_id(entries: list[Json], kind: str) -> dict[str, Json]:
    result: dict[str, Json] = {}
    for place, entry in enumerate(entries, 1):
        if entry.get("id") is None:
            raise ValueError(f"{kind} {place} in the list: the field 'id' is missing or null")
        if result.setdefault(_key(entry["id"]), entry) is not entry:
            raise ValueError(f"duplicate {kind} id {entry['id']!r}")
    return result


def _by_image(entries: list[Json], images: dict[str, Json], where: str, collector: Collector) -> dict[str, list[Json]]:
    _by_id([entry for entry in entries if entry.get("id") is not None], "annotation")
    result = collections.defaultdict(list)
    for entry in entries:
        result[_key(entry.get("image_id"))].append(entry)
    for key in sorted(result.keys() - images.keys()):
        with collector.one_photo(where):
            cause = f"its image_id is that of image {key}, which is not among the file's images"
            cause = "the field 'image_id' is missing or null" if key == "None" else cause
            raise ValueError(f"annotation {result[key][0].get('id', 'without an id')}: {cause}")
    return result


def _categories(document: Json, by_label_studio: bool) -> dict[str, _Category]:
    annotations = document.get("annotations") or ()
    counts = {_key(e.get("category_id")): len(e["keypoints"]) // 3 for e in annotations if e.get("keypoints")}
    result, by_darwin = {}, "Exported from Darwin" in str(document.get("info"))
    for key, entry in _by_id(document.get("categories") or [], "category").items():
        id, name = _id(entry["id"]), clean_name(entry.get("name"), "name", f"category {key}")
        if key not in counts:
            has_crowds = not by_darwin and entry.get("supercategory") != "common-objects"
            result[key] = _Category(id, name, (), entry.get("role") == "object", has_crowds=has_crowds)
        elif by_label_studio and counts[key] == 1 and not entry.get("keypoints"):  # as its older versions write
            result[key] = _Category(id, name, (name,), is_object=False, is_loose=True)
        else:
            keypoints = tuple(map(clean_name, entry.get("keypoints") or shapes.keypoint_names(counts[key])))
            is_loose = name == "default" and (by_label_studio or entry.get("supercategory") == "default")
            result[key] = _Category(id, name, keypoints, not is_loose, is_loose)
    return result


def _skeletons(document: Json, categories: dict[str, _Category]) -> dict[str, Skeleton]:
    """They include the categories that name keypoints which no annotation has, as in a test set."""
    listed = {_key(entry["id"]): entry.get("keypoints") or () for entry in document.get("categories") or ()}
    return {
        category.name: Skeleton(category.id, category.keypoints or tuple(map(clean_name, listed[key])))
        for key, category in categories.items()
        if category.keypoints or listed[key]
    }


def _with_owners(
    categories: dict[str, _Category], annotations: dict[str, list[Json]], collector: Collector
) -> dict[str, _Category]:
    """Takes for objects those categories whose boxes, in most of their photos, are the largest to hold loose points."""
    loose = {key for key, category in categories.items() if category.is_loose}
    votes = collections.Counter[str]()
    for own in annotations.values() if loose else ():
        points = [(x, y) for e in own if _key(e.get("category_id")) in loose for x, y, seen in _triples(e) if seen]
        boxes = [(key, e["bbox"]) for e in own if (key := _key(e.get("category_id"))) not in loose and e.get("bbox")]
        boxes.sort(key=lambda entry: -entry[1][2] * entry[1][3])
        holders = {
            next((key for key, (x0, y0, w, h) in boxes if -1 <= x - x0 <= w + 1 and -1 <= y - y0 <= h + 1), None)
            for x, y in points
        }
        votes.update({key: 1 if key in holders and None not in holders else -1 for key, _ in boxes if points})
    owners = [key for key in categories if votes[key] > 0]
    collector.notes += [f"{categories[key].name!r} is taken for an object, as it holds the points" for key in owners]
    return categories | {key: dataclasses.replace(categories[key], is_object=True) for key in owners}


def _part_ids(document: Json, categories: dict[str, _Category]) -> dict[str, Id]:
    """Leaves out the unused category that tools add as a parent of the real ones."""
    used = {_key(entry.get("category_id")) for entry in document.get("annotations") or ()}
    parents = {e.get("supercategory") for e in document.get("categories") or () if e.get("supercategory") != e["name"]}
    ids: dict[str, Id] = {}
    for key, category in categories.items():
        is_dummy = category.name in parents or category.name in ids
        if not (category.is_object or category.is_loose) and (key in used or not is_dummy):
            ids[category.name] = category.id
    keypoints = dict.fromkeys(
        name for category in categories.values() for name in category.keypoints if name not in ids
    )
    return ids | {name: id for id, name in enumerate(keypoints, next_id(each.id for each in categories.values()))}


def _locate(image: Json, file: Path, source: Source) -> tuple[Path, str]:
    """Finds the photo of an entry in `images`, and says what the entry calls it."""
    written = [image[field] for field in ("file_name", "path", "coco_url") if image.get(field)] or [
        required(image, "file_name")
    ]
    exact = image.get("path") and file.parent / image["path"]
    found = (source.finder.find(name, file) for name in written)
    path = exact if exact and os.path.isfile(exact) else next(filter(None, found), None)  # noqa: PTH113
    if path is None:
        raise InputError(f"{file}: the photo {written[0]} is missing: it is not in or beside {file.parent}")
    return path, written[0].replace("\\", "/")


def _points(annotation: Json, category: _Category, instance: int | None) -> list[Label]:
    if not annotation.get("keypoints"):
        return []
    points = shapes.keypoints(category.keypoints, _triples(annotation), instance)
    if shapes.flag(annotation.get("predicted")):
        points = [dataclasses.replace(point, predicted=True) for point in points]
    if annotation.get("occluded_fraction") is None:
        return points
    return [dataclasses.replace(point, hidden=point.hidden or 0.0) for point in points]  # All of them were measured.


def _label(annotation: Json, category: _Category, size: Size, instance: int | None, collector: Collector) -> Label:
    name = category.name
    outline = _outline(annotation.get("segmentation"), name, size, collector)
    mask: Callable[[], np.ndarray] | None = outline
    stated = shapes.numbers(annotation["bbox"], "its bbox", 4) if annotation.get("bbox") else None
    if stated and (all(stated[2:]) or not outline):  # Some tools leave a mask's box at zeros.
        box = shapes.box_from_xywh(*stated)
    elif outline and isinstance(outline.segmentation, list):
        box = shapes.box_around([value for polygon in outline.segmentation for value in polygon])
    elif outline:
        box = shapes.region(name, outline()).box
    elif annotation.get("keypoints"):
        box = shapes.NO_BOX
    else:
        raise ValueError("it has no bbox, no keypoints, and no segmentation with three corners or more")
    if annotation.get("keypoints") and not any(box):
        box = shapes.NO_BOX
    attributes = annotation["attributes"] if isinstance(annotation.get("attributes"), dict) else {}
    # CVAT leaves a turned box as it was before the turn, and calls every painted mask a crowd.
    if not mask and (degrees := _number(attributes, "rotation")):
        turned = shapes.rectangle(name, box, degrees, size)
        box, mask = turned.box, turned.mask
    is_crowd, is_runs = shapes.flag(annotation.get("iscrowd")), isinstance(annotation.get("segmentation"), dict)
    if is_crowd and is_runs and ("occluded" in attributes or not category.has_crowds):
        is_crowd = shapes.flag(attributes.get("iscrowd")) or shapes.flag(attributes.get("is_crowd"))
        if not is_crowd:
            collector.note("masks that count in spite of iscrowd, which their tool sets on all run lengths", name)
    viewpoint, predicted = annotation.get("viewpoint"), shapes.flag(annotation.get("predicted"))
    return Label(
        name,
        box,
        ignore=is_crowd or shapes.flag(annotation.get("ignore")),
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


def _outline(segmentation: Any, name: str, size: Size, collector: Collector) -> Outline | None:
    if not segmentation:
        return None
    if isinstance(segmentation, dict):
        return Outline.of_runs(segmentation, size, repr(name))
    polygons = []
    for polygon in segmentation if isinstance(segmentation[0], list) else [segmentation]:
        if len(polygon) >= 6:
            polygons.append(shapes.numbers(polygon, "a polygon of its segmentation"))
        elif polygon:  # pycocotools would take one of two points for a box.
            collector.skip("polygons of fewer than three corners", name)
    return Outline.of_polygons(polygons, size, repr(name)) if polygons else None


def _triples(annotation: Json) -> list[list[float]]:
    values = shapes.numbers(annotation.get("keypoints") or (), "its keypoints")
    return [values[start : start + 3] for start in range(0, len(values), 3)]
