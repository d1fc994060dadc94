"""Car Parts Segmentation, as car-bench, which follows the paper's protocol, and as whole photos with masks."""

import random
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np
from PIL import Image

from vcjax.data.benchmarks import hiding
from vcjax.data.benchmarks.building import Build, Mark, Record, dealt_masks, masked

_SIDE, _PART_SIDE, _MARGIN = 224, 100, 0.05
_LEVELS, _EMPTY_SCENES = (1, 5, 9), 20
_PARTS = (
    "back_bumper", "back_door", "back_glass", "back_light", "front_bumper", "front_door", "front_glass", "front_light",
    "hood", "mirror", "trunk", "wheel",
)  # fmt: skip


class _Car(NamedTuple):
    """A photo, the polygons of each part in it, and the hull of all its labels."""

    name: str
    photo: Image.Image
    parts: list[tuple[str, list[np.ndarray]]]
    hull: Image.Image

    @property
    def window(self) -> tuple[float, float, float, float]:
        x0, y0, x1, y1 = self.hull.getbbox() or (0, 0, *self.photo.size)
        margin = _MARGIN * min(x1 - x0, y1 - y0)
        return (
            max(x0 - margin, 0),
            max(y0 - margin, 0),
            min(x1 + margin, self.photo.width),
            min(y1 + margin, self.photo.height),
        )

    def centres(self) -> Iterator[tuple[str, np.ndarray]]:
        for name, polygons in self.parts:
            corners = np.concatenate(polygons)
            yield name, (corners.min(0) + corners.max(0)) / 2


def original(build: Build) -> None:
    """The source's own labels, with left and right apart."""
    repository, folder = build.repository("cars"), _folder(build.split)
    document = repository.json(f"{folder}/annotations.json")
    document["images"] = [image | {"file_name": image["path"]} for image in document["images"]]
    build.copy(document, repository.fetch(f"{folder}/{image['path']}" for image in document["images"]))


def cropped(build: Build) -> None:
    split, _, level = build.split.partition("-l")
    crops = map(_crop, _cars(build, split))
    build.write(_covered(build, list(crops), int(level)) if level else (record for record, _ in crops), _PARTS)


def scaled(build: Build) -> None:
    """Each test car at a random size and place in a scene, and then scenes with no car."""
    rng, scenes, records = np.random.default_rng(0), hiding.scenes(build), list[Record]()
    for car in _cars(build, "test"):
        start, end = np.reshape(car.window, (2, 2))
        short, fits = (end - start).min(), (hiding.SCENE / (end - start)).min()
        scale = np.exp(rng.uniform(np.log(_SIDE / 2 / short), np.log(fits)))
        left, top = np.rint(rng.uniform(0, hiding.SCENE - scale * (end - start)) - scale * start).astype(int).tolist()
        scene, size = scenes[rng.integers(len(scenes))].copy(), np.rint(np.multiply(car.photo.size, scale)).astype(int)
        scene.paste(car.photo.resize(size.tolist(), Image.Resampling.BICUBIC), (left, top))
        side = _PART_SIDE * scale * short / _SIDE
        marks = [Mark(name, (*(at * scale + (left, top) - side / 2), side, side)) for name, at in car.centres()]
        records.append((car.name, scene, marks))
    records += [(f"empty{number}", scene, []) for number, scene in enumerate(scenes[:_EMPTY_SCENES])]
    build.write(records, _PARTS)


def ten(build: Build) -> None:
    """The first, second or third draw of ten training photos that has each part on two of them."""
    (folder, document), rng, good = build.sibling("train"), random.Random(0), 0
    while good <= "abc".index(build.split[-1]):
        ids = {image["id"]: image for image in rng.sample(document["images"], 10)}
        labels = [label for label in document["annotations"] if label["image_id"] in ids]
        shown = [kind for kind, _ in {(label["category_id"], label["image_id"]) for label in labels}]
        good += all(shown.count(kind["id"]) >= 2 for kind in document["categories"])
    images = list(ids.values())
    build.copy(document | {"images": images, "annotations": labels}, (folder / x["file_name"] for x in images))


def masks(build: Build) -> None:
    """The source's test photos, whole."""

    def record(car: _Car) -> Record:
        drawn = ((name, np.asarray(hiding.filled(car.photo.size, polygons)) > 0) for name, polygons in car.parts)
        return car.name, car.photo, [mark for name, pixels in drawn for mark in masked(name, pixels)]

    splits, names = dealt_masks([*map(record, _cars(build, "test"))], lambda record: record[2], train=20)
    build.write(splits[build.split], names)


def _folder(split: str) -> str:
    return "trainingset" if split == "train" else "testset"


def _cars(build: Build, split: str) -> Iterator[_Car]:
    """Left and right become one part. One annotation may hold several wheels, and tailgates are too rare to keep."""
    repository, folder = build.repository("cars"), _folder(split)
    document = repository.json(f"{folder}/annotations.json")
    names = {kind["id"]: kind["name"].replace("left_", "").replace("right_", "") for kind in document["categories"]}
    photos = repository.photos(f"{folder}/{image['path']}" for image in document["images"])
    for image, photo in zip(document["images"], photos, strict=True):
        parts, corners = [], []
        for label in (label for label in document["annotations"] if label["image_id"] == image["id"]):
            polygons = [np.reshape(polygon, (-1, 2)) for polygon in label["segmentation"] if len(polygon) >= 6]
            corners += polygons
            if polygons and (name := names[label["category_id"]]) in _PARTS:
                parts += [(name, [polygon]) for polygon in polygons] if name == "wheel" else [(name, polygons)]
        if parts:
            yield _Car(
                PurePosixPath(image["path"]).stem, photo, parts, hiding.hull(photo.size, np.concatenate(corners))
            )


def _crop(car: _Car) -> tuple[Record, np.ndarray]:
    """The car at a short side of 224, with its parts as squares; and where in that it is."""
    start, end = np.reshape(window := car.window, (2, 2))
    scale = _SIDE / (end - start).min()
    size = np.rint((end - start) * scale).astype(int).tolist()
    marks = [
        Mark(name, (*((at - start) * scale - _PART_SIDE / 2), _PART_SIDE, _PART_SIDE)) for name, at in car.centres()
    ]
    hull = np.asarray(car.hull.resize(size, Image.Resampling.NEAREST, window)) > 0
    return (car.name, car.photo.resize(size, Image.Resampling.BICUBIC, window), marks), hull


def _covered(build: Build, crops: list[tuple[Record, np.ndarray]], level: int) -> Iterator[Record]:
    """The levels share one stream of random numbers, so the lower ones are drawn too."""
    rng, stock = np.random.default_rng(0), hiding.occluders(build)
    for drawn in _LEVELS[: _LEVELS.index(level) + 1]:
        for (name, photo, marks), hull in crops:
            photo, hidden = hiding.cover(photo, hull, (0, 0, *photo.size), stock, drawn, rng)
            if drawn == level:
                yield name, photo, [_with_share(mark, hidden) for mark in marks]


def _with_share(mark: Mark, hidden: np.ndarray) -> Mark:
    x, y, width, height = mark.bbox
    share = hidden[max(int(y), 0) : int(y + height), max(int(x), 0) : int(x + width)].mean()
    return mark._replace(fields={"occluded_fraction": round(float(share), 2)})
