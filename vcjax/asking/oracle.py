"""Answers from a data set's labels, as a careful person would give them. Only the asked photo's labels are read."""

import collections
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np

from vcjax.asking.answers import Answer
from vcjax.asking.loop import Question, QuestionLoop
from vcjax.asking.pool import Subject, true_boxes
from vcjax.data.example import Box, Example
from vcjax.geometry import boxes

ACCEPTED_IOU = 0.7
SAME_TEMPLATE_IOU = 0.4


class Oracle:
    def __init__(self, examples: Iterable[Example]) -> None:
        self._copies = collections.defaultdict(list)
        for example in examples:
            self._copies[example.photo.digest].append(example)

    def answer_next(self, loop: QuestionLoop) -> bool:
        """Gives one answer, after skipping any photos without labels. False means that the pool has run out."""
        while question := loop.next():
            truth = self._truth(question, loop.part)
            if truth is None:
                loop.skip(question)
                continue
            if not len(truth):
                loop.absent(question)
            elif _agree(question, truth):
                loop.accept(question)
            else:
                template, mirrored = template_of(truth, question.region, loop.answers)
                loop.correct(question, truth, template=template, mirrored=mirrored)
            return True
        return False

    def _truth(self, question: Question, part: str) -> np.ndarray | None:
        subject = Subject(question.photo, question.region)
        for example in self._copies[question.photo.digest]:
            if (truth := true_boxes(example, subject, part)) is not None:
                return truth[boxes.intersection(truth, np.array([question.region]))[:, 0] > 0]
        return None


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


def _agree(question: Question, truth: np.ndarray) -> bool:
    if len(question.boxes) != len(truth):
        return False
    visible = np.array([question.boxes, truth]).clip(question.region[:2] * 2, question.region[2:] * 2)
    close = boxes.iou(*visible) >= ACCEPTED_IOU
    return bool(close.any(0).all() and close.any(1).all())
