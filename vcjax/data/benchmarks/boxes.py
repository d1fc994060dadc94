"""Whole photos with tight boxes."""

import random
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image, ImageOps

from vcjax.data import files
from vcjax.data.benchmarks.building import Build, Mark, dealt
from vcjax.data.benchmarks.sources import Repository

_SIZES = {"train": 20, "val": 30, "test": 60}
_LONGEST_SIDE = 1024
_LEFT_OUT = "ppe_0260_jpg"  # The splits of `workers` were drawn without this one very large photo.
_SMEAR = (640, 480)

# A photo's path, and its labels in shares of its size.
Entry = tuple[PurePosixPath, list[Mark]]


def workers(build: Build) -> None:
    repository, names = build.repository("workers"), ("helmet", "bare_head", "no_vest", "person", "vest")
    entries = _yolo(repository, "*/*/images/*", names)
    _write(build, repository, (entry for entry in entries if not entry[0].name.startswith(_LEFT_OUT)))


def doors(build: Build) -> None:
    repository, names = build.repository("doors"), ("door", "handle", "cabinet_door", "fridge_door")
    _write(build, repository, _yolo(repository, "images/*", names))


def cells(build: Build) -> None:
    repository = build.repository("cells")
    paths = repository.glob("BCCD/Annotations/*.xml")
    entries = (
        (
            PurePosixPath(f"BCCD/JPEGImages/{path.stem}.jpg"),
            [Mark(x.name, np.divide(x.bbox, _SMEAR * 2)) for x in _voc(file) if x.bbox[2] > 0],
        )
        for path, file in zip(paths, repository.fetch(paths), strict=True)
    )
    _write(build, repository, entries)


def steel(build: Build) -> None:
    """`train` is CD-FSOD's ten boxes of each class, and only those. The others are our sample of the other photos."""
    repository = build.repository("steel")
    shots = build.repository("shots").json("data/CDFSOD/NEU-DET/annotations/10_shot_converted.json")
    photos, labels = ({path.stem: path for path in repository.glob(f"*/*.{suffix}")} for suffix in ("jpg", "xml"))
    marks: dict[str, list[Mark]] = {}
    for name, shot in ((name, shot) for name, own in shots.items() for shot in own):
        marks.setdefault(PurePosixPath(shot["image"]).stem, []).append(Mark(name, shot["bbox"]))
    names = list(marks)
    if build.split != "train":
        sample = random.Random(0).sample(sorted((labels.keys() & photos.keys()) - marks.keys()), 240)
        stems = sample[:60] if build.split == "val" else sample[60:]
        marks = dict(zip(stems, map(_voc, repository.fetch(labels[stem] for stem in stems)), strict=True))
        names = [f"{build.split}{number}" for number in range(len(stems))]  # The files' own names tell the class.
    build.write(
        zip(names, repository.photos(photos[stem] for stem in marks), marks.values(), strict=True), sorted(shots)
    )


def _voc(file: Path) -> list[Mark]:
    marks = []
    for thing in files.read_xml(file).iter("object"):
        x0, y0, x1, y1 = (float(thing.findtext(f"bndbox/{side}", "")) for side in ("xmin", "ymin", "xmax", "ymax"))
        marks.append(Mark(thing.findtext("name", ""), (x0, y0, x1 - x0, y1 - y0)))
    return marks


def _yolo(repository: Repository, pattern: str, names: tuple[str, ...]) -> Iterator[Entry]:
    """The photos that have only boxes, and of Roboflow's copies of a photo the first."""
    labels = {photo: photo.parents[1] / "labels" / f"{photo.stem}.txt" for photo in repository.glob(pattern)}
    labels, seen = {photo: path for photo, path in labels.items() if str(path) in repository.hashes}, set()
    for photo, file in zip(labels, repository.fetch(labels.values()), strict=True):
        rows, origin = [line.split() for _, line in files.read_lines(file)], photo.name.partition(".rf.")[0]
        if rows and all(len(row) == 5 for row in rows) and origin not in seen:
            seen.add(origin)
            yield (
                photo,
                [Mark(names[int(kind)], (x - w / 2, y - h / 2, w, h)) for kind, x, y, w, h in np.array(rows, float)],
            )


def _write(build: Build, repository: Repository, entries: Iterator[Entry]) -> None:
    labelled = (entry for entry in entries if entry[1])
    splits, names = dealt(labelled, lambda entry: [mark.name for mark in entry[1]], _SIZES, _SIZES)
    records = []
    for number, ((_, marks), photo) in enumerate(
        zip(own := splits[build.split], repository.photos(x for x, _ in own), strict=True)
    ):
        photo = ImageOps.exif_transpose(photo)
        photo.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE), Image.Resampling.BICUBIC)
        marks = [Mark(mark.name, np.multiply(mark.bbox, photo.size * 2)) for mark in marks]
        records.append((f"{build.split}{number:02d}", photo, marks))
    build.write(records, names)
