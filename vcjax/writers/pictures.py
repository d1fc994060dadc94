"""The confident detections, drawn on their photos or on their video."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from PIL import Image

from vcjax.data import Example, video
from vcjax.errors import InputError
from vcjax.store.guard import Outputs
from vcjax.writers.base import Found, Job, Write

_SIGNATURE = "Detections drawn by vcjax"
_VIDEO_SUFFIXES = (".avi", ".flv", ".h264", ".m4v", ".mkv", ".mov", ".mp4", ".mpg", ".mts", ".ts", ".webm", ".wmv")


def claims(path: Path, job: Job) -> list[Path]:
    return [_video_path(path, job.video)] if job.video else [*_photo_paths(path, job.dataset.examples).values()]


@contextlib.contextmanager
def writing(path: Path, job: Job, outputs: Outputs) -> Iterator[Write]:
    from vcjax.report.drawing import draw_detections  # matplotlib is slow to import.

    def drawn(found: Found) -> Image.Image:
        return draw_detections(found.example.photo.read(), found.confident, [*job.parts])

    def write_photo(found: Found) -> None:
        with outputs.replacing(paths[id(found.example)], durable=False) as file:
            drawn(found).save(file, "JPEG", quality=90, comment=_SIGNATURE)

    if job.video:
        target = _video_path(path, job.video)
        with outputs.replacing(target) as file, video.encoding(file, job.video, _SIGNATURE) as add:
            yield lambda found: add(found.example, drawn(found))
    else:
        paths = _photo_paths(path, job.dataset.examples)
        yield write_photo


def _video_path(path: Path, source: video.Video) -> Path:
    if path.suffix.lower() not in _VIDEO_SUFFIXES or path.is_dir():
        return path / f"{source.path.stem}.detections.mp4"
    if path.suffix.lower() != ".mp4":
        raise InputError(f"{path}: the video is written as MP4, so its name must end in .mp4.")
    return path


def _photo_paths(folder: Path, examples: Sequence[Example]) -> dict[int, Path]:
    """Where each example's picture goes, by its `id`: under its own name, and always inside `folder`."""
    paths: dict[Path, None] = {}
    for example in examples:
        name = PurePosixPath(*(piece for piece in PurePosixPath(example.photo.name).parts if piece.strip("/.")))
        numbered = (
            folder / name.parent / f"{name.stem}{f'-{n}' if n else ''}.detections.jpg" for n in itertools.count()
        )
        paths[next(path for path in numbered if path not in paths)] = None
    return dict(zip(map(id, examples), paths, strict=True))
