"""The files that `detect` writes. Each replaces only a file of its own kind."""

import itertools
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from PIL import Image

from vcjax.data import Dataset, Example
from vcjax.data.example import Box, Id
from vcjax.errors import InputError
from vcjax.pipeline import files
from vcjax.pipeline.detections import Cue, Detection
from vcjax.pipeline.progress import log, track
from vcjax.pipeline.spreadsheet import to_csv

Result = dict[str, Any]

_COLUMNS = ("file_name", "part", "score", "x", "y", "width", "height", "occlusion", "visibility")
_SIGNATURE = b"Detections drawn by vcjax"


def category_ids(dataset: Dataset, model_parts: Mapping[str, Id]) -> dict[str, Id]:
    """DATA's id for each of the model's parts. One that DATA lacks keeps the model's id, unless that is taken."""
    ids = {part: dataset.parts[part] for part in model_parts if part in dataset.parts}
    taken = {*dataset.parts.values()}
    unused = (number for number in itertools.count(1) if number not in taken | {*model_parts.values()})
    missing = {part: next(unused) if own in taken else own for part, own in model_parts.items() if part not in ids}
    if missing and dataset.parts:
        log.warning("%s has no part named %s, so those get ids of their own.", dataset.source, ", ".join(missing))
    return ids | missing


def to_result(example: Example, detection: Detection, ids: Mapping[str, Id]) -> Result:
    result = {
        "image_id": example.id,
        "category_id": ids[detection.part],
        "bbox": _xywh(detection.box),
        "score": detection.score,
        "file_name": example.photo.name,
        "part": detection.part,
    }
    if detection.occlusion is not None:
        result |= {"occlusion": detection.occlusion, "visibility": detection.visibility}
    if why := detection.explanation:
        result["explanation"] = {
            "support": [*map(_cue, why.support)],
            "switched_off": [*map(_cue, why.switched_off)],
            "occluder": {"bbox": _xywh(why.region), "cells": why.occluder.astype(float).round(2).tolist()},
        }
    return result


def check_results_path(path: Path) -> None:
    def is_results(content: bytes) -> bool:
        try:
            found = json.loads(content)
        except ValueError:
            return False
        return isinstance(found, list) and all(isinstance(r, dict) and {"part", "score"} <= r.keys() for r in found)

    _refuse_unless(path, not path.is_file() or path.stat().st_size == 0 or is_results(path.read_bytes()))


def write_results(path: Path, results: Iterable[Result]) -> None:
    files.write_text(path, "[" + ",\n".join(json.dumps(result) for result in results) + "]\n")


def check_csv_path(path: Path) -> None:
    _refuse_unless(
        path, not path.is_file() or to_csv(_COLUMNS, []).startswith(path.read_bytes()[: len(to_csv(_COLUMNS, []))])
    )


def write_csv(path: Path, results: Iterable[Result]) -> None:
    rows = (
        [r["file_name"], r["part"], r["score"], *r["bbox"], r.get("occlusion"), r.get("visibility")] for r in results
    )
    with files.replacing(path) as file:
        file.write(to_csv(_COLUMNS, rows))


def picture_paths(folder: Path, examples: Sequence[Example]) -> list[Path]:
    """Where each photo's picture goes: under its own name, always inside `folder`."""
    if folder.is_file():
        raise InputError(f"{folder} is a file, and the pictures need a folder.")
    paths: dict[Path, None] = {}
    for example in examples:
        name = PurePosixPath(*(piece for piece in PurePosixPath(example.photo.name).parts if piece not in ("/", "..")))
        numbered = (folder / name.parent / f"{name.stem}.detections{n or ''}.jpg" for n in itertools.count())
        path = next(path for path in numbered if path not in paths)
        _refuse_unless(path, not path.is_file() or _SIGNATURE in path.read_bytes()[:1024])
        paths[path] = None
    return [*paths]


def write_pictures(paths: Sequence[Path], pictures: Iterable[Image.Image]) -> None:
    for path, picture in zip(track(paths, "Drawing"), pictures, strict=True):
        with files.replacing(path, durable=False) as file:
            picture.save(file, "JPEG", quality=90, comment=_SIGNATURE)


def _refuse_unless(path: Path, replaceable: bool) -> None:
    if path.is_dir() or not replaceable:
        raise InputError(f"{path} exists, and `vcjax detect` did not write it. Choose another name, or remove it.")


def _xywh(box: Box) -> list[float]:
    return [round(value, 2) for value in (box[0], box[1], box[2] - box[0], box[3] - box[1])]


def _cue(cue: Cue) -> dict[str, Any]:
    return {"concept": cue.concept, "bbox": _xywh(cue.box), "weight": round(cue.weight, 4)}
