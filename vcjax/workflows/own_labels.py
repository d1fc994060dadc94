"""A workdir's `labels.json`, which is the last copy of its answers if their own file is lost."""

import contextlib
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from vcjax.data.example import Box
from vcjax.errors import InputError
from vcjax.store import guard

_COPIES = "vcjax_copies"


def claim(path: Path, answered: Iterable[Box]) -> guard.Outputs:
    """The file must hold no label but those `answered`, and copies. It may then be DATA, as in `ask D --workdir D`."""
    places = set()
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):  # It is left to the guard.
        places = _labelled(json.loads(path.read_bytes()))
    if places - set(map(_corner, answered)):
        raise InputError(f"{path}: it holds labels that would be lost, so it is kept. Move it, or use another workdir.")
    return guard.Outputs([(path, "workdir's answers")])


def noting_copies(encoded: bytes, answered: Iterable[Box]) -> bytes:
    """A COCO file that says which of its labels are only copies of the data's."""
    copies = _labelled(document := json.loads(encoded)) - set(map(_corner, answered))
    return json.dumps(document | {_COPIES: sorted(copies)}).encode() if copies else encoded


def _labelled(document: Any) -> set[tuple[float, float]]:
    """Where the parts that people labelled are."""
    objects, places = {category["id"] for category in document["categories"] if category.get("role") == "object"}, []
    for label in (own for own in document["annotations"] if not (own.get("predicted") or own.get("iscrowd"))):
        (x, y, width, height), points = label["bbox"], label.get("keypoints") or ()
        places += [points[at : at + 2] for at in range(0, len(points), 3) if points[at + 2]]
        if label["category_id"] not in objects:
            places.append((x + width / 2, y + height / 2) if label.get("point") else (x, y))
    return set(map(_corner, places)) - set(map(_corner, document.get(_COPIES, ())))


def _corner(box: Sequence[float]) -> tuple[float, float]:
    return round(float(box[0]), 6), round(float(box[1]), 6)
