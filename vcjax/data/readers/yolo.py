"""YOLO text, one file for each photo, in fractions of its size: boxes, polygons, and boxes with keypoints."""

import dataclasses
import re
from pathlib import Path

from vcjax.data import files, shapes
from vcjax.data.collector import Collector, blaming, clean_name
from vcjax.data.example import Box, Label
from vcjax.data.photo import Photo
from vcjax.data.readers import sidecars
from vcjax.data.shapes import Size
from vcjax.data.source import Source
from vcjax.errors import InputError

_LINE = re.compile(rb"^\W*\d+([ \t]+-?[\d.e-]+){4}", re.MULTILINE)
# Enough for a file named after a photo, so that one with commas or gaps gets a message and is not passed over.
_ROUGH_LINE = re.compile(rb"^\W*\w[\w.]*([ \t,;]+(nan|[-+]?\.?\d[\d.e+-]*)){2}", re.MULTILINE | re.IGNORECASE)
_YAML = (".yaml", ".yml")
_NAME_FILES = ("[!.]*.yaml", "[!.]*.yml", "[!.]*.names", "classes.txt", "_darknet.labels")
# Rounding, and boxes that stick out, pass 1 by a little. Pixels pass it by a lot.
_LARGEST_FRACTION = 2.0


@dataclasses.dataclass(frozen=True)
class _Classes:
    """The name of each class by number, and the layout of keypoints."""

    names: dict[int, str]
    keypoints: tuple[int, int] = (0, 0)
    keypoint_names: dict[int, list[str]] = dataclasses.field(default_factory=dict)
    flips: tuple[int, ...] = ()


def find(source: Source) -> list[Path]:
    source = _whole(source)
    starts = {path: files.head(path)[:1024] for path in source.with_suffix(".txt")}
    paired = {path for path, start in starts.items() if _ROUGH_LINE.search(start) and source.finder.has(path.stem)}
    # Numbers in some text file do not make a folder of photos a YOLO data set.
    if not paired and any(map(files.is_photo, source.files)):
        return []
    return [path for path, start in starts.items() if path in paired or _LINE.search(start)]


def read(source: Source, found: list[Path], collector: Collector) -> None:
    source = _whole(source)
    classes = _classes(source, found[0], collector)
    if not classes.keypoints[0]:
        collector.parts = {name: number for number, name in classes.names.items()}
    for number in classes.names if classes.flips else ():
        names = classes.keypoint_names.get(number) or shapes.keypoint_names(classes.keypoints[0])
        collector.mirror_parts |= {names[place]: name for place, name in zip(classes.flips, names, strict=True)}

    def read_one(path: Path) -> Photo:
        photo = sidecars.photo_of(source, path)
        labels: list[Label] = []
        for number, line in files.read_lines(path):
            with blaming(f"{path}, line {number}"):
                labels += _labels(line, number, classes, (photo.width, photo.height))
        if classes.keypoints[0]:
            points, objects = [x for x in labels if x.point], [x for x in labels if not x.point]
            collector.add(photo, points, objects, labelled=() if objects and not points else None)
        else:
            collector.add(photo, labels)
            collector.parts |= {} if classes.names else {label.name: int(label.name) for label in labels}
        return photo

    sidecars.read_all(source, sidecars.with_siblings(source, found), collector, read_one)


def _whole(source: Source) -> Source:
    """A `data.yaml` stands for its folder."""
    return dataclasses.replace(source, path=source.folder) if source.path.suffix.lower() in _YAML else source


def _classes(source: Source, annotation: Path, collector: Collector) -> _Classes:
    """Reads the list of classes that is nearest to an annotation, up to two folders above DATA."""
    depth = len(Path(source.name_of(annotation)).parts)
    for height, folder in enumerate(files.absolute(annotation).parents[: depth + 2]):
        for path in (path for pattern in _NAME_FILES for path in sorted(folder.glob(pattern))):
            if path.suffix in _YAML and not re.search(rb"\bnames\W*:", files.head(path)):
                continue
            if height >= depth:
                collector.notes.append(f"the names of the classes are those of {path}")
            with blaming(path):
                return _from_yaml(path) if path.suffix in _YAML else _from_lines(path)
    collector.notes.append("no data.yaml, classes.txt or .names file lists the classes, so they are named by number")
    return _Classes({})


def _from_lines(path: Path) -> _Classes:
    lines = [line.strip() for line in files.read_text(path).rstrip().splitlines()]
    if not lines:
        raise ValueError("it is empty, and should name one class on each line")
    if "" in lines:
        raise ValueError(f"line {lines.index('') + 1} is blank, so the numbers of the classes after it are in doubt")
    return _Classes(dict(enumerate(map(clean_name, lines))))


def _from_yaml(path: Path) -> _Classes:
    import yaml

    try:
        # This loader leaves text as text, so that a class called `no` or `007` keeps its name.
        document = yaml.load(files.read_text(path), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise InputError(f"{path}: the YAML is malformed: {' '.join(str(error).split())}") from None
    names = document["names"]
    count, values = map(int, document.get("kpt_shape", (0, 0)))
    flips = tuple(map(int, document.get("flip_idx", ()))) if count else ()
    if flips and sorted(flips) != list(range(count)):
        raise ValueError(
            f"flip_idx must hold each number from 0 to {count - 1} once, as kpt_shape has {count} keypoints"
        )
    return _Classes(
        {
            int(number): clean_name(name)
            for number, name in (enumerate(names) if isinstance(names, list) else names.items())
        },
        (count, values),
        {int(number): list(map(clean_name, names)) for number, names in document.get("kpt_names", {}).items()},
        flips,
    )


def _labels(line: str, instance: int, classes: _Classes, size: Size) -> list[Label]:
    number, *values = shapes.numbers(line.partition("#")[0].split(), "a line")
    if not number.is_integer() or number < 0 or (classes.names and number not in classes.names):
        raise ValueError(f"{number:g} is not the number of one of the {len(classes.names) or 'possible'} classes")
    name = classes.names.get(int(number), str(int(number)))
    count, stride = classes.keypoints
    if count and len(values) == 4 + count * stride:
        names = classes.keypoint_names.get(int(number)) or shapes.keypoint_names(count)
        rows = [values[start : start + stride] for start in range(4, len(values), stride)]
        rows = [_pixels(row[:2], size) + (row[2:] or [2 if max(row) > 0 else 0]) for row in rows]
        return [Label(name, _box(values[:4], size), instance=instance), *shapes.keypoints(names, rows, instance)]
    if len(values) == 4:
        return [Label(name, _box(values, size))]
    if not count and len(values) >= 6 and len(values) % 2 == 0:
        return [shapes.polygon(name, _pixels(values, size), size)]
    raise ValueError(
        f"the class is followed by {len(values)} numbers, but a box has 4, a polygon has pairs, "
        "and keypoints have as many as `kpt_shape` in data.yaml says"
    )


def _box(values: list[float], size: Size) -> Box:
    x, y, width, height = _pixels(values, size)
    return shapes.box_from_xywh(x - width / 2, y - height / 2, width, height)


def _pixels(fractions: list[float], size: Size) -> list[float]:
    if (largest := max(map(abs, fractions))) > _LARGEST_FRACTION:
        raise ValueError(f"{largest:g} is not a fraction of the photo's size; YOLO's coordinates run from 0 to 1")
    return [value * size[place % 2] for place, value in enumerate(fractions)]
