"""The objects that can be asked about."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterable, Sequence

import numpy as np

from vcjax.asking import marks
from vcjax.asking.answers import Answer, Kind, object_key
from vcjax.data.example import Box, Example, Label
from vcjax.data.photo import Photo
from vcjax.errors import InputError
from vcjax.features.views import View
from vcjax.geometry import boxes


@dataclasses.dataclass(frozen=True)
class Subject:
    """One object, or a whole photo. It carries no labels, so nothing that learns from it can peek at them."""

    photo: Photo
    region: Box

    @functools.cached_property
    def key(self) -> str:
        return object_key(self.photo.digest, self.region)


def subjects_of(example: Example, *, whole: bool) -> list[Subject]:
    """Each object of a photo; or the photo itself, if it has no object boxes or is wanted `whole`."""
    crops: list[Box | None] = [] if whole else [label.box for label in example.objects if not label.ignore]
    return [Subject(example.photo, View.of(example.photo, crop).crop) for crop in crops or [None]]


def make_pool(examples: Iterable[Example], *, whole: bool) -> list[Subject]:
    """The subjects of many photos. Copies of a photo count once."""
    pool: dict[str, Subject] = {}
    for example in examples:
        for subject in subjects_of(example, whole=whole):
            pool.setdefault(subject.key, subject)
    return list(pool.values())


def with_answered(pool: Sequence[Subject], answers: Iterable[Answer]) -> list[Subject]:
    """Adds the subjects of answers that were given about other data, where their photos can still be found."""
    keys, photos = {subject.key for subject in pool}, {subject.photo.digest: subject.photo for subject in pool}
    earlier = []
    for answer in answers:
        if answer.key in keys or answer.kind is Kind.SKIPPED:
            continue
        with contextlib.suppress(InputError):
            photo = photos.get(answer.digest) or (answer.path and Photo.from_path(answer.path, answer.name))
            if photo and photo.digest == answer.digest:
                earlier.append(Subject(photo, answer.region))
    return [*pool, *earlier]


def belongs(label: Label, example: Example, region: Box) -> bool:
    """Whether a photo's part is one of those of a subject's region."""
    if region == (0, 0, example.photo.width, example.photo.height):
        return True
    if label.instance is not None:
        return View.of(example.photo, example.objects[label.instance].box).crop == region
    center = boxes.centers(np.array(label.box))
    return bool(np.all((region[:2] <= center) & (center <= region[2:])))


def true_boxes(example: Example, subject: Subject, part: str) -> np.ndarray | None:
    """The labelled boxes of a part on one of a photo's subjects, or None if nobody looked for it."""
    if part not in example.labelled:
        return None
    labels = [label for label in example.parts if label.name == part and not label.ignore]
    return np.reshape([label.box for label in labels if belongs(label, example, subject.region)], (-1, 4))


def as_answer(example: Example, subject: Subject, parts: Iterable[str]) -> Answer:
    """What a photo's labels say of some parts on one of its subjects. It is about those that somebody looked for."""
    known, region = tuple(part for part in parts if part in example.labelled), subject.region
    labels = [own for own in example.parts if own.name in known and not own.ignore and belongs(own, example, region)]
    found = tuple(mark for mark in map(marks.of_label, labels) if marks.lies_in(mark, region))
    kind, template = (Kind.CORRECT, 1) if found else (Kind.ABSENT, None)
    return Answer(example.photo.digest, example.photo.name, None, region, kind, known, found, template)
