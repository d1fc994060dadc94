"""DeepLabCut's results for one animal: a row for each frame, with x, y and likelihood for each part."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from vcjax.data import shapes
from vcjax.data.video import VideoFrame
from vcjax.runtime.progress import log
from vcjax.store import spreadsheet
from vcjax.store.guard import Outputs
from vcjax.writers.base import Found, Job, Write


def claims(path: Path, job: Job) -> list[Path]:
    return [path] if job.video else [path, _names_path(path)]


@contextlib.contextmanager
def writing(path: Path, job: Job, outputs: Outputs) -> Iterator[Write]:
    columns, crowded = [("vcjax", part, axis) for part in job.parts for axis in ("x", "y", "likelihood")], 0
    names: list[str] = []

    def write(found: Found) -> None:
        nonlocal crowded
        crowded += len({detection.part for detection in found.confident}) < len(found.confident)
        best = {d.part: (*(d.point or shapes.centre(d.box)), d.score) for d in reversed(found.detections)}
        row = found.example.index if isinstance(found.example, VideoFrame) else len(names)
        names.extend([] if job.video else [found.example.photo.name])
        cells = (cell for part in job.parts for cell in best.get(part, (None, None, 0.0)))
        file.write(spreadsheet.csv_line([row, *cells]))

    with outputs.replacing(path) as file:
        file.writelines(map(spreadsheet.csv_line, zip(("scorer", "bodyparts", "coords"), *columns, strict=True)))
        yield write
    if not job.video:
        with outputs.replacing(_names_path(path)) as file:
            file.write(spreadsheet.to_csv(("row", "file_name"), enumerate(names)))
    if crowded:
        log.warning("%d frames show some part more than once, and %s holds only the strongest.", crowded, path)


def _names_path(path: Path) -> Path:
    """The `movement` package needs numbered rows and no other column, so the photos are named beside the table."""
    return path.with_name(f"{path.stem}.photos.csv")
