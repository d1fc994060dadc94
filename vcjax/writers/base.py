"""What a format is given, and what it provides."""

import contextlib
import dataclasses
import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol

from vcjax.data import Dataset, Example
from vcjax.data.example import Id
from vcjax.data.video import Video
from vcjax.detection.detections import Detection
from vcjax.detection.parts import Part
from vcjax.store.guard import Outputs

Result = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Job:
    """What is known before the first photo is seen.

    Attributes:
        dataset: DATA. For a video it has no examples.
        parts: The model's, by name.
        ids: The category of each, which is DATA's where that has one.
        video: The video, if DATA is one.
        scenes: Whether the model takes a photo to hold any number of objects.
    """

    dataset: Dataset
    parts: Mapping[str, Part]
    ids: Mapping[str, Id]
    video: Video | None = None
    scenes: bool = False


@dataclasses.dataclass(frozen=True)
class Found:
    """What was found in one photo, strongest first.

    Attributes:
        example: The photo.
        detections: All that were asked for, weak ones included.
        results: The same, as COCO results.
        confident: Those that are worth a person's time.
    """

    example: Example
    detections: list[Detection]
    results: list[Result]
    confident: list[Detection]


Write = Callable[[Found], None]


class Format(Protocol):
    def claims(self, path: Path, job: Job) -> list[Path]:
        """The files that it will write. It refuses a job that it cannot do."""

    def writing(self, path: Path, job: Job, outputs: Outputs) -> contextlib.AbstractContextManager[Write]:
        """Takes each photo in turn. A file takes its place only once it is complete."""


@contextlib.contextmanager
def json_list(path: Path, outputs: Outputs, entries: Callable[[Found], Iterable[Result]]) -> Iterator[Write]:
    separators = itertools.chain([b""], itertools.repeat(b",\n"))
    with outputs.replacing(path) as file:
        file.write(b"[")
        yield lambda found: file.writelines(next(separators) + json.dumps(entry).encode() for entry in entries(found))
        file.write(b"]\n")
