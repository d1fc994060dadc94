"""The answers as labelled photos, from which the default method learns."""

import collections
import dataclasses
from collections.abc import Mapping, Sequence

from vcjax.asking import export
from vcjax.asking.answers import Answer
from vcjax.asking.pool import make_pool, with_answered
from vcjax.config.options import TrainOptions
from vcjax.data.example import Dataset, Example, Label
from vcjax.features import framing
from vcjax.features.views import OBJECT_SIDE, View


def from_answers(dataset: Dataset, answers: Mapping[str, Sequence[Answer]]) -> Dataset:
    """The answered photos that can still be found, in `dataset` or where they were, and the parts drawn on them."""
    known = {example.photo.digest: example for example in dataset.examples}
    for subject in with_answered(make_pool(known.values(), whole=True), [a for own in answers.values() for a in own]):
        known.setdefault(subject.photo.digest, Example(0, subject.photo))
    by_photo = collections.defaultdict(list)
    for part, own in answers.items():
        for answer in own:
            if answer.digest in known and export.is_in_place(known[answer.digest].photo):
                by_photo[answer.digest].append((part, answer))
    examples = tuple(_labelled(known[digest], said) for digest, said in by_photo.items())
    drawn = {label.name for example in examples for label in example.parts}
    parts = {part: number for number, part in enumerate(answers, 1) if part in drawn}
    return Dataset(dataset.source, "answers", examples, parts)


def as_objects(dataset: Dataset, options: TrainOptions) -> tuple[Dataset, TrainOptions]:
    """The same labels, to be learned object by object as they were asked, unless a photo is clearly a whole scene."""
    resolution = options.resolution or framing.choose_resolution(dataset.examples)
    if resolution > OBJECT_SIDE and not any(example.objects for example in dataset.examples):
        return dataset, options

    def framed(example: Example) -> Example:
        whole = Label("object", (0, 0, example.photo.width, example.photo.height), instance=0)
        parts = tuple(dataclasses.replace(part, instance=0) for part in example.parts)
        return example if example.objects else dataclasses.replace(example, parts=parts, objects=(whole,))

    examples = tuple(map(framed, dataset.examples))
    return dataclasses.replace(dataset, examples=examples), dataclasses.replace(options, resolution=resolution)


def _labelled(example: Example, said: Sequence[tuple[str, Answer]]) -> Example:
    """Objects that nobody was asked about are ignored. A part gives negatives only if it is known in all the others."""
    photo, regions = example.photo, list(dict.fromkeys(answer.region for _, answer in said))
    if (whole := (0, 0, photo.width, photo.height)) in regions:
        regions, objects = [whole], []
    else:
        others = {View.of(photo, label.box).crop: label.name for label in example.objects}
        objects = [Label(others.pop(region, "object"), region, instance=at) for at, region in enumerate(regions)]
        objects += [Label(name, box, ignore=True) for box, name in others.items()]
    parts = tuple(
        Label(part, box, instance=regions.index(answer.region) if objects else None)
        for part, answer in said
        for box in answer.boxes
    )
    places = {(part, answer.region) for part, answer in said}
    labelled = frozenset(part for part, _ in said if all((part, region) in places for region in regions))
    return dataclasses.replace(example, parts=parts, objects=tuple(objects), labelled=labelled)
