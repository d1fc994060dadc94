"""Answers from a data set's labels, as a careful person would give them. Only the asked photo's labels are read."""

import collections
import dataclasses
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np

from vcjax.asking import marks
from vcjax.asking.answers import Answer
from vcjax.asking.loop import Question, QuestionLoop
from vcjax.asking.pool import Subject, as_answer
from vcjax.data.example import Box, Example
from vcjax.geometry import boxes

ACCEPTED_OVERLAP = 0.7
SAME_TEMPLATE_IOU = 0.4


class Oracle:
    def __init__(self, examples: Iterable[Example]) -> None:
        self._copies = collections.defaultdict(list)
        for example in examples:
            self._copies[example.photo.digest].append(example)

    def answer_next(self, loop: QuestionLoop) -> bool:
        """Gives one answer, after skipping any photos without labels. False means that the pool has run out."""
        while question := loop.next():
            subject = Subject(question.photo, question.region)
            said = (as_answer(example, subject, question.guessed) for example in self._copies[question.photo.digest])
            if truth := next((answer for answer in said if answer.parts), None):
                _answer(loop, question, truth)
            if not truth or truth.parts != question.guessed:
                loop.skip(*loop.questions([question.key]))
            if truth:
                return True
        return False


def _answer(loop: QuestionLoop, question: Question, truth: Answer) -> None:
    """It leaves the guesses that are close enough, removes the others, and draws what is missing."""
    offered = tuple(mark for mark in question.marks if mark.part in truth.parts)
    question = dataclasses.replace(question, parts=truth.parts, guessed=truth.parts, marks=offered)
    close = marks.pair(offered, truth.marks, question.region, ACCEPTED_OVERLAP)
    given = [
        dataclasses.replace(offered[close[place][0]], hidden=mark.hidden) if place in close else mark
        for place, mark in enumerate(truth.marks)
    ]
    if not given:
        loop.absent(question)
    elif {*given} == {*offered}:
        loop.accept(question)
    elif loop.has_templates:
        template, mirrored = template_of(np.array(truth.boxes), question.region, loop.answers)
        loop.correct(question, given, template=template, mirrored=mirrored)
    else:
        loop.correct(question, given)


def template_of(truth: np.ndarray, region: Box, answers: Sequence[Answer]) -> tuple[int | Literal["new"], bool]:
    """Stands in for a person's sense of pose, from where the part lies on its object.

    The part joins the template whose mean box, as it is or mirrored, overlaps its own the most. If that is too little,
    it starts a new one.
    """
    members = collections.defaultdict(list)
    for answer in answers:
        if answer.template:
            members[answer.template].append(_placement(np.array(answer.boxes), answer.region, answer.mirrored))
    overlaps = {
        (number, mirrored): boxes.iou(_placement(truth, region, mirrored)[None], np.mean(placed, axis=0)[None]).item()
        for number, placed in members.items()
        for mirrored in (False, True)
    }
    best = max(overlaps, key=overlaps.__getitem__, default=None)
    return best if best and overlaps[best] >= SAME_TEMPLATE_IOU else ("new", False)


def _placement(instances: np.ndarray, region: Box, mirrored: bool) -> np.ndarray:
    """The largest box, in a region that spans 0 to 1."""
    x0, y0, x1, y1 = (instances[boxes.area(instances).argmax()] - region[:2] * 2) / np.tile(
        boxes.sizes(np.array(region)), 2
    )
    return np.array([1 - x1, y0, 1 - x0, y1] if mirrored else [x0, y0, x1, y1])
