"""The one place that decides whether a path may be written: never an input, never a file that vcjax did not make.

A file is known by what it holds, so it is still known after a move or a copy, and no list of outputs is kept anywhere.
"""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from vcjax.errors import InputError

# A kind of output. Given an existing file, it says why that must be kept, or gives "" for an earlier output.
Kind = Callable[[Path], str]

FOREIGN = "this command did not write it"
CHANGED = "it was changed after vcjax wrote it"

_SEAL = re.compile(rb'\{"vcjax_seal": "(\w+) (\w+)", ')
_UNSEALED_LABELS = b'{"info": {}, "vcjax_format": 1'  # How version 0.1 began them, whichever command it was.


def check(outputs: Iterable[tuple[Path | None, Kind]], inputs: Iterable[Path] = ()) -> None:
    """Raises `InputError` unless each path is free, or holds an earlier output of its kind and is none of `inputs`."""
    places, existing = set(), {}
    for path, kind in outputs:
        if path is None:
            continue
        if (place := path.parent.resolve() / path.name) in places:
            raise InputError(f"{path}: it cannot hold two outputs.")
        places.add(place)
        above = next(folder for folder in place.parents if os.path.lexists(folder))
        if not above.is_dir():
            raise InputError(f"{above}: it is not a folder, and one is needed there.")
        if not os.path.lexists(path):
            continue
        if reason := FOREIGN if not path.is_file() else path.stat().st_size and kind(path):
            raise InputError(f"{path}: {reason}, so it is kept. Move it, or write somewhere else.")
        existing[_identity(path)] = path
    for source in inputs if existing else ():
        if source.is_file() and (path := existing.get(_identity(source))):
            raise InputError(f"{path}: it is part of the data that is being read, so it is kept. Write somewhere else.")


def starting(pattern: bytes) -> Kind:
    """Files whose first bytes match `pattern`. It suits what a rerun makes again, such as results and pictures."""

    def reason(path: Path) -> str:
        with path.open("rb") as file:
            return "" if re.match(pattern, file.read(8192), re.DOTALL) else FOREIGN

    return reason


def seal(document: dict[str, Any], command: str) -> bytes:
    """Labels as JSON that says which command wrote it, and shows whether anybody has changed it since."""
    body = json.dumps(document).encode()[1:]
    return f'{{"vcjax_seal": "{command} {_digest(body)}", '.encode() + body


def labels(command: str, boxes: Iterable[tuple[float, ...]], *, strict: bool = False) -> Kind:
    """COCO files that `command` sealed. Labels may be days of work, so looking like an output is not enough.

    Args:
        command: As given to `seal`.
        boxes: The parts' boxes that are safe elsewhere. A file from before there were seals must hold no others.
        strict: Whether that holds for a sealed file too.
    """

    def reason(path: Path) -> str:
        content = path.read_bytes()
        sealed = _SEAL.match(content)
        if not (sealed[1].decode() == command if sealed else content.startswith(_UNSEALED_LABELS)):
            return FOREIGN
        if sealed and sealed[2].decode() != _digest(content[sealed.end() :]):
            return CHANGED
        try:
            lost = (strict or not sealed) and _corners(json.loads(content)) - {_corner(box) for box in boxes}
        except (ValueError, KeyError, TypeError):
            return CHANGED
        return "it holds labels that would be lost" if lost else ""

    return reason


def _corners(document: dict[str, Any]) -> set[tuple[float, float]]:
    """Where the parts that people labelled are."""
    objects = {category["id"] for category in document["categories"] if category.get("role") == "object"}
    return {
        _corner(label["bbox"])
        for label in document["annotations"]
        if not (label["category_id"] in objects or label.get("predicted") or label.get("iscrowd"))
    }


def _corner(box: tuple[float, ...]) -> tuple[float, float]:
    return round(float(box[0]), 6), round(float(box[1]), 6)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def _identity(path: Path) -> tuple[int, int]:
    """The same for every name of a file: links, and other letter case where that is ignored."""
    status = path.stat()
    return status.st_dev, status.st_ino
