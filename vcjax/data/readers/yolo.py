"""YOLO text, one file for each photo, in fractions of its size: boxes, polygons, and boxes with keypoints."""

import dataclasses
import os
import re
from pathlib import Path

from vcjax.data import files, shapes, splits
from vcjax.data.collector import Collector, blaming, next_id
from vcjax.data.example import Box, Label
from vcjax.data.photo import Photo
from vcjax.data.readers import sidecars, yolo_project
from vcjax.data.readers.yolo_project import Project
from vcjax.data.shapes import Size
from vcjax.data.source import Source
from vcjax.errors import InputError

# Enough for a file named after a photo, so that one with commas or gaps gets a message and is not passed over.
_ROUGH_ROW = re.compile(rb"^\W*\w[\w.]*([ \t,;]+(nan|[-+]?\.?\d[\d.e+-]*)){2}", re.MULTILINE | re.IGNORECASE)
# Rounding, and boxes that stick out, pass 1 by a little. Pixels pass it by a lot.
_LARGEST_FRACTION = 2.0


def find(source: Source) -> list[Path]:
    source, _ = _whole(source)
    found, has_photo = [], False
    for path in source.with_suffix(".txt"):
        start = files.head(path)[:1024]
        is_paired = bool(_ROUGH_ROW.search(start)) and source.finder.has(path.stem)
        has_photo |= is_paired
        found += [path] if is_paired or yolo_project.ROW.search(start) else []
    # Numbers in some text file do not make a folder of photos a YOLO data set.
    return found if has_photo or not any(map(files.is_photo, source.files)) else []


def read(source: Source, found: list[Path], collector: Collector) -> None:
    source, named = _whole(source)
    projects = _Projects(source, named, collector)
    projects.of(found[0])
    lengths_if_posed: set[int] = set()

    def read_one(path: Path) -> Photo:
        project, photo = projects.of(path), sidecars.photo_of(source, path)
        labels: list[Label] = []
        for number, line in files.read_lines(path):
            with blaming(f"{path}, line {number}"):
                labels += _labels(line, number, project, (photo.width, photo.height))
        if 0 not in lengths_if_posed:
            lengths_if_posed.update(_length_if_posed(label, photo) for label in labels)
        if project.keypoints[0]:
            collector.add(photo, [x for x in labels if x.point], [x for x in labels if not x.point], in_pixels=True)
        else:
            collector.add(photo, labels, labelled=project.names.values() or None, in_pixels=True)
            collector.parts |= {} if project.names else {label.name: int(label.name) for label in labels}
        return photo

    members = _members(source, named, collector)
    sidecars.read_all(source, sidecars.with_siblings(source, found), collector, read_one, members=members)
    if len(lengths_if_posed) == 1 and (length := min(lengths_if_posed)):
        collector.notes.append(
            f"{found[0]}: its lines were read as polygons, but all of them could be a box with keypoints in it. "
            f"If they are, add `kpt_shape: [{length // 2 - 2}, 2]` to data.yaml"
        )


class _Projects:
    """Finds the classes of each file: those that the user named, or the nearest, up to two folders above DATA."""

    def __init__(self, source: Source, named: Project | None, collector: Collector) -> None:
        self._source, self._named, self._collector = source, named, collector
        self._of_labels: dict[Path, Project] = {}
        self._in_folder: dict[Path, list[Project]] = {}
        self._announced: set[Path | None] = set()

    def of(self, annotation: Path) -> Project:
        if (folder := annotation.parent) not in self._of_labels:
            self._of_labels[folder] = project = self._named or self._nearest(files.absolute(annotation))
            if project.path not in self._announced:
                self._announce(project)
        return self._of_labels[folder]

    def _nearest(self, annotation: Path) -> Project:
        for folder in annotation.parents[: len(Path(self._source.name_of(annotation)).parts) + 2]:
            if folder not in self._in_folder:
                self._in_folder[folder] = yolo_project.in_folder(folder)
            if projects := self._in_folder[folder]:
                first, *rest = [each for each in projects if each.covers(annotation.parent)] or projects
                if other := next((each for each in rest if each != first), None):
                    raise InputError(
                        f"{annotation}: its classes could be those of {first.path} or {other.path}; give one as DATA"
                    )
                return first
        return Project()

    def _announce(self, project: Project) -> None:
        self._announced.add(project.path)
        notes, parts = self._collector.notes, self._collector.parts
        if not project.path or not project.names:
            notes.append("no data.yaml, classes.txt or .names file lists the classes, so they are named by number")
        elif not self._named and not project.path.is_relative_to(files.absolute(self._source.folder)):
            notes.append(f"the names of the classes are those of {project.path}")
        notes += [f"{x} names other classes than {project.path}; to use it, give it as DATA" for x in project.rivals]
        for number, name in () if project.keypoints[0] else project.names.items():
            parts.setdefault(name, next_id(parts.values()) if number in parts.values() else number)
        for names in map(project.points_of, project.names or [0]) if project.flips else ():
            self._collector.mirror_parts |= {name: names[twin] for name, twin in zip(names, project.flips, strict=True)}


def _whole(source: Source) -> tuple[Source, Project | None]:
    """A `data.yaml` or `classes.txt` stands for its folder, or for the one that holds its splits."""
    if source.path.is_dir() or not yolo_project.is_project(source.path):
        is_yaml = source.path.suffix.lower() in yolo_project.YAML
        return dataclasses.replace(source, path=source.folder) if is_yaml else source, None
    project, folder = yolo_project.read(source.path), source.folder
    places = [place for each in project.places.values() for place in each]
    if not all(place.is_relative_to(files.absolute(folder)) for place in places):
        homes = [place if place.is_dir() else place.parent for place in places]
        if len({home.drive.lower() for home in homes}) > 1:
            raise InputError(f"{source.path}: its splits lie on several drives. Name the folder of one as DATA")
        folder = Path(os.path.commonpath([*homes, *map(yolo_project.labels_of, homes)]))
    return dataclasses.replace(source, path=folder), project


def _members(source: Source, named: Project | None, collector: Collector) -> splits.Members | None:
    """The photos that YAML files give to the split, or without a split, those that a named one lists."""
    projects = [named] if named else yolo_project.in_folder(files.absolute(source.folder)) if source.split else []
    wanted = [(each, split) for each in projects for split in each.splits if source.split in ("", split)]
    for project, split in wanted:
        if len(project.places[split]) < len(project.splits[split]):
            collector.notes.append(f"{project.path}: not all of {split}, {', '.join(project.splits[split])}, was found")
    if not (places := [place for project, split in wanted for place in project.places[split]]):
        collector.notes += [f"with no split found, all of {source.folder} was read"] * bool(wanted and not source.split)
        return None
    members = splits.members(source, places)
    members.folders |= set(map(yolo_project.labels_of, members.folders))
    if not source.split and (others := len(set(map(files.absolute, source.photos())) - members.photos)):
        collector.skipped.append(f"photos that {wanted[0][0].path} does not list: {others}")
    return members


def _labels(line: str, instance: int, project: Project, size: Size) -> list[Label]:
    number, *values = shapes.numbers(line.partition("#")[0].split(), "a line")
    if not number.is_integer() or number < 0 or (project.names and number not in project.names):
        raise ValueError(f"{number:g} is not the number of one of the {len(project.names) or 'possible'} classes")
    name = project.names.get(int(number), str(int(number)))
    count, stride = project.keypoints
    if not count and _looks_like_keypoints(values):
        raise ValueError(f"it looks like keypoints; add `kpt_shape: [{(len(values) - 4) // 3}, 3]` to data.yaml")
    has_one_more = len(values) in (5, 5 + count * stride) if count else len(values) >= 5 and len(values) % 2
    if has_one_more and values[-1].is_integer():  # A track's id, as CVAT and Ultralytics write it.
        values.pop()
    if count and len(values) == 4 + count * stride:
        rows = [values[start : start + stride] for start in range(4, len(values), stride)]
        rows = [_pixels(row[:2], size) + (row[2:] or [2 if min(row) >= 0 < max(row) else 0]) for row in rows]
        points = shapes.keypoints(project.points_of(int(number)), rows, instance)
        return [Label(name, _box(values[:4], size), instance=instance), *points]
    if len(values) == 4:
        return [Label(name, _box(values, size))]
    if not count and len(values) >= 6 and len(values) % 2 == 0:
        return [shapes.polygon(name, _pixels(values, size), size)]
    raise ValueError(
        f"the class is followed by {len(values)} numbers, but a box has 4, a polygon has pairs, "
        "and keypoints have as many as `kpt_shape` in data.yaml says"
    )


def _looks_like_keypoints(values: list[float]) -> bool:
    """Whether every third value after a box is a visibility. A polygon along the photo's edge has 0 and 1 too."""
    if len(values) < 7 or len(values) % 3 != 1 or not set(values[6::3]) <= {0, 1, 2}:
        return False
    x, y, width, height = values[:4]
    return 2 in values[6::3] or all(
        abs(px - x) <= width / 2 and abs(py - y) <= height / 2 if seen else px == py == 0
        for px, py, seen in zip(values[4::3], values[5::3], values[6::3], strict=True)
    )


def _length_if_posed(label: Label, photo: Photo) -> int:
    """How many values a polygon has, if its first four could be a box round the others, and else 0."""
    for x, y, width, height, *rest in shapes.polygons_of(label):
        fits = width / 2 - 1 <= min(x, photo.width - x) and height / 2 - 1 <= min(y, photo.height - y)
        points = [(px, py) for px, py in zip(rest[::2], rest[1::2], strict=True) if max(px, py) > 0]
        if fits and all(abs(px - x) <= width / 2 + 1 and abs(py - y) <= height / 2 + 1 for px, py in points):
            return 4 + len(rest)
    return 0


def _box(values: list[float], size: Size) -> Box:
    x, y, width, height = _pixels(values, size)
    return shapes.box_from_xywh(x - width / 2, y - height / 2, width, height)


def _pixels(fractions: list[float], size: Size) -> list[float]:
    if (largest := max(map(abs, fractions))) > _LARGEST_FRACTION:
        raise ValueError(f"{largest:g} is not a fraction of the photo's size; YOLO's coordinates run from 0 to 1")
    return [value * size[place % 2] for place, value in enumerate(fractions)]
