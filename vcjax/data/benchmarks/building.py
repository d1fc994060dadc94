"""What a recipe is given, and how it writes its split: COCO in `annotations.json`, and JPEG photos.

A recipe fixes every random draw and every rounding, since published figures rest on its labels.
"""

import dataclasses
import json
import random
import shutil
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from PIL import Image

from vcjax.data import shapes
from vcjax.data.benchmarks.sources import PINS, Repository
from vcjax.errors import InputError
from vcjax.runtime.progress import log, track

ANNOTATIONS = "annotations.json"
_MOST_DRAWS = 10**5

Json = dict[str, Any]
T = TypeVar("T")


class Mark(NamedTuple):
    """A label: its part, its x, y, width and height, and more fields of its annotation."""

    name: str
    bbox: Any
    fields: Json = {}  # noqa: RUF012, since it is never changed


Record = tuple[str, Image.Image, Sequence[Mark]]


@dataclasses.dataclass(frozen=True)
class Build:
    """One split in the making.

    Attributes:
        name: NAME/SPLIT.
        folder: Where to write it.
        sources: Where fetched files are kept.
        locate: The folder of another split, by its name.
    """

    name: str
    folder: Path
    sources: Path
    locate: Callable[[str], Path]

    @property
    def split(self) -> str:
        return self.name.rpartition("/")[2]

    def repository(self, key: str) -> Repository:
        pin = PINS[key]
        log.warning("bench:%s uses %s, from %s. Licence: %s.", self.name, pin.credit, pin.repository, pin.licence)
        return Repository(pin, self.sources)

    def sibling(self, split: str) -> tuple[Path, Json]:
        folder = self.locate(f"{self.name.rpartition('/')[0]}/{split}")
        return folder, json.loads((folder / ANNOTATIONS).read_bytes())

    def write(
        self, records: Iterable[Record], names: Sequence[str], *, keypoints: Sequence[str] = (), exhaustive: bool = True
    ) -> None:
        """Writes new photos. Unless the labels are `exhaustive`, a part without one is unknown in its photo."""
        images: list[Json] = []
        annotations: list[Json] = []
        for id, (name, photo, marks) in enumerate(track(records, f"Building {self.name}"), 1):
            self.save(photo, file_name := f"images/{name}.jpg", quality=90)
            images.append({"id": id, "file_name": file_name, "width": photo.width, "height": photo.height})
            images[-1] |= {} if exhaustive else {"labelled_parts": sorted(mark.name for mark in marks)}
            for part, bbox, fields in marks:
                ids = {"id": len(annotations) + 1, "image_id": id, "category_id": names.index(part) + 1}
                place = {"bbox": [round(float(value), 1) for value in bbox], "area": round(float(bbox[2] * bbox[3]), 1)}
                annotations.append(ids | place | {"iscrowd": 0} | fields)
        categories = [{"id": id, "name": name} for id, name in enumerate(names, 1)]
        categories[0] |= {"keypoints": keypoints} if keypoints else {}
        self.finish({"info": {}, "images": images, "annotations": annotations, "categories": categories})

    def copy(self, document: Json, photos: Iterable[Path]) -> None:
        """Writes labels whose photos exist already."""
        for image, photo in zip(document["images"], photos, strict=True):
            shutil.copyfile(photo, self._place(image["file_name"]))
        self.finish(document)

    def save(self, photo: Image.Image, file_name: str, *, quality: int) -> None:
        photo.save(self._place(file_name), quality=quality)

    def finish(self, document: Json) -> None:
        self._place(ANNOTATIONS).write_text(json.dumps(document), "utf-8")

    def _place(self, file_name: str) -> Path:
        (path := self.folder / file_name).parent.mkdir(parents=True, exist_ok=True)
        return path


def dealt(
    items: Iterable[T], parts_of: Callable[[T], Collection[str]], sizes: dict[str, int], checked: Collection[str]
) -> tuple[dict[str, list[T]], list[str]]:
    """Splits at random until each part is on three photos of every `checked` split. It gives the parts too."""
    deck = list(items)
    names = sorted({name for item in deck for name in parts_of(item)})
    ends = np.cumsum(list(sizes.values()))
    for seed in range(_MOST_DRAWS):
        random.Random(seed).shuffle(deck)
        splits = {split: deck[end - size : end] for (split, size), end in zip(sizes.items(), ends, strict=True)}
        if all(sum(name in parts_of(item) for item in splits[split]) >= 3 for split in checked for name in names):
            return splits, names
    raise InputError("The benchmark's source has too few photos of some part.")


def masked(name: str, pixels: np.ndarray) -> list[Mark]:
    """A mask's label, unless it is a mere speck."""
    if np.count_nonzero(pixels) < 20:
        return []
    label = shapes.region(name, pixels)
    assert isinstance(label.mask, shapes.Outline)
    x0, y0, x1, y1 = label.box
    return [Mark(name, (x0, y0, x1 - x0, y1 - y0), {"segmentation": label.mask.segmentation})]


def dealt_masks(
    items: Sequence[T], marks_of: Callable[[T], Sequence[Mark]], train: int
) -> tuple[dict[str, list[T]], list[str]]:
    sizes = {"train": train, "val": min(20, (len(items) - train) // 3), "test": 60}
    return dealt(items, lambda item: [mark.name for mark in marks_of(item)], sizes, ["train"])
