"""Points on cattle and mice, and the heads of six animals."""

import functools
import itertools
import random
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from vcjax.data import files, matlab
from vcjax.data.benchmarks.building import Build, Mark
from vcjax.data.benchmarks.sources import Repository

SYNSETS = {
    "bird": "n01503061", "cat": "n02121808", "cattle": "n02402425",
    "dog": "n02084071", "horse": "n02374451", "sheep": "n02411705",
}  # fmt: skip
_WARPED = (224, 224)
_LONGEST_SIDE, _FEWEST_POINTS, _FEWEST_BEHIND_BARS = 640, 14, 3
_COWS = {
    "train": slice(20),
    "val": slice(20, 40),
    "test": slice(40, 80),
    "val-bars": slice(20),
    "test-bars": slice(20, 70),
}


class _Cow(NamedTuple):
    name: str
    photo: str
    bbox: list[float]
    points: np.ndarray

    @property
    def hidden(self) -> int:
        return int(np.count_nonzero(self.points[:, 2] == 1))


def cattle(build: Build) -> None:
    """Cows in full view from a barn and a field by turns, or from a third place those behind its bars."""
    repository = build.repository("cattle")
    if build.split.endswith("-bars"):
        names, behind = _cows(repository, "B")
        cows = [cow for cow in behind if cow.hidden >= _FEWEST_BEHIND_BARS]
    else:
        (names, barn), (_, field) = _cows(repository, "A"), _cows(repository, "C")
        cows = [*itertools.chain(*zip(*([x for x in own if not x.hidden] for own in (barn, field)), strict=False))]
    cows, records = cows[_COWS[build.split]], []
    for cow, photo in zip(cows, repository.photos(cow.photo for cow in cows), strict=True):
        scale = min(_LONGEST_SIDE / max(photo.size), 1)
        photo.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE), Image.Resampling.BICUBIC)
        records.append((cow.name, photo, [_posed("cow", np.multiply(cow.bbox, scale), cow.points * (scale, scale, 1))]))
    build.write(records, ["cow"], keypoints=names)


def _cows(repository: Repository, place: str) -> tuple[list[str], list[_Cow]]:
    folder = f"data_process/cattle/{place}"
    document = repository.json(repository.glob(f"{folder}/annotations/*.json")[0])
    photos = {image["id"]: f"{folder}/images/{image['file_name']}" for image in document["images"]}
    cows = [
        _Cow(f"{place}{cow['image_id']}", photos[cow["image_id"]], cow["bbox"], np.reshape(cow["keypoints"], (-1, 3)))
        for cow in document["annotations"]
    ]
    cows = [x for x in cows if x.photo in repository.hashes and np.count_nonzero(x.points[:, 2]) >= _FEWEST_POINTS]
    random.Random(0).shuffle(cows)
    return document["categories"][-1]["keypoints"], cows


def _mice(build: Build, key: str, folder: str, table: str, turns: str) -> None:
    """Frames are dealt to the splits by `turns`, so that each split spans the video."""
    repository = build.repository(key)
    _, names, axes, *rows = (row for _, row in files.read_rows(*repository.fetch([f"{folder}/{table}"])))
    first, records = axes.index("x"), []
    rows = [row for row, split in zip(rows, itertools.cycle(turns.split())) if split == build.split]
    paths = [PurePosixPath(folder, *row[:first]) for row in rows]
    for row, path, photo in zip(rows, paths, repository.photos(paths), strict=True):
        points = np.array([cell or "nan" for cell in row[first:]], float).reshape(-1, 2)
        low, high = np.nanmin(points, 0), np.nanmax(points, 0)
        flagged = np.c_[np.nan_to_num(points), 2 * ~np.isnan(points[:, 0])]
        records.append((path.stem, photo, [_posed("mouse", (*low, *(high - low)), flagged)]))
    build.write(records, ["mouse"], keypoints=names[first::2])


def _posed(name: str, bbox: Any, points: np.ndarray) -> Mark:
    values, count = points.astype(float).round(1).ravel().tolist(), int(np.count_nonzero(points[:, 2]))
    return Mark(name, bbox, {"keypoints": values, "num_keypoints": count})


open_field = functools.partial(
    _mice,
    key="open-field",
    folder="examples/openfield-Pranav-2018-10-30",
    table="labeled-data/m4s1/CollectedData_Pranav.csv",
    turns="train val test test test val",
)
treadmill = functools.partial(
    _mice,
    key="treadmill",
    folder="data/mirror-mouse-example",
    table="CollectedData.csv",
    turns="train val test test train test test val test",
)


def heads(build: Build) -> None:
    """Animals with one head, warped to a square, and one from each photo. They go to the two splits by turns."""
    synset, labels, repository = (
        SYNSETS[build.name.split("/")[1]],
        build.repository("heads"),
        build.repository("animals"),
    )
    (truth,) = labels.fetch(labels.glob(f"code/data_input/*ILSVRC2013train/{synset}/truth_part01.mat"))
    animals: dict[str, tuple[PurePosixPath, dict[str, Any]]] = {}
    for number, entry in enumerate(matlab.load(truth, "truth"), 1):
        path = PurePosixPath(f"{synset}_obj/img/img/{number:05d}.jpg")
        if np.size(entry["pHW_center"]) == 2 and entry["obj"] and str(path) in repository.hashes:
            animals.setdefault(entry["obj"][0]["filename"], (path, entry))
    chosen, records = dict([*animals.values()][build.split == "test" :: 2]), []
    for (path, entry), photo in zip(chosen.items(), repository.photos(chosen), strict=True):
        x0, y0, x1, y1 = (int(entry["obj"][0]["bndbox"][0][side]) for side in ("xmin", "ymin", "xmax", "ymax"))
        (y, x), (height, width) = matlab.floats(entry["pHW_center"]), matlab.floats(entry["pHW_scale"])
        head = Mark("head", (x - 0.5 - width / 2, y - 0.5 - height / 2, width, height))  # MATLAB counts from 1.
        records.append((path.stem, photo.crop((x0, y0, x1, y1)).resize(_WARPED, Image.Resampling.BICUBIC), [head]))
    build.write(records, ["head"])
