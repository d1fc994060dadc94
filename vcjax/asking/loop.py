"""The question loop: ask, record the answer, learn, and ask again."""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np

from vcjax.asking.answers import Answer, AnswerStore, History, Kind, StaleQuestionError
from vcjax.asking.learner import Learner, Lessons, Predictions
from vcjax.asking.pool import Subject
from vcjax.data.example import Box
from vcjax.data.photo import Photo
from vcjax.errors import InputError
from vcjax.geometry import boxes as box_ops
from vcjax.methods.base import Params
from vcjax.store import files
from vcjax.training import guessing

MAX_BOXES = 100
_MOST_LEFT_OUT = 20
_FAR = 1e6  # Pixels. No photo reaches so far.


@dataclasses.dataclass(frozen=True)
class Question:
    """One object, with what is believed about it: "is this the part?". Boxes are in pixels of the upright photo.

    Attributes:
        key: Names the object by its photo's content.
        photo: The photo.
        region: The corners (x0, y0, x1, y1) of the object, or of the whole photo.
        boxes: The corners of the answered boxes, or else of the predicted ones. There may be none.
        scores: The model's confidence in each box, from 0.5 to 1; an answered box has 1.
        template: The number of their template, or None while there is no template.
        mirrored: Whether the part faces the other way from that template.
        answer: What was said about it before, if anything.
        revision: Which state of the answers this belongs to. It can be answered only in that state.
    """

    key: str
    photo: Photo
    region: Box
    boxes: tuple[Box, ...]
    scores: tuple[float, ...]
    template: int | None
    mirrored: bool
    answer: Answer | None
    revision: int


@dataclasses.dataclass
class _Beliefs:
    """All that derives from a set of lessons."""

    lessons: Lessons
    model: Params | None
    predictions: Predictions | None
    ranking: Sequence[int] | None = None


class QuestionLoop:
    """Asks about one part. Its only state is the store's, so it resumes where any earlier loop stopped.

    An answer is on disk when its call returns. Answering a question that was put before some other answer or undo
    raises `StaleQuestionError`, and records nothing. One thread may use a loop at a time.

    Attributes:
        part: The part's name.
    """

    def __init__(
        self, part: str, pool: Sequence[Subject], learner: Learner, store: AnswerStore, *, active: bool, seed: int
    ) -> None:
        self.part = part
        self._pool = pool
        self._indices = {subject.key: index for index, subject in enumerate(pool)}
        self._learner = learner
        self._store = store
        self._active = active
        self._shuffled = np.argsort([files.fingerprint(seed, key) for key in self._indices])
        self._beliefs = _Beliefs({}, None, None)

    @property
    def answers(self) -> list[Answer]:
        """The standing answers, one for each object. A skip is not an answer."""
        return [answer for answer in self.history().latest.values() if answer.kind is not Kind.SKIPPED]

    def history(self) -> History:
        return self._store.history(self.part)

    def model(self) -> Params | None:
        """The arrays that the answers give, in a layout private to the method, or None until one has a box."""
        return self._learn(self.history()).model

    def next(self) -> Question | None:
        """The question to ask now, or None if every object has been asked about."""
        history = self.history()
        beliefs, asked = self._learn(history), history.latest
        if beliefs.ranking is None:
            gains = self._learner.gains(beliefs.lessons) if self._active else np.zeros(len(self._pool))
            beliefs.ranking = self._shuffled[np.argsort(-gains[self._shuffled], kind="stable")].tolist()
        key = next((key for index in beliefs.ranking if (key := self._pool[index].key) not in asked), None)
        return None if key is None else self._questions([key], history)[0]

    def questions(self, keys: Iterable[str] | None = None) -> list[Question]:
        """What is believed about the given objects, or about the whole pool. Answering one corrects it."""
        return self._questions(self._indices if keys is None else keys, self.history())

    def accept(self, question: Question) -> None:
        """Says that the question's boxes are right. If it has none, the part is absent."""
        if question.boxes:
            self._record(question, Kind.CORRECT, question.boxes, question.template, question.mirrored)
        else:
            self.absent(question)

    def correct(
        self,
        question: Question,
        boxes: Sequence[Sequence[float]] | np.ndarray,
        *,
        template: int | Literal["new"] | None = None,
        mirrored: bool | None = None,
    ) -> None:
        """Gives the corners (x0, y0, x1, y1) of every instance of the part on the object.

        Args:
            question: What is being answered.
            boxes: One or more boxes, in pixels of the upright photo.
            template: A template's number, or "new". By default the question's.
            mirrored: Whether the part faces the other way from that template. By default as in the question.
        """
        corners = _checked_boxes(boxes, question)
        numbers = {answer.template for answer in self.history().log if answer.template}
        template = (question.template or "new") if template is None else template
        if template == "new":
            self._record(question, Kind.NEW_TEMPLATE, corners, max(numbers, default=0) + 1, bool(mirrored))
            return
        if template not in numbers:
            raise InputError(f"There is no template {template!r}. Give one of {sorted(numbers)}, or 'new'.")
        mirrored = question.mirrored if mirrored is None else bool(mirrored)
        same = (template, mirrored) == (question.template, question.mirrored)
        self._record(question, Kind.WRONG_BOX if same else Kind.WRONG_TEMPLATE, corners, int(template), mirrored)

    def absent(self, question: Question) -> None:
        """Says that the object does not show the part."""
        self._record(question, Kind.ABSENT)

    def skip(self, question: Question) -> None:
        """Declines to answer. The object is not asked about again, and teaches nothing. An earlier answer stays."""
        if not question.answer:
            self._record(question, Kind.SKIPPED)

    def undo(self, *, revision: int | None = None) -> None:
        """Takes back the last answer or skip. With a `revision`, it does so only if that is still the current one."""
        self._before_change()
        self._store.undo(self.part, revision=self.history().revision if revision is None else revision)
        self._after_change()

    def _record(
        self,
        question: Question,
        kind: Kind,
        boxes: tuple[Box, ...] = (),
        template: int | None = None,
        mirrored: bool = False,
    ) -> None:
        photo, path = question.photo, str(question.photo.path) if question.photo.path else None
        drawn = len(set(boxes) - set(question.boxes)) + (question.answer.drawn if question.answer else 0)
        kept = max(len(boxes) - drawn, 0)
        answer = Answer(photo.digest, photo.name, path, question.region, kind, boxes, template, mirrored, kept)
        self._before_change()
        self._store.add(self.part, answer, revision=question.revision)
        self._after_change()

    def _agreement(self) -> float:
        """How well the learner predicts each of the last answers from the others."""
        lessons, pairs = self._learn(self.history()).lessons, []
        for index, answer in list(lessons.items())[-_MOST_LEFT_OUT:]:
            others = {other: lesson for other, lesson in lessons.items() if other != index}
            if any(lesson.boxes for lesson in others.values()):
                pairs.append((self._learner.fit(others)[1].believed(index).tolist(), answer.boxes))
        return guessing.agreement(pairs)

    def _before_change(self) -> None:
        """A hook, called before the answers change."""

    def _after_change(self) -> None:
        """A hook, called once the change is on disk."""

    def _learn(self, history: History) -> _Beliefs:
        lessons = {
            self._indices[key]: answer
            for key, answer in history.latest.items()
            if key in self._indices and answer.kind is not Kind.SKIPPED
        }
        if list(lessons.items()) != list(self._beliefs.lessons.items()):
            has_boxes = any(answer.boxes for answer in lessons.values())
            model, predictions = self._learner.fit(lessons) if has_boxes else (None, None)
            self._beliefs = _Beliefs(lessons, model, predictions)
        return self._beliefs

    def _questions(self, keys: Iterable[str], history: History) -> list[Question]:
        predictions, answers = self._learn(history).predictions, history.latest

        def question(key: str) -> Question:
            if key not in self._indices:
                raise StaleQuestionError("That photo is not in the pool.")
            index, answer = self._indices[key], answers.get(key)
            about = (key, self._pool[index].photo, self._pool[index].region)
            if answer and answer.kind is not Kind.SKIPPED:
                sure = (1.0,) * len(answer.boxes)
                return Question(*about, answer.boxes, sure, answer.template, answer.mirrored, answer, history.revision)
            if predictions is None:
                return Question(*about, (), (), None, False, answer, history.revision)
            boxes = tuple(map(tuple, predictions.believed(index).tolist()))
            scores = tuple(predictions.scores[index, : len(boxes)].tolist())
            look = int(predictions.templates[index]), bool(predictions.mirrored[index])
            return Question(*about, boxes, scores, *look, answer, history.revision)

        return [question(key) for key in keys]


def _checked_boxes(boxes: Sequence[Sequence[float]] | np.ndarray, question: Question) -> tuple[Box, ...]:
    name = question.photo.name
    try:
        corners = np.array(boxes, float)
    except (TypeError, ValueError, OverflowError):
        corners = np.array(math.nan)
    if corners.shape[1:] != (4,) or not 1 <= len(corners) <= MAX_BOXES or not (abs(corners) < _FAR).all():
        raise InputError(f"{name}: give a list of 1 to {MAX_BOXES} boxes, each as four numbers (x0, y0, x1, y1).")
    inside = box_ops.intersection(corners, np.array([question.region]))[:, 0]
    for box, area in zip(corners.tolist(), inside, strict=True):
        if not area > 0:
            raise InputError(f"{name}: the box {box} has no area within {question.region}. Boxes are (x0, y0, x1, y1).")
    return tuple(map(tuple, corners.tolist()))
