"""What a YOLO data set says of itself in data.yaml, classes.txt and the like: its classes, keypoints and splits."""

import dataclasses
import functools
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

from vcjax.data import files, shapes
from vcjax.data.collector import blaming, clean_name
from vcjax.data.finder import PHOTO_FOLDERS
from vcjax.errors import InputError

YAML, _DARKNET = (".yaml", ".yml"), ".data"
ROW = re.compile(rb"^\W*\d+([ \t]+-?[\d.e-]+){4}", re.MULTILINE)
_LISTS = re.compile(r".+\.names|(classes|labels|class_names|predefined_classes)\.txt|_darknet\.labels", re.IGNORECASE)
_SPLITS = ("train", "val", "valid", "validation", "test", "minival")


@dataclasses.dataclass(frozen=True)
class Project:
    """One such file.

    Attributes:
        path: The file. It is None if there is none.
        names: The name of each class by number.
        keypoints: How many keypoints an object has, and how many values each of them has.
        keypoint_names: Their names, for the classes that give any.
        flips: The place of the keypoint that each becomes in a mirror.
        root: The folder that the splits are in, as written.
        splits: The folders or lists of each split, as written.
        rivals: Other lists of classes beside it, which differ from it.
    """

    path: Path | None = dataclasses.field(default=None, compare=False)
    names: dict[int, str] = dataclasses.field(default_factory=dict)
    keypoints: tuple[int, int] = (0, 0)
    keypoint_names: dict[int, list[str]] = dataclasses.field(default_factory=dict)
    flips: tuple[int, ...] = ()
    root: str = dataclasses.field(default="", compare=False)
    splits: dict[str, list[str]] = dataclasses.field(default_factory=dict, compare=False)
    rivals: list[Path] = dataclasses.field(default_factory=list, compare=False)

    def points_of(self, number: int) -> list[str]:
        return self.keypoint_names.get(number) or shapes.keypoint_names(self.keypoints[0])

    @functools.cached_property
    def places(self) -> dict[str, list[Path]]:
        """The folders and lists of each split that exist."""
        found = {split: map(self._locate, entries) for split, entries in self.splits.items()}
        return {split: [path for path in paths if path] for split, paths in found.items()}

    def covers(self, labels: Path) -> bool:
        """Whether a folder of labels belongs to one of the splits."""
        places = [place if place.is_dir() else place.parent for each in self.places.values() for place in each]
        return any(labels.is_relative_to(folder) for place in places for folder in (place, labels_of(place)))

    def _locate(self, entry: str) -> Path | None:
        """The file is often written on another computer, so the ends of its paths are tried too."""
        assert self.path is not None
        folder, entry = self.path.parent, entry.replace("\\", "/")
        if PureWindowsPath(entry).anchor:
            paths = [folder / end for end in _ends(entry) if end.lower() not in PHOTO_FOLDERS]
        else:
            roots = [*(folder / end for end in _ends(self.root.replace("\\", "/"))), folder]
            # Roboflow writes `../train/images` for a folder that lies beside the file.
            paths = [root / name for root in roots for name in (entry.removeprefix("../"), entry)]
        return next((files.absolute(path) for path in paths if path.exists()), None)


def labels_of(photos: Path) -> Path:
    """The folder in which Ultralytics looks for the labels of a folder of photos."""
    before, found, after = f"{photos.as_posix()}/".rpartition("/images/")
    return Path(f"{before}/labels/{after}") if found else photos


def in_folder(folder: Path) -> list[Project]:
    """The YAML files of a folder that describe a data set, or else its lists of classes, the likeliest first."""
    paths = [folder / name for name in files.names_in(folder) if name.endswith(YAML) or _LISTS.fullmatch(name)]
    paths = sorted(filter(is_project, paths), key=lambda path: path.suffix != ".names")
    if described := [path for path in paths if path.suffix in YAML]:
        return list(map(read, described))
    rivals = [path for path in paths[1:] if files.head(path).split() != files.head(paths[0]).split()]
    return [dataclasses.replace(read(path), rivals=rivals) for path in paths[:1]]


def is_project(path: Path) -> bool:
    if path.suffix.lower() in (*YAML, _DARKNET):
        return bool(re.search(rb"\b(names|nc|kpt_shape)\W*[:=]", files.head(path)))
    return bool(_LISTS.fullmatch(path.name)) and not ROW.search(files.head(path))  # A photo may be called labels.jpg.


def read(path: Path) -> Project:
    with blaming(path):
        if path.suffix.lower() == _DARKNET:
            return _from_darknet(path)
        return _from_yaml(path) if path.suffix.lower() in YAML else _from_lines(path)


def _ends(path: str) -> Iterator[str]:
    parts = PurePosixPath(path).parts
    return (str(PurePosixPath(*parts[start:])) for start in range(len(parts)))


def _from_lines(path: Path) -> Project:
    lines = [line.strip() for line in files.read_text(path).rstrip().splitlines()]
    if not lines:
        raise ValueError("it is empty, and should name one class on each line")
    if "" in lines:
        raise ValueError(f"line {lines.index('') + 1} is blank, so the numbers of the classes after it are in doubt")
    names = list(map(clean_name, lines))
    # Label Studio's classes may have numbers of their own, and keypoints. It says so only in this file.
    if (notes := path.with_name("notes.json")).is_file() and b"Label Studio" in files.head(notes):
        categories = {int(each["id"]): each for each in files.read_json(notes)["categories"]}
        if [clean_name(each["name"]) for each in categories.values()] == names:
            points = {number: list(map(clean_name, each.get("keypoints", ()))) for number, each in categories.items()}
            count = max(map(len, points.values()))
            return Project(path, dict(zip(categories, names, strict=True)), (count, 3), points if count else {})
    return Project(path, dict(enumerate(names)))


def _from_darknet(path: Path) -> Project:
    """Its paths start from wherever Darknet was run."""
    entries = {key.strip(): value.strip() for key, _, value in (x.partition("=") for _, x in files.read_lines(path))}

    def located(field: str) -> Path:
        ends = _ends(entries[field].replace("\\", "/"))
        found = (folder / end for end in ends for folder in (path.parent, files.parent(path.parent)))
        if (file := next(filter(Path.is_file, found), None)) is None:
            raise ValueError(f"the file {entries[field]}, which is its {field!r}, is missing")
        return file

    splits = {split: [files.relative(located(split), path.parent)] for split in _SPLITS if split in entries}
    return Project(path, read(located("names")).names, splits=splits)


def _from_yaml(path: Path) -> Project:
    import yaml

    try:
        # This loader leaves text as text, so that a class called `no` or `007` keeps its name.
        document = yaml.load(files.read_text(path), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise InputError(f"{path}: the YAML is malformed: {' '.join(str(error).split())}") from None
    names = {int(number): clean_name(name) for number, name in _items(document, "names")}
    numbers = {name: number for number, name in names.items()}
    count, stride = map(int, shapes.numbers(document.get("kpt_shape") or (0, 3), "kpt_shape", 2))
    points = {
        numbers[key] if key in numbers else int(key): list(map(clean_name, each))
        for key, each in _items(document, "kpt_names")
    }
    flips = tuple(map(int, shapes.numbers(document.get("flip_idx") or (), "flip_idx")))
    if stride not in (2, 3) or ((flips or points) and count < 1):
        raise ValueError("its keypoints need a line such as `kpt_shape: [17, 3]`: their number, and 2 or 3 values each")
    if flips and (len(flips) != count or sorted(flips) != list(range(count))):
        raise ValueError(f"flip_idx must hold each number from 0 to {count - 1} once, to agree with kpt_shape")
    if any(len(each) != count for each in points.values()):
        raise ValueError(f"kpt_names must name {count} keypoints for a class, to agree with kpt_shape")
    splits = {key: document[key] for key in _SPLITS if document.get(key) not in (None, "", "null", "~")}
    splits = {key: [value] if isinstance(value, str) else list(map(str, value)) for key, value in splits.items()}
    return Project(path, names, (count, stride), points, flips, str(document.get("path", "")), splits)


def _items(document: dict[str, Any], field: str) -> list[tuple[Any, Any]]:
    value = document.get(field) or []
    if isinstance(value, str):
        raise ValueError(f"{field} must be a list or a mapping, but is {value!r:.80}")
    return list(enumerate(value) if isinstance(value, list) else value.items())
