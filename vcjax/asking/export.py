"""Answers and predictions as labels of the pool's photos."""

import dataclasses
from collections.abc import Mapping, Sequence

from vcjax.asking.answers import Answer, Kind
from vcjax.asking.pool import subjects_of
from vcjax.data.example import Box, Dataset, Example, Label


@dataclasses.dataclass(frozen=True)
class Knowledge:
    """What is known of one part: answers and predicted boxes, by the key of their object."""

    answers: Mapping[str, Answer]
    predictions: Mapping[str, Sequence[Box]]
    whole: bool


def labelled(dataset: Dataset, parts: Mapping[str, Knowledge]) -> Dataset:
    """The data's photos and objects, with these labels in place of any that it had."""
    examples = []
    for example in dataset.examples:
        labels = {name: _labels(example, name, known) for name, known in parts.items()}
        looked_for = frozenset(name for name, own in labels.items() if own is not None)
        found = tuple(label for own in labels.values() for label in own or ())
        examples.append(dataclasses.replace(example, parts=found, labelled=looked_for))
    return Dataset(dataset.source, "coco", tuple(examples), {name: number for number, name in enumerate(parts, 1)})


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
