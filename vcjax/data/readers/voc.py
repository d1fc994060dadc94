"""PASCAL VOC XML, one file for each photo. Coordinates are taken as written, as the tools that write it do."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element

from vcjax.data import files, shapes
from vcjax.data.collector import Collector, clean_name
from vcjax.data.example import Label
from vcjax.data.photo import Photo
from vcjax.data.readers import sidecars
from vcjax.data.source import Source

_SIGNATURE = re.compile(rb"<(\w+:)?annotation[\s>/]")
_PART = re.compile(rb"<(\w+:)?part[\s>]")


def find(source: Source) -> list[Path]:
    return [path for path in source.with_suffix(".xml") if _SIGNATURE.search(files.head(path))]


def read(source: Source, found: list[Path], collector: Collector) -> None:
    is_nested = any(_PART.search(files.head(path)) for path in found)

    def read_one(path: Path) -> Photo:
        root = files.read_xml(path)
        if root.tag != "annotation":
            raise ValueError(f"it holds <{root.tag}>, where a VOC file holds <annotation>")
        photo = sidecars.photo_of(source, path, _text(root, "filename"))
        size = shapes.stated_size(_text(root, "size/width"), _text(root, "size/height"))
        objects, parts = [], []
        for place, element in enumerate(root.iterfind("object")):
            objects.append(label := _label(element, place if is_nested else None))
            parts += [_label(part, place, label.ignore) for part in element.iter("part")]
        if is_nested or parts:
            # VOC itself gives parts to only some of its objects.
            collector.add(photo, parts, objects, size=size, labelled=() if objects and not parts else None)
        else:
            collector.add(photo, objects, size=size)
        return photo

    sidecars.read_all(source, sidecars.with_siblings(source, found), collector, read_one)


def _label(element: Element, instance: int | None, ignore: bool = False) -> Label:
    name = clean_name(_text(element, "name"))
    corners = [_text(element, f"bndbox/{corner}") for corner in ("xmin", "ymin", "xmax", "ymax")]
    box = shapes.box_around(shapes.numbers(corners, f"the xmin, ymin, xmax and ymax of {name!r}"))
    return Label(name, box, ignore=ignore or shapes.flag(_text(element, "difficult")), instance=instance)


def _text(element: Element, path: str) -> str:
    return element.findtext(path, "").strip()
