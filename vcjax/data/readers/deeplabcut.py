"""DeepLabCut's and Lightning Pose's CSV: a row for each frame, with x and y for each body part of each animal."""

import dataclasses
import itertools
import re
from pathlib import Path

from vcjax.data import files, shapes
from vcjax.data.collector import Collector, blaming, clean_name, with_progress
from vcjax.data.example import Label
from vcjax.data.readers import photos
from vcjax.data.source import Source

_SIGNATURE = re.compile(rb"^\W*bodyparts\W.*?[\r\n]\W*coords\W", re.IGNORECASE | re.MULTILINE | re.DOTALL)
_OBJECT = "animal"
_NOBODY = "single"  # the owner of the landmarks that belong to no animal

# The columns of x, y and perhaps `visible`, by animal and body part.
Columns = dict[tuple[str, str], dict[str, int]]


def find(source: Source) -> list[Path]:
    found = []
    for path in _whole(source).with_suffix(".csv"):
        start = files.head(path).replace(b"\r", b"\n")
        # A model's results have the same layout, with likelihoods.
        if _SIGNATURE.search(start) and (path.name.startswith("CollectedData") or b"likelihood" not in start):
            found.append(path)
    return [path for path in found if "training-datasets" not in path.parts] or found  # That folder has copies.


def read(source: Source, found: list[Path], collector: Collector) -> None:
    source = _whole(source)
    seen = photos.Seen(source, collector)
    for file in source.in_split(found):
        if _is_backup(file, found):
            collector.skip("copies of a table, which DeepLabCut does not read either", where=file)
            continue
        with blaming(file):
            columns, rows = _table(file)
        for _, name in columns:
            collector.parts.setdefault(name, len(collector.parts) + 1)
        first = min(min(pair.values()) for pair in columns.values())
        for number, row in with_progress(rows):
            with collector.one_photo(f"{file}, line {number}"):
                # The frame's path is one cell, or a cell for each of its folders.
                photo = seen.photo("/".join(filter(None, row[:first])), file)
                points, animals, labelled = _labels(row, columns)
                collector.add(photo, points, animals, labelled=labelled)
    seen.add_the_rest(only_beside=True)


def _whole(source: Source) -> Source:
    """A project's `config.yaml` stands for its folder."""
    return dataclasses.replace(source, path=source.folder) if source.path.name == "config.yaml" else source


def _is_backup(file: Path, found: list[Path]) -> bool:
    """A video's folder has one table, named for the project's scorer. Backups add `windows` or the like to that."""
    if (above := files.absolute(file).parent.parent).name != "labeled-data":
        return False
    stems, config = [path.stem for path in found if path.parent == file.parent], above.with_name("config.yaml")
    scorer = config.is_file() and re.search(r"^scorer: *['\"]?(.*?)['\"]? *$", files.read_text(config), re.MULTILINE)
    if scorer and (own := f"CollectedData_{scorer[1]}") in stems:
        return file.stem != own
    return any(file.stem != stem and file.stem.startswith(stem) for stem in stems)


def _table(file: Path) -> tuple[Columns, list[tuple[int, list[str]]]]:
    rows, header = iter(files.read_rows(file)), {}
    for _, row in rows:
        header[row[0].lower()] = row
        if "coords" in header:
            break
    columns: Columns = {}
    levels = itertools.zip_longest(header.get("individuals", ()), header["bodyparts"], header["coords"], fillvalue="")
    for place, (animal, name, axis) in enumerate(levels):
        if axis.lower() in ("x", "y", "visible"):
            pair = columns.setdefault((animal, clean_name(name, "bodyparts", f"column {place + 1}")), {})
            if pair.setdefault(axis.lower(), place) != place:
                raise ValueError(f"{name!r} has two columns for {axis}")
    if not columns or any(not {"x", "y"} <= pair.keys() for pair in columns.values()):
        raise ValueError("its row of coords must have an x and a y for each body part")
    return columns, list(rows)


def _labels(row: list[str], columns: Columns) -> tuple[list[Label], list[Label], set[str]]:
    """The points, the animals and the parts that were looked for. A flag is 0 if nobody looked, and 1 if hidden."""
    points, animals, unknown, is_marked = [], dict[str, int](), set(), False
    for (animal, name), places in columns.items():
        cells = {axis: row[at] for axis, at in places.items() if at < len(row) and row[at].lower() not in ("", "nan")}
        (flag,) = shapes.numbers([cells.pop("visible", 2)], f"the visibility of {name!r}")
        if flag not in (0, 1, 2):
            raise ValueError(f"the visibility of {name!r} is {flag:g}, and not 0, 1 or 2")
        is_marked |= flag == 1
        if not flag:
            unknown.add(name)
        elif cells:
            instance = None if animal == _NOBODY else animals.setdefault(animal, len(animals))
            x, y = shapes.numbers([cells.get("x", ""), cells.get("y", "")], f"the x and y of {name!r}")
            points.append(shapes.point(name, x, y, instance=instance, hidden=1.0 if flag == 1 else None))
    objects = [Label(_OBJECT, shapes.NO_BOX, instance=instance) for instance in animals.values()]
    return points, objects, {name for _, name in columns} - unknown if points or is_marked else set()
