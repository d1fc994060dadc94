"""DeepLabCut's CollectedData CSV: a row for each frame, with x and y for each body part of each animal."""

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

# The columns of x and y, by animal and body part.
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
        with blaming(file):
            columns, rows = _table(file)
        for _, name in columns:
            collector.parts.setdefault(name, len(collector.parts) + 1)
        first = min(min(pair.values()) for pair in columns.values())
        for number, row in with_progress(rows):
            with collector.one_photo(f"{file}, line {number}"):
                # The frame's path is one cell, or a cell for each of its folders.
                photo = seen.photo("/".join(filter(None, row[:first])), file)
                points, animals = _labels(row, columns)
                collector.add(photo, points, animals, labelled={name for _, name in columns} if points else ())
    seen.add_the_rest(only_beside=True)


def _whole(source: Source) -> Source:
    """A project's `config.yaml` stands for its folder."""
    return dataclasses.replace(source, path=source.folder) if source.path.name == "config.yaml" else source


def _table(file: Path) -> tuple[Columns, list[tuple[int, list[str]]]]:
    rows, header = iter(files.read_rows(file)), {}
    for _, row in rows:
        header[row[0].lower()] = row
        if "coords" in header:
            break
    columns: Columns = {}
    levels = itertools.zip_longest(header.get("individuals", ()), header["bodyparts"], header["coords"], fillvalue="")
    for place, (animal, name, axis) in enumerate(levels):
        if axis.lower() in ("x", "y"):
            pair = columns.setdefault((animal, clean_name(name, "bodyparts", f"column {place + 1}")), {})
            if pair.setdefault(axis.lower(), place) != place:
                raise ValueError(f"{name!r} has two columns for {axis}")
    if not columns or any(len(pair) < 2 for pair in columns.values()):
        raise ValueError("its row of coords must have an x and a y for each body part")
    return columns, list(rows)


def _labels(row: list[str], columns: Columns) -> tuple[list[Label], list[Label]]:
    if len(row) <= (last := max(max(pair.values()) for pair in columns.values())):
        raise ValueError(f"it has {len(row)} cells, but the header has {last + 1}")
    points, animals = [], dict[str, int]()
    for (animal, name), pair in columns.items():
        cells = [row[pair["x"]], row[pair["y"]]]
        if any(cell.lower() not in ("", "nan") for cell in cells):
            instance = None if animal == _NOBODY else animals.setdefault(animal, len(animals))
            points.append(shapes.point(name, *shapes.numbers(cells, f"the x and y of {name!r}"), instance=instance))
    return points, [Label(_OBJECT, shapes.NO_BOX, instance=instance) for instance in animals.values()]
