"""CVAT's own XML for images: boxes, polygons, ellipses, masks, points and skeletons."""

import collections
import dataclasses
import itertools
import re
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from vcjax.data import cleaning, files, shapes
from vcjax.data.collector import Collector, blaming, clean_name, read_each, with_progress
from vcjax.data.example import Label
from vcjax.data.photo import Photo
from vcjax.data.readers import photos
from vcjax.data.shapes import Size
from vcjax.data.source import Source
from vcjax.errors import InputError

_SIGNATURE = re.compile(rb"<annotations[\s>]")
_UNREAD = ("polyline", "cuboid")


def find(source: Source) -> list[Path]:
    return [path for path in source.with_suffix(".xml") if _SIGNATURE.search(files.head(path))]


def read(source: Source, found: list[Path], collector: Collector) -> None:
    file = found[0] if len(found) == 1 else source.one_of(found, "CVAT")
    root = files.read_xml(file)
    if root.find("track") is not None:
        raise InputError(f"{file}: it holds the tracks of a video; export it as 'CVAT for images'")
    images = root.findall("image")
    if source.split and len(found) == 1:
        subsets = {image.get("subset", "") for image in images} - {""}
        images = [image for image in images if image.get("subset", "").casefold() == source.split.casefold()]
        if not images and not source.is_named_for_split(file):
            raise source.no_such_split(sorted(subsets))
        images = images or root.findall("image")
    with blaming(file):
        ids = _ids(images)
    # A skeleton is an object, unless the user says that some other label is.
    kinds = {" ".join(skeleton.get("label", "").split()) for skeleton in root.iterfind("image/skeleton")}
    as_objects = not source.objects or not kinds.isdisjoint(source.objects)

    listed = set()
    for image, id in with_progress(list(zip(images, ids, strict=True))):
        with collector.one_photo(f"{file}: image {image.get('name')}"):
            name = image.attrib["name"].replace("\\", "/")
            # A project's export keeps its photos in a folder for each subset.
            path = source.finder.find(f"{image.get('subset', '.')}/{name}", file)
            if (path := path or source.finder.find(name, file, any_suffix=True)) is None:
                raise InputError(f"{file}: the photo {name} is missing: it is not in or beside {file.parent}")
            listed.add(files.absolute(path))
            photo = Photo.from_path(path, source.name_of(path))
            size = shapes.stated_size(image.get("width"), image.get("height"))
            parts, objects = _shapes(image, size or (photo.width, photo.height), as_objects, collector)
            unread = [(clean_name(shape.get("label")), shape.tag) for shape in image if shape.tag in _UNREAD]
            collector.add(photo, parts, objects, id=id, size=size, unknown=[label for label, _ in unread])
            collector.skipped += [f"{file}: {label!r} in {name} is a {kind}, not a region" for label, kind in unread]
    photos.count_unlisted(source, file, listed, collector)


def _ids(images: list[Element]) -> list[int] | list[None]:
    """Each task counts its frames from 0, so the ids serve only for a single task."""
    if len({image.get("task_id") for image in images}) > 1 or any("id" not in image.attrib for image in images):
        return [None] * len(images)
    ids = [int(image.attrib["id"]) for image in images]
    if duplicates := [id for id, count in collections.Counter(ids).items() if count > 1]:
        raise ValueError(f"duplicate image id {duplicates[0]}")
    return ids


def _shapes(image: Element, size: Size, as_objects: bool, collector: Collector) -> tuple[list[Label], list[Label]]:
    objects: list[Label] = []
    own_groups = itertools.count(-1, -1)

    def read_shape(shape: Element) -> list[Label]:
        if shape.tag == "tag":
            collector.skip("tags, which mark no region", shape.get("label", ""))
        labels = _labels(shape, size)
        if shape.tag != "skeleton" or not as_objects:
            return labels
        objects.append(Label(clean_name(shape.get("label")), shapes.NO_BOX, instance=next(own_groups)))
        return [dataclasses.replace(point, instance=objects[-1].instance) for point in labels]

    layers = sorted(image, key=lambda shape: float(shape.get("z_order") or 0))
    labels = cleaning.erased(read_each("shape", layers, read_shape), size, collector.note)
    return cleaning.joined(labels, size, collector.note), objects


def _labels(shape: Element, size: Size, group: int | None = None) -> list[Label]:
    if shape.tag in ("tag", *_UNREAD) or shapes.flag(shape.get("outside")):
        return []
    name, group = clean_name(shape.get("label"), "label"), int(shape.get("group_id") or 0) or group

    def values(*fields: str) -> list[float]:
        text = ",".join(shape.attrib[field] for field in fields)
        count = len(fields) if len(fields) > 1 else None
        return shapes.numbers(re.split("[,;]", text.strip("; ")), f"the {', '.join(fields)} of {name!r}", count)

    (degrees,) = shapes.numbers([shape.get("rotation") or 0], f"the rotation of {name!r}")
    match shape.tag:
        case "box":
            box = shapes.box_around(values("xtl", "ytl", "xbr", "ybr"))
            return [shapes.rectangle(name, box, degrees, size, instance=group)]
        case "ellipse":
            corners = shapes.ellipse(*values("cx", "cy", "rx", "ry"))
        case "polygon":
            corners = values("points")
        case "points":
            points, hidden = values("points"), 1.0 if shapes.flag(shape.get("occluded")) else None
            pairs = zip(points[::2], points[1::2], strict=True)
            return [shapes.point(name, x, y, instance=group, hidden=hidden) for x, y in pairs]
        case "skeleton":
            return [label for point in shape.iterfind("points") for label in _labels(point, size, group)]
        case "mask":
            left, top, width, height = map(int, values("left", "top", "width", "height"))
            runs = np.array(values("rle"), dtype=int)
            if runs.min() < 0 or runs.sum() != width * height or width * height > 4 * size[0] * size[1]:
                raise ValueError(f"the run lengths of {name!r} do not fit its {width}x{height} pixels, or the photo")
            pixels = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(height, width)
            return [shapes.patch(name, pixels, left, top, size, instance=group)]
        case _:
            raise ValueError(f"{name!r} is a <{shape.tag}>, which is not a shape that CVAT draws")
    return [shapes.polygon(name, shapes.rotated(corners, degrees), size, instance=group)]
