"""A workdir's `labels.json`, which is the last copy of its answers if their own file is lost."""

import contextlib
import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from vcjax.data.example import Box
from vcjax.errors import InputError
from vcjax.store import guard


def claim(path: Path, answered: Iterable[Box]) -> guard.Outputs:
    """The file must hold no box but those `answered`. It may then be DATA too, as in `ask D --workdir D`."""
    if _labelled(path) - set(map(_corner, answered)):
        raise InputError(f"{path}: it holds labels that would be lost, so it is kept. Move it, or use another workdir.")
    return guard.Outputs([(path, "workdir's answers")])


def _labelled(path: Path) -> set[tuple[float, float]]:
    """Where the parts that people labelled are. A file that is not COCO is left to the guard."""
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        document = json.loads(path.read_bytes())
        objects = {category["id"] for category in document["categories"] if category.get("role") == "object"}
        return {
            _corner(label["bbox"])
            for label in document["annotations"]
            if not (label["category_id"] in objects or label.get("predicted") or label.get("iscrowd"))
        }
    return set()


def _corner(box: Sequence[float]) -> tuple[float, float]:
    return round(float(box[0]), 6), round(float(box[1]), 6)
