"""Answers and predictions as labels of the pool's photos."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path

from vcjax.asking.answers import Answer, Kind
from vcjax.asking.pool import subjects_of
from vcjax.data.example import Box, Dataset, Example, Label
from vcjax.data.photo import Photo
from vcjax.errors import InputError
from vcjax.runtime.progress import log, track

_MOST_NAMED = 20


@dataclasses.dataclass(frozen=True)
class Knowledge:
    """What is known of one part: answers and predicted boxes, by the key of their object."""

    answers: Mapping[str, Answer]
    predictions: Mapping[str, Sequence[Box]]
    whole: bool


def labelled(dataset: Dataset, parts: Mapping[str, Knowledge]) -> Dataset:
    """The data's photos and objects, with these labels in place of its own. Lost photos are named, and left out."""
    examples, lost = [], []
    for example in track(dataset.examples, "Labelling photos"):
        if not is_in_place(example.photo):
            lost.append(example.photo.name)
            continue
        labels = {name: _labels(example, name, known) for name, known in parts.items()}
        looked_for = frozenset(name for name, own in labels.items() if own is not None)
        found = tuple(label for own in labels.values() for label in own or ())
        examples.append(dataclasses.replace(example, parts=found, labelled=looked_for))
    if lost:
        log.warning(
            "The labels leave out %s: renamed, changed or deleted since the questions began. The answers are kept, "
            "and the next `vcjax ask` finds a renamed photo again.",
            ", ".join(lost[:_MOST_NAMED]) + f" and {len(lost) - _MOST_NAMED} more" * (len(lost) > _MOST_NAMED),
        )
    return Dataset(dataset.source, "coco", tuple(examples), {name: number for number, name in enumerate(parts, 1)})


def is_in_place(photo: Photo) -> bool:
    """Whether its file still holds the photo that was asked about. Another may have taken its name."""
    if photo.path is None:
        return True
    try:
        status = photo.path.stat()
        return _digest(photo.path, (status.st_ino, status.st_size, status.st_mtime_ns)) == photo.digest
    except (OSError, InputError):
        return False


@functools.cache
def _digest(path: Path, version: object) -> str:
    return Photo.from_path(path).digest


def _labels(example: Example, part: str, known: Knowledge) -> list[Label] | None:
    """None means unknown. An empty list means that a person found the part absent."""
    subjects = subjects_of(example, whole=known.whole)
    answers = {s: a for s in subjects if (a := known.answers.get(s.key)) and a.kind is not Kind.SKIPPED}
    labels = [Label(part, box) for answer in answers.values() for box in answer.boxes]
    for subject in subjects:
        if subject in answers:
            continue
        labels += [
            Label(part, (x0, y0, x1, y1), predicted=True) for x0, y0, x1, y1 in known.predictions.get(subject.key, ())
        ]
        if answers:  # The photo counts as labelled, so its other objects must not pass for negatives.
            labels.append(Label(part, subject.region, ignore=True))
    return labels if labels or answers else None
