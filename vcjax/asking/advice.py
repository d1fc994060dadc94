"""The quick learner as a labeller of the rest of the pool. From a few answers it can beat the default method."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from vcjax.asking import marks
from vcjax.asking.marks import Mark
from vcjax.data.example import Box
from vcjax.training.guessing import Advised
from vcjax.training.validation import Trial

_FEWEST_TO_OVERRULE = 6  # Photos, before the first model can prove better than an adviser.


class Advice(NamedTuple):
    """Its boxes of a part, by photo's digest, and its `marks.agreement` with answers that it had not seen."""

    boxes: Mapping[str, Sequence[Box]]
    agreement: float


def followed(advice: Mapping[str, Advice], trial: Trial | None, threshold: float) -> Advised:
    """The advice that is mostly right, and no worse than a first model was in its `trial`."""
    return {
        part: own.boxes
        for part, own in advice.items()
        if own.agreement >= max(marks.FOUND, _proven(trial, part, threshold))
    }


def _proven(trial: Trial | None, part: str, threshold: float) -> float:
    tallies = [
        marks.agreement(
            [Mark(part, own.box) for own in found if own.part == part and own.score >= threshold],
            [Mark(part, own.box) for own in example.parts if own.name == part and not own.ignore],
            (0, 0, example.photo.width, example.photo.height),
        )
        for example, found in (zip(trial.examples, trial.found, strict=True) if trial else ())
        if part in example.labelled
    ]
    return marks.total(tallies).f1 if len(tallies) >= _FEWEST_TO_OVERRULE else 0
