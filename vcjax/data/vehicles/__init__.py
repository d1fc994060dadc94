"""Drawn vehicles with labelled parts, for trying vcjax without a data set."""

import os
from pathlib import Path

from vcjax.data.example import Dataset, Example
from vcjax.data.export import write_coco
from vcjax.data.photo import Photo
from vcjax.data.vehicles.picture import draw
from vcjax.data.vehicles.vehicle import PARTS
from vcjax.errors import require_range
from vcjax.store import folders

__all__ = ["write"]


def write(
    folder: str | os.PathLike[str], count: int, *, seed: int, occluded: bool = False, mixed: bool = False
) -> Path:
    """Draws side views of cars, pickups, vans and buses, 224 pixels high, with tight boxes round five parts.

    Args:
        folder: Where to write `images/` and `annotations.json`. Only an earlier call's files are replaced.
        count: How many to draw. A larger count adds to the vehicles of a smaller one.
        seed: Decides the vehicles, which are the same whether `occluded` or not. Test on another seed's.
        occluded: Whether props hide 30 to 60% of each body. Hidden parts stay labelled, with `occluded_fraction`.
        mixed: Whether `front_window` and `wheel` are labelled as masks, and `headlight` as a point, in place of boxes.

    Returns:
        The path of the COCO file.
    """
    require_range("count", count, 1, 10**6)
    folder, names = Path(folder).expanduser(), [f"images/{number:04}.png" for number in range(1, count + 1)]
    with folders.replacing(folder, [*names, "annotations.json"]) as aside:
        examples = []
        for number, name in enumerate(names, 1):
            picture, parts = draw(seed, number, occluded=occluded, mixed=mixed)
            picture.save(aside / name, compress_level=1)
            photo = Photo.from_path(aside / name, name)
            examples.append(Example(number, photo, tuple(parts), labelled=frozenset(PARTS)))
        ids = {name: id for id, name in enumerate(PARTS, 1)}
        write_coco(Dataset(str(folder), "coco", tuple(examples), ids), aside / "annotations.json")
    return folder / "annotations.json"
