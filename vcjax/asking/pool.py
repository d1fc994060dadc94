"""The objects that can be asked about."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterable, Sequence

import numpy as np

from vcjax.asking.answers import Answer, Kind, object_key
from vcjax.data.example import Box, Example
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


def true_boxes(example: Example, subject: Subject, part: str) -> np.ndarray | None:
    """The labelled boxes of a part on one of a photo's subjects, or None if nobody looked for it."""
    if part not in example.labelled:
        return None
    whole = subject.region == (0, 0, example.photo.width, example.photo.height)

    def belongs(box: Box, instance: int | None) -> bool:
        if instance is not None:
            return View.of(example.photo, example.objects[instance].box).crop == subject.region
        center = boxes.centers(np.array(box))
        return bool(np.all((subject.region[:2] <= center) & (center <= subject.region[2:])))

    labels = [label for label in example.parts if label.name == part and not label.ignore]
    return np.reshape([label.box for label in labels if whole or belongs(label.box, label.instance)], (-1, 4))
