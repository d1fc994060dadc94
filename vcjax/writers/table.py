"""A CSV with a row for each detection."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pycocotools import mask as runs

from vcjax.store import spreadsheet
from vcjax.store.guard import Outputs
from vcjax.writers.base import Job, Result, Write

_ALWAYS = ("file_name", "part", "score", "x", "y", "width", "height", "occlusion", "visibility")


def claims(path: Path, job: Job) -> list[Path]:
    return [path]


@contextlib.contextmanager
def writing(path: Path, job: Job, outputs: Outputs) -> Iterator[Write]:
    columns = _columns(job)
    with outputs.replacing(path) as file:
        file.write(spreadsheet.to_csv(columns, []))
        yield lambda found: file.writelines(
            spreadsheet.csv_line([*map(_cells(result).get, columns)]) for result in found.results
        )


def _columns(job: Job) -> list[str]:
    """Further columns come last, and only if they can be filled, for programs that read the first ones by place."""
    forms = {part.form for part in job.parts.values()}
    further = {
        ("point_x", "point_y"): "point" in forms,
        ("mask_area",): "mask" in forms,
        ("object_id", "object"): job.scenes or any(part.object for part in job.parts.values()),
        ("frame", "time"): job.video,
    }
    return [*_ALWAYS, *(name for names, wanted in further.items() if wanted for name in names)]


def _cells(result: Result) -> dict[str, Any]:
    cells = result | dict(zip(("x", "y", "width", "height"), result["bbox"], strict=True))
    cells["point_x"], cells["point_y"] = result.get("point", (None, None))
    return cells | ({"mask_area": int(runs.area(result["segmentation"]))} if "segmentation" in result else {})
