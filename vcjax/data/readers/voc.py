"""PASCAL VOC XML, one file for each photo. Coordinates are taken as written, as the tools that write it do."""

import dataclasses
import itertools
import math
import re
from pathlib import Path
from xml.etree.ElementTree import Element

from vcjax.data import files, shapes
from vcjax.data.collector import Collector, clean_name, read_each
from vcjax.data.example import Label
from vcjax.data.frames import Frame
from vcjax.data.photo import Photo
from vcjax.data.readers import masks, sidecars
from vcjax.data.shapes import Size
from vcjax.data.source import Source

_SIGNATURE = re.compile(rb"<(\w+:)?annotation[\s>/]")
_PART = re.compile(rb"<(\w+:)?part[\s>]")


def find(source: Source) -> list[Path]:
    return [path for path in source.with_suffix(".xml") if _SIGNATURE.search(files.head(path))]


def read(source: Source, found: list[Path], collector: Collector) -> None:
    is_nested = any(_PART.search(files.head(path)) for path in found)
    # CVAT's brush leaves no trace in the XML. Masks that no list names are VOC's own, and repeat its boxes.
    drawn = masks.find(source)
    painted = masks.Pictures(source, drawn if drawn and masks.legend_of(drawn[0], source) else [], collector)
    if drawn and not painted.of_photo:
        collector.notes.append(f"pictures of masks, such as {drawn[0]}, were not read; masks:{source.path} reads them")

    def read_one(path: Path) -> Photo:
        root = files.read_xml(path)
        if root.tag != "annotation":
            raise ValueError(f"it holds <{root.tag}>, where a VOC file holds <annotation>")
        photo = sidecars.photo_of(source, path, _text(root, "filename"))
        size = shapes.stated_size(_text(root, "size/width"), _text(root, "size/height"))
        frame, places = size or (photo.width, photo.height), itertools.count()
        parts: list[Label] = []

        def read_object(element: Element) -> list[Label]:
            label = _label(element, frame, next(places) if is_nested or element.find("part") is not None else None)
            parts.extend(
                read_each("part", element.iter("part"), lambda x: [_label(x, frame, label.instance, label.ignore)])
            )
            return [label]

        objects = read_each("object", root.iterfind("object"), read_object)
        if photo.path in painted.of_photo:
            labels, own_size = painted.labels(photo.path)
            boxed = {label.name for label in objects}
            for label in labels if own_size == frame else map(Frame(own_size, 1, frame).move, labels):
                (parts if is_nested and label.name not in boxed else objects).append(label)
        if is_nested or parts:
            collector.add(photo, parts, objects, size=size)
        else:
            collector.add(photo, objects, size=size)
        return photo

    sidecars.read_all(source, sidecars.with_siblings(source, found), collector, read_one)


def _label(element: Element, size: Size, instance: int | None, ignore: bool = False) -> Label:
    name = clean_name(_text(element, "name"), "name")

    children = {child.tag: child for child in element}  # many times faster than a search by path

    def values(tag: str, *fields: str) -> list[float]:
        return shapes.numbers([_text(children[tag], x) for x in fields], f"the {', '.join(fields)} of {name!r}")

    if "robndbox" in children:  # roLabelImg
        x, y, width, height, radians = values("robndbox", "cx", "cy", "w", "h", "angle")
        box, degrees = shapes.box_from_xywh(x - width / 2, y - height / 2, width, height), math.degrees(radians)
    else:
        box, degrees = shapes.box_around(values("bndbox", "xmin", "ymin", "xmax", "ymax")), 0.0
    if "attributes" in children:  # CVAT
        (degrees,) = shapes.numbers([_text(children["attributes"], "*[name='rotation']/value") or 0], "its rotation")
    ignore = ignore or shapes.flag(_text(element, "difficult"))
    label = shapes.rectangle(name, box, degrees, size, ignore=ignore, instance=instance)
    if "polygon" not in children:
        return label
    corners = [x.text for x in children["polygon"].iter() if re.fullmatch(r"[xy]\d*", x.tag)]  # Roboflow
    return dataclasses.replace(label, mask=shapes.polygon(name, shapes.numbers(corners, "its polygon"), size).mask)


def _text(element: Element, path: str) -> str:
    return element.findtext(path, "").strip()
