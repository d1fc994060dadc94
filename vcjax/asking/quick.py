"""The quick learner's guesses at every part. It knows only boxes, so points and masks are carried to and from those."""

import dataclasses
import functools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from vcjax.asking import marks
from vcjax.asking.answers import Answer
from vcjax.asking.learner import THRESHOLD, Learner, Lesson, Lessons, Predictions
from vcjax.asking.marks import Mark, Shape
from vcjax.asking.pool import Subject
from vcjax.data import shapes
from vcjax.geometry import boxes as box_ops
from vcjax.methods.base import Params

_POINT_SIDE = 1 / 8  # Of its subject's, which is two of the probe's cells.
_MOST_LABELLED = {True: 48, False: 16}  # The data's photos with and without a part. More would only slow each fit.
_MOST_LEFT_OUT = 20
_MOST_OUTLINES = 32


class Fit(NamedTuple):
    """All that derives from one part's lessons. There is no model until one of them has a box."""

    lessons: Lessons
    model: Params | None
    predictions: Predictions | None
    gains: np.ndarray


@dataclasses.dataclass(frozen=True)
class QuickGuesses:
    """What a learner makes of a pool.

    Attributes:
        shapes: How each part is drawn.
        fits: Each part's.
        outlines: The latest masks of each part, which a guess stretches to its box.
    """

    shapes: Mapping[str, Shape] = dataclasses.field(default_factory=dict)
    fits: Mapping[str, Fit] = dataclasses.field(default_factory=dict)
    outlines: Mapping[str, Sequence[Mark]] = dataclasses.field(default_factory=dict)

    def updated(
        self,
        learner: Learner,
        pool: Sequence[Subject],
        shapes: Mapping[str, Shape],
        labels: Mapping[int, Answer],
        answers: Mapping[int, Answer],
        *,
        active: bool,
    ) -> "QuickGuesses":
        """Learns again the parts whose lessons have changed. Labels and answers go by their subject's index."""
        done, fits = {tuple(fit.lessons.items()): fit for fit in self.fits.values()}, {}
        for part in shapes:
            lessons = _lessons(part, pool, labels, answers)
            if (key := tuple(lessons.items())) not in done:
                model, found = learner.fit(lessons) if any(own.boxes for own in lessons.values()) else (None, None)
                done[key] = Fit(lessons, model, found, learner.gains(lessons) if active else np.zeros(len(pool)))
            fits[part] = done[key]
        masks = [mark for own in (*labels.values(), *answers.values()) for mark in own.marks if mark.polygons]
        outlines = {part: [mark for mark in masks if mark.part == part][-_MOST_OUTLINES:] for part in shapes}
        return QuickGuesses(shapes, fits, outlines)

    @functools.cached_property
    def gains(self) -> np.ndarray:
        """How much an answer about each subject should teach. Every part has an equal say."""
        each = np.array([fit.gains for fit in self.fits.values()], float)
        spread = np.ma.masked_invalid(each).std(1, keepdims=True).filled(1)  # The graph's are -inf once asked.
        return (each / spread.clip(1e-12)).sum(0)

    def marks(self, part: str, index: int) -> list[Mark]:
        if part not in self.fits or not (predictions := self.fits[part].predictions):
            return []
        found = zip(predictions.believed(index).tolist(), predictions.scores[index].tolist(), strict=False)
        return [self._mark(part, box, score) for box, score in found]

    def scores(self, part: str, index: int) -> list[float]:
        """Those of `marks`, which would take far longer to make."""
        predictions = self.fits[part].predictions if part in self.fits else None
        return [score for score in predictions.scores[index].tolist() if score >= THRESHOLD] if predictions else []

    def look(self, part: str, index: int) -> tuple[int | None, bool]:
        """The template of a guess, and whether it is mirrored."""
        predictions = self.fits[part].predictions if part in self.fits else None
        return (int(predictions.templates[index]), bool(predictions.mirrored[index])) if predictions else (None, False)

    def agreement(self, learner: Learner, pool: Sequence[Subject], part: str) -> float:
        """How well the learner predicts each of a part's last lessons from the others."""
        lessons, tallies = self.fits[part].lessons, []
        for index, lesson in list(lessons.items())[-_MOST_LEFT_OUT:]:
            others = {other: own for other, own in lessons.items() if other != index}
            if any(own.boxes for own in others.values()):
                found = [Mark(part, box) for box in learner.fit(others)[1].believed(index).tolist()]
                tallies.append(marks.agreement(found, [Mark(part, box) for box in lesson.boxes], pool[index].region))
        return marks.total(tallies).f1 if tallies else marks.FOUND

    def _mark(self, part: str, box: tuple[float, float, float, float], score: float) -> Mark:
        if self.shapes[part] == "point":
            return Mark(part, point=shapes.centre(box), score=score)
        if self.shapes[part] == "box" or not self.outlines[part] or not box_ops.area(np.array(box)):
            return Mark(part, box, score=score)
        nearest = min(self.outlines[part], key=lambda outline: abs(math.log(_aspect(outline.box) / _aspect(box))))
        return Mark(part, polygons=marks.stretched(nearest, box), score=score)


def _lessons(
    part: str, pool: Sequence[Subject], labels: Mapping[int, Answer], answers: Mapping[int, Answer]
) -> dict[int, Lesson]:
    def lesson(index: int, answer: Answer) -> Lesson:
        half = _POINT_SIDE * math.sqrt(box_ops.area(np.array(pool[index].region))) / 2
        boxes = tuple(
            (x0 - half, y0 - half, x1 + half, y1 + half) if mark.point else mark.box
            for mark in answer.marks
            if mark.part == part
            for x0, y0, x1, y1 in [mark.box]
        )
        return Lesson(boxes, answer.template, answer.mirrored) if boxes else Lesson((), None)

    said = {index: lesson(index, answer) for index, answer in answers.items() if part in answer.parts}
    room, known = dict(_MOST_LABELLED), {}
    for index, answer in labels.items():
        if part in answer.parts and index not in said and room[is_present := any(m.part == part for m in answer.marks)]:
            known[index] = lesson(index, answer)
            room[is_present] -= 1
    return known | said


def _aspect(box: Sequence[float]) -> float:
    return (box[2] - box[0]) / (box[3] - box[1])
