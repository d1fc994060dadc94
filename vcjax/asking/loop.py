"""The question loop: ask, record the answer, learn, and ask again."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from vcjax.asking import marks as marking
from vcjax.asking.answers import Answer, AnswerStore, History, Kind, StaleQuestionError
from vcjax.asking.full import FullModel, Source
from vcjax.asking.guesser import Beliefs, Guesser
from vcjax.asking.learner import Learner
from vcjax.asking.marks import Mark, Shape, Tally
from vcjax.asking.pool import Subject
from vcjax.config.questions import SHAPES
from vcjax.data.collector import clean_name
from vcjax.data.example import IGNORE, Box, is_background
from vcjax.data.photo import Photo
from vcjax.errors import InputError
from vcjax.methods.base import Params

_RECENT = 5  # The answers by which the guesses are judged.
_ENOUGH = 0.9  # The share of the parts that they found, and of themselves that was right.


@dataclasses.dataclass(frozen=True)
class Question:
    """One object or photo, with what is believed about it. Boxes are in pixels of the upright photo.

    Attributes:
        key: Names it by its photo's content.
        photo: The photo.
        region: The corners (x0, y0, x1, y1) of the object, or of the whole photo.
        parts: The parts that it asks about.
        guessed: Those of them that no answer or label covers here.
        marks: The guesses at those, and the answered or labelled marks of the others. There may be none.
        source: The `model` that guessed, `quick` or `full`, and how many `answers` and `labelled` photos it had seen.
        template: The number of the marks' template, or None while there is no template.
        mirrored: Whether the part faces the other way from that template.
        answer: What was said about it, once it has been asked about every part.
        revision: Which state of the answers this belongs to. It can be answered only in that state.
    """

    key: str
    photo: Photo
    region: Box
    parts: tuple[str, ...]
    guessed: tuple[str, ...]
    marks: tuple[Mark, ...]
    source: Source
    template: int | None
    mirrored: bool
    answer: Answer | None
    revision: int

    @property
    def boxes(self) -> tuple[Box, ...]:
        """The corners (x0, y0, x1, y1) of each mark."""
        return tuple(mark.box for mark in self.marks)

    @property
    def scores(self) -> tuple[float, ...]:
        return tuple(mark.score for mark in self.marks)


class QuestionLoop:
    """Asks about some parts. Its only lasting state is the store's, so it resumes where any earlier loop stopped.

    An answer is on disk when its call returns. Answering a question that was put before some other answer or undo
    raises `StaleQuestionError`, and records nothing. One thread may use a loop at a time.
    """

    def __init__(
        self,
        parts: Mapping[str, Shape],
        pool: Sequence[Subject],
        learner: Learner,
        store: AnswerStore,
        *,
        active: bool,
        seed: int,
        labels: Mapping[str, Answer] | None = None,
        full: FullModel | None = None,
    ) -> None:
        self._store, self._by_oracle = store, False
        self._guesser = Guesser(
            pool, learner, self.history, dict(parts), labels or {}, active, seed, full, self._learned
        )

    @property
    def parts(self) -> dict[str, Shape]:
        """How each part that is asked about is drawn: as a `box`, a `point` or a `mask`."""
        return dict(self._guesser.shapes)

    @property
    def part(self) -> str:
        """The first of them."""
        return next(iter(self._guesser.shapes))

    @property
    def has_templates(self) -> bool:
        """Answers name a template only where they are about one part's boxes."""
        return [*self._guesser.shapes.values()] == ["box"]

    @property
    def answers(self) -> list[Answer]:
        """The standing answers, one for each object. A skip is not an answer."""
        return [*self.history().standing.values()]

    def history(self) -> History:
        return self._store.history(*self._guesser.shapes)

    def model(self) -> Params | None:
        """The quick learner's arrays for the first part, in a layout of its own, or None until that has a mark."""
        return self._guesser.beliefs(self.history()).quick.fits[self.part].model

    def advice(self) -> str:
        """Whether to go on, from how the guesses did on the last answers before those corrected them."""
        tallies = [answer.tally for answer in self.history().log if answer.tally][-_RECENT:]
        found, guessed, true = marking.total(tallies)
        if not true:
            return ""
        last = f"the last {len(tallies)} answers" if len(tallies) > 1 else "the last answer"
        is_enough = len(tallies) == _RECENT and found >= _ENOUGH * max(guessed, true)
        return f"On {last} the guesses found {found} of {true}, with {guessed - found} wrong. " + (
            "You can stop." if is_enough else "Keep going."
        )

    def next(self) -> Question | None:
        """The question to ask now, or None if every object has been asked about."""
        key = self._guesser.next(history := self.history())
        return None if key is None else self._questions([key], history)[0]

    def questions(self, keys: Iterable[str] | None = None) -> list[Question]:
        """What is believed about the given objects, or about the whole pool. Answering one corrects it."""
        return self._questions([*(self._guesser.indices if keys is None else keys)], self.history())

    def add_part(self, name: str, shape: Shape = "box") -> None:
        """Asks about one more part, drawn as a `box`, a `point` or a `mask`. Answered photos come up again for it."""
        try:
            is_clean = name == clean_name(name) and name != IGNORE and not is_background(name) and "," not in name
        except ValueError:
            is_clean = False
        if name not in self.parts and not (is_clean and shape in SHAPES):
            raise InputError(
                f"{name!r} cannot be added. A part has a plain name with no comma, and is one of {SHAPES}."
            )
        self._guesser.shapes = self.parts | {name: shape} | self.parts

    def accept(self, question: Question) -> None:
        """Says that the question's marks are right, and that there are no others."""
        if question.marks:
            marks = marking.checked(question.marks, question.parts, question.photo, question.region)
            self._record(question, Kind.CORRECT, marks, question.template or 1, question.mirrored)
        else:
            self.absent(question)

    def correct(
        self,
        question: Question,
        boxes: Sequence[Mark | Sequence[float]] | np.ndarray,
        *,
        template: int | Literal["new"] | None = None,
        mirrored: bool | None = None,
    ) -> None:
        """Gives every instance of every part of the question.

        Args:
            question: What is being answered.
            boxes: One or more of `Mark`. Where there is one part, each may be just its corners (x0, y0, x1, y1).
            template: A template's number, or "new". By default the question's.
            mirrored: Whether the part faces the other way from that template. By default as in the question.
        """
        marks = marking.checked(boxes, question.parts, question.photo, question.region)
        if not self.has_templates:
            return self._record(question, Kind.WRONG_BOX, marks, 1)
        numbers = {own.template for own in (*self.history().log, *self._guesser.labels.values()) if own.template}
        template = (question.template or "new") if template is None else template
        if template == "new":
            return self._record(question, Kind.NEW_TEMPLATE, marks, max(numbers, default=0) + 1, bool(mirrored))
        if template not in {*numbers, question.template}:
            raise InputError(f"There is no template {template!r}. Give one of {sorted(numbers)}, or 'new'.")
        mirrored = question.mirrored if mirrored is None else bool(mirrored)
        same = (template, mirrored) == (question.template, question.mirrored)
        return self._record(question, Kind.WRONG_BOX if same else Kind.WRONG_TEMPLATE, marks, int(template), mirrored)

    def absent(self, question: Question) -> None:
        """Says that the object shows none of the parts."""
        self._record(question, Kind.ABSENT)

    def skip(self, question: Question) -> None:
        """Declines to answer. The object is not asked about again, and teaches nothing. An earlier answer stays."""
        if not question.answer:
            self._record(question, Kind.SKIPPED)

    def undo(self, *, revision: int | None = None) -> None:
        """Takes back the last answer or skip. With a `revision`, it does so only if that is still the current one."""
        self._before_change()
        self._store.undo(self.parts, revision=self.history().revision if revision is None else revision)
        self._guesser.beliefs(self.history())

    def _record(
        self,
        question: Question,
        kind: Kind,
        marks: Sequence[Mark] = (),
        template: int | None = None,
        mirrored: bool = False,
    ) -> None:
        offered = {_place(mark): mark.drawn for mark in question.marks}
        marks = tuple(dataclasses.replace(mark, score=1.0, drawn=offered.get(_place(mark), True)) for mark in marks)
        guesses, truths = ([m for m in own if m.part in question.guessed] for own in (question.marks, marks))
        found = len(marking.pair(guesses, truths, question.region, marking.FOUND))
        tally = Tally(found, len(guesses), len(truths)) if question.guessed and kind is not Kind.SKIPPED else None
        photo, path = question.photo, str(question.photo.path) if question.photo.path else None
        about = photo.digest, photo.name, path, question.region
        answer = Answer(*about, kind, question.parts, marks, template, mirrored, tally, self._by_oracle)
        self._before_change()
        self._store.add(answer, self.parts, revision=question.revision)
        self._guesser.note(question.key, question.guessed)
        self._guesser.beliefs(self.history())

    def _before_change(self) -> None:
        """A hook, called before the answers change."""

    def _learned(self, beliefs: Beliefs) -> None:
        """A hook, called once the quick learner has caught up with them."""

    def _questions(self, keys: Sequence[str], history: History, *, prepare: bool = True) -> list[Question]:
        guesser = self._guesser
        if any(key not in guesser.indices for key in keys):
            raise StaleQuestionError("That photo is not in the pool.")
        beliefs = guesser.beliefs(history)
        guesser.prepare(keys if prepare else (), history)

        def question(key: str) -> Question:
            index, known, unknown = guesser.indices[key], guesser.known(key, history), guesser.unknown(key, history)
            guesses, source = guesser.guess(key, unknown, beliefs)
            guesses = [mark for mark in guesses if marking.lies_in(mark, guesser.pool[index].region)]
            look: tuple[int | None, bool] = (None, False)
            if self.has_templates:
                look = (known.template, known.mirrored) if known else beliefs.quick.look(self.part, index)
            about = key, guesser.pool[index].photo, guesser.pool[index].region, history.parts, unknown
            answer = history.latest[key] if key in history.settled else None
            return Question(
                *about, (*(known.marks if known else ()), *guesses), source, *look, answer, history.revision
            )

        return [question(key) for key in keys]


def _place(mark: Mark) -> tuple[Any, ...]:
    """Giving a mark another part, or calling it hidden, draws nothing."""
    return mark.box, mark.polygons


def guesser_of(loop: QuestionLoop) -> Guesser:
    """For the page, which has it learn in the background."""
    return loop._guesser
