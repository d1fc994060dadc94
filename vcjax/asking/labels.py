"""Answers as labels of photos, beside those that the data has: to learn from, and to export."""

import collections
import dataclasses
import functools
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from vcjax.asking import marks
from vcjax.asking.answers import Answer
from vcjax.asking.marks import Mark
from vcjax.asking.pool import belongs, make_pool, subjects_of, with_answered
from vcjax.data import shapes
from vcjax.data.collector import next_id
from vcjax.data.example import Box, Dataset, Example, Id, Label
from vcjax.data.photo import Photo
from vcjax.errors import InputError
from vcjax.features.views import View
from vcjax.runtime.progress import log, track

_MOST_NAMED = 20


def without_labels(example: Example) -> Example:
    return dataclasses.replace(example, parts=(), labelled=frozenset())


def to_learn_from(datasets: Sequence[Dataset], answers: Collection[Answer], parts: Iterable[str]) -> Dataset:
    """The labelled and the answered photos that can still be found, with those of `parts` that any of them shows.

    Of a photo that several data sets have labelled, the first one's labels count.
    """
    known: dict[str, Example] = {}
    for example in (example for dataset in datasets for example in dataset.examples):
        if (first := known.setdefault(example.photo.digest, example)) is not example and not first.labelled:
            known[example.photo.digest] = example if example.labelled else first
    for subject in with_answered(make_pool(known.values(), whole=True), answers):
        known.setdefault(subject.photo.digest, Example(0, subject.photo))
    said, ids = _by_photo(answers), _ids(datasets, parts)
    examples = [_corrected(example, said[digest], ids) for digest, example in known.items()]
    examples = [example for example in examples if example.labelled and is_in_place(example.photo)]
    shown = {label.name for example in examples for label in example.parts if not label.ignore}
    examples = [_corrected(example, (), shown) for example in examples]
    twins = {part: twin for dataset in datasets for part, twin in dataset.mirror_parts.items()}
    parts = {part: id for part, id in ids.items() if part in shown}
    return Dataset(datasets[0].source, "answers", tuple(examples), parts, mirror_parts=twins)


def to_export(
    dataset: Dataset, answers: Iterable[Answer], parts: Iterable[str], guesses: Mapping[str, Sequence[Mark]]
) -> Dataset:
    """The data as the answers correct it, and the `guesses` by their subject's key. It leaves out lost photos."""
    said, ids, examples, lost = _by_photo(answers), _ids([dataset], [*dataset.parts, *parts]), [], []
    for example in track(dataset.examples, "Labelling photos"):
        if not is_in_place(example.photo):
            lost.append(example.photo.name)
            continue
        subjects = {*subjects_of(example, whole=False), *subjects_of(example, whole=True)}
        example = _corrected(example, said[example.photo.digest], ids)
        guessed = tuple(
            _label(mark, example, subject.region, predicted=True)
            for subject in sorted(subjects, key=lambda subject: subject.key)
            for mark in guesses.get(subject.key, ())
        )
        looked_for = example.labelled | {label.name for label in guessed}
        examples.append(dataclasses.replace(example, parts=example.parts + guessed, labelled=looked_for))
    if lost:
        log.warning(
            "The labels leave out %s: renamed, changed or deleted since the questions began. The answers are kept, "
            "and the next `vcjax ask` finds a renamed photo again.",
            ", ".join(lost[:_MOST_NAMED]) + f" and {len(lost) - _MOST_NAMED} more" * (len(lost) > _MOST_NAMED),
        )
    return Dataset(dataset.source, "coco", tuple(examples), ids, mirror_parts=dataset.mirror_parts)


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


def _by_photo(answers: Iterable[Answer]) -> dict[str, list[Answer]]:
    said = collections.defaultdict(list)
    for answer in answers:
        said[answer.digest].append(answer)
    return said


def _ids(datasets: Sequence[Dataset], parts: Iterable[str]) -> dict[str, Id]:
    """A part keeps the data's id, unless another has taken it."""
    given = {part: id for dataset in datasets for part, id in dataset.parts.items()}
    ids: dict[str, Id] = {}
    for part in dict.fromkeys(parts):
        is_free = part in given and given[part] not in ids.values()
        ids[part] = given[part] if is_free else next_id([*given.values(), *ids.values()])
    return ids


def _corrected(example: Example, answers: Sequence[Answer], parts: Collection[str]) -> Example:
    """A photo's labels of `parts`, with each answer's in the place of those that it is about."""
    labels, whole = [*example.parts], (0, 0, example.photo.width, example.photo.height)
    for answer in answers:
        if answer.region != whole and answer.region not in _regions(example):
            found = Label("object", answer.region, instance=len(example.objects))
            example = dataclasses.replace(example, objects=(*example.objects, found))
        old = [a for a in labels if a.name in answer.parts and not a.ignore and belongs(a, example, answer.region)]
        untouched = {marks.of_label(label): label for label in old}  # A label holds more than its mark does.
        labels = [label for label in labels if all(label is not other for other in old)]
        labels += [untouched.get(mark) or _label(mark, example, answer.region) for mark in answer.marks]
    asked = {(part, answer.region) for answer in answers for part in answer.parts}
    # The photo now counts as labelled for these parts, so its other objects must not pass for negatives.
    labels += [
        Label(part, region, ignore=True)
        for part in sorted({part for part, _ in asked} - example.labelled)
        for region in _regions(example)
        if not asked & {(part, region), (part, whole)}
    ]
    looked_for = example.labelled.union(part for part, _ in asked).intersection(parts)
    return dataclasses.replace(example, parts=tuple(a for a in labels if a.name in parts), labelled=looked_for)


def _regions(example: Example) -> dict[Box, int]:
    """The place of each object, by the region that a question about it shows."""
    return {View.of(example.photo, own.box).crop: at for at, own in enumerate(example.objects) if not own.ignore}


def _label(mark: Mark, example: Example, region: Box, *, predicted: bool = False) -> Label:
    """On the object that was asked about, or else on the first that holds its centre."""
    regions, center = _regions(example), Mark(mark.part, point=shapes.centre(mark.box))
    instance = regions.get(region, next((at for box, at in regions.items() if marks.lies_in(center, box)), None))
    around = region if instance is None else example.objects[instance].box
    return marks.to_label(mark, example.photo, around, instance=instance, predicted=predicted)
