"""CUB-200-2011: one bird in each photo, with its parts as points."""

import collections
from pathlib import Path

from vcjax.data import files, shapes
from vcjax.data.collector import Collector, blaming, clean_name, with_progress
from vcjax.data.example import Label
from vcjax.data.photo import Photo
from vcjax.data.source import Source

_SPLITS = {"train": "1", "test": "0"}


def find(source: Source) -> list[Path]:
    return source.holding("parts/part_locs.txt")


def read(source: Source, found: list[Path], collector: Collector) -> None:
    root = source.only(found, "copies of CUB-200-2011")
    paths, boxes, names = (_table(root / f"{name}.txt") for name in ("images", "bounding_boxes", "parts/parts"))
    collector.parts = {clean_name(name): id for id, name in names.items()}
    points = _points(root / "parts/part_locs.txt", names)
    if source.split:
        if source.split not in _SPLITS:
            raise source.no_such_split(list(_SPLITS))
        is_training = _table(root / "train_test_split.txt")
        paths = {id: path for id, path in paths.items() if is_training.get(id) == _SPLITS[source.split]}
    kinds = dict.fromkeys(paths, "bird")
    if source.objects and "bird" not in source.objects:
        species = _table(root / "classes.txt")
        with blaming(root / "image_class_labels.txt"):
            kinds = {id: species[int(number)] for id, number in _table(root / "image_class_labels.txt").items()}

    for id, path in with_progress(list(paths.items())):
        with collector.one_photo(f"{root / 'bounding_boxes.txt'}: image {id}"):
            box = shapes.box_from_xywh(*shapes.numbers(boxes.get(id, "").split(), "its box", 4))
            photo = Photo.from_path(root / "images" / path, f"images/{path}")
            bird = Label(kinds[id], box, instance=0)
            collector.add(photo, points.get(id, ()), [bird], id=id, labelled=None if id in points else ())


def _table(path: Path) -> dict[int, str]:
    """Reads lines of an id and the rest."""
    table: dict[int, str] = {}
    for number, line in files.read_lines(path):
        with blaming(f"{path}, line {number}"):
            id, *rest = line.split(maxsplit=1)
            if not rest or not id.isdigit():
                raise ValueError(f"expected an id, a space and a value, but found {line!r:.80}")
            if int(id) in table:
                raise ValueError(f"duplicate id {id}")
            table[int(id)] = rest[0]
    return table


def _points(path: Path, names: dict[int, str]) -> dict[int, list[Label]]:
    points: dict[int, list[Label]] = collections.defaultdict(list)
    for number, line in files.read_lines(path):
        with blaming(f"{path}, line {number}"):
            id, part, x, y, visible = shapes.numbers(line.split(), "a line", 5)
            if int(part) not in names:
                raise ValueError(f"part {part:g} is not in parts.txt")
            points[int(id)] += [shapes.point(clean_name(names[int(part)]), x, y, instance=0)] if visible else []
    return points
