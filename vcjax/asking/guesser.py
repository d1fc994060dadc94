"""Whose guesses are shown, and when they learn: before each question, or in the background while a page is open."""

import dataclasses
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from vcjax.asking import marks
from vcjax.asking.answers import Answer, History, corrected, narrowed
from vcjax.asking.full import CUTS, Found, FullModel, Source
from vcjax.asking.learner import Learner
from vcjax.asking.marks import Mark, Shape
from vcjax.asking.pool import Subject
from vcjax.asking.quick import QuickGuesses
from vcjax.asking.worker import Worker
from vcjax.store import files

_PATIENCE = 0.5  # Seconds that a page waits for the quick learner, before it goes on with the last guesses.
_AHEAD = 12  # Questions that the full model guesses at, before it goes back to learning.
_JUDGED = 8  # The last answers, on which the two models are compared.
_HEAD_START = 0.3  # Of a model that was fitted in full: the F1 that it may lack on one answer.


class Beliefs(NamedTuple):
    """The quick learner's, after some answers. `order` has the index of each subject, the best question first."""

    history: History
    quick: QuickGuesses
    order: Sequence[int]
    source: Source


@dataclasses.dataclass
class Guesser:
    """Guesses at the parts that are unknown on each subject of a pool.

    Attributes:
        pool: The subjects.
        learner: The quick one.
        read: Gives the answers as they now are.
        shapes: How each part is drawn.
        labels: What the data says of each subject, by its key.
        active: Whether to ask what should teach most. Otherwise, and among equals, the `seed` decides.
        full: The model that takes over, for as long as it does better on answers that it had not seen.
        on_learned: Is told of new beliefs.
        version: A count that changes with any guess.
    """

    pool: Sequence[Subject]
    learner: Learner
    read: Callable[[], History]
    shapes: Mapping[str, Shape]
    labels: Mapping[str, Answer]
    active: bool
    seed: int
    full: FullModel | None = None
    on_learned: Callable[[Beliefs], None] = lambda beliefs: None
    version: int = 0

    def __post_init__(self) -> None:
        self.indices = {subject.key: index for index, subject in enumerate(self.pool)}
        self._shuffled = np.argsort([files.fingerprint(self.seed, key) for key in self.indices])
        self._beliefs = Beliefs(History((), -1, ()), QuickGuesses(), [], Source("quick", 0, 0))
        self._learned = threading.Condition()
        self._awaited: History | None = None
        self._workers: list[Worker] = []
        self._trials: dict[str, tuple[Sequence[str], list[Mark]]] = {}
        self._cut = CUTS[0] if self.full and self.full.is_proven else None

    def start(self) -> None:
        """From now on it learns in the background, and nobody waits long for it."""
        if not self._workers:
            history = self.read()
            self.prepare([key] if (key := self.next(history)) else [], history)
            self._workers = [Worker(self._learn_quickly), Worker(self._learn_fully)]
            self._workers[1].poke()

    def stop(self) -> None:
        while self._workers:
            self._workers[-1].stop()
            self._workers.pop()

    def hide_labels(self) -> None:
        """For good, as they are about to answer."""
        self.stop()
        self.labels, self._beliefs = {}, self._beliefs._replace(history=History((), -1, ()))

    def beliefs(self, history: History) -> Beliefs:
        """Those that follow from `history`. In the background they may be some answers behind."""
        if self._beliefs.history != history and not self._workers:
            self._learn_quickly()
        elif self._beliefs.history != history and self._awaited != history:
            self._awaited = history
            self._workers[0].poke()
            with self._learned:
                self._learned.wait_for(lambda: self._beliefs.history == history, _PATIENCE)
        return self._beliefs

    def known(self, key: str, history: History) -> Answer | None:
        """The data's labels of a subject, as the answers correct them."""
        labelled = narrowed(self.labels[key], history.parts) if key in self.labels else None
        labelled, answer = labelled if labelled and labelled.parts else None, history.standing.get(key)
        return corrected(labelled, answer) if answer else labelled

    def unknown(self, key: str, history: History) -> tuple[str, ...]:
        known = self.known(key, history)
        return tuple(part for part in history.parts if not known or part not in known.parts)

    def next(self, history: History) -> str | None:
        """The key to ask about. Labelled subjects come last, and the full model's guesses first while it leads."""
        keys = (self.pool[index].key for index in self.beliefs(history).order)
        left = [key for key in keys if key not in history.settled]
        left = [key for key in left if self.unknown(key, history)] or left
        ready = self.full.found if self.full and self._workers and self._cut else {}
        return next((key for key in left if key in ready), left[0] if left else None)

    def prepare(self, keys: Sequence[str], history: History) -> None:
        """Lets the full model guess at some subjects now, unless it works in the background."""
        if self.full and not self._workers:
            self.full.guess([self.pool[self.indices[key]] for key in keys if self.unknown(key, history)])

    def guess(self, key: str, parts: Sequence[str], beliefs: Beliefs) -> tuple[list[Mark], Source]:
        cut, found = self._cut, self.full and self.full.found.get(key)
        guesses: list[Mark] = []
        source = beliefs.source
        for part in parts:
            if cut and found and part in found.parts:
                guesses, source = guesses + self._of_full(found, cut, part), found.source
            else:
                guesses += beliefs.quick.marks(part, self.indices[key])
        return guesses, source

    def certainty(self, key: str, parts: Sequence[str]) -> float:
        """The score of a subject's weakest guess, or 0 if it has none."""
        if (cut := self._cut) and self.full and (found := self.full.found.get(key)):
            return min((mark.score for part in parts for mark in found.above(cut, part)), default=0)
        return min((own for part in parts for own in self._beliefs.quick.scores(part, self.indices[key])), default=0)

    def note(self, key: str, parts: Sequence[str]) -> None:
        """Remembers what the quick learner makes of a subject that is about to be answered."""
        if parts:
            self._trials[key] = parts, [m for part in parts for m in self._beliefs.quick.marks(part, self.indices[key])]

    def _of_full(self, found: Found, cut: float, part: str) -> list[Mark]:
        """A point is guessed no more often than any photo has had it."""
        fit = self._beliefs.quick.fits.get(part) if self.shapes.get(part) == "point" else None
        most = max((len(lesson.boxes) for lesson in fit.lessons.values()), default=0) if fit else 0
        return found.above(cut, part)[: most or None]

    def _learn_quickly(self) -> None:
        history, shuffled = self.read(), self._shuffled
        labels = {at: self.labels[key] for at in shuffled.tolist() if (key := self.pool[at].key) in self.labels}
        answers = {self.indices[key]: own for key, own in history.standing.items() if key in self.indices}
        shapes = {part: self.shapes[part] for part in history.parts}
        quick = self._beliefs.quick.updated(self.learner, self.pool, shapes, labels, answers, active=self.active)
        order = shuffled[np.argsort(-quick.gains[shuffled], kind="stable")].tolist()
        labelled = {index for fit in quick.fits.values() for index in fit.lessons} - answers.keys()
        self._judge(history)
        with self._learned:
            self._beliefs = Beliefs(history, quick, order, Source("quick", len(answers), len(labelled)))
            self.version += 1
            self._learned.notify_all()
        for worker in self._workers[1:]:
            worker.poke()
        self.on_learned(self._beliefs)

    def _learn_fully(self) -> None:
        if not (full := self.full):
            return

        def coming() -> list[str]:
            history, keys = self.read(), (self.pool[index].key for index in self._beliefs.order)
            return [key for key in keys if key not in history.settled and self.unknown(key, history)]

        def guess(keys: Sequence[str]) -> None:
            before = [full.found.get(key) for key in keys]
            full.guess([self.pool[self.indices[key]] for key in keys])
            if before != [full.found.get(key) for key in keys]:
                self._judge(self.read())
                self.version += 1

        guess(coming()[:_AHEAD])
        full.learn(history := self.read())
        guess([key for key in [*self._trials][-_JUDGED:] if key not in history.latest] + coming()[:_AHEAD])
        rest = coming()
        for start in range(_AHEAD, len(rest), _AHEAD):
            if self.read() == history:
                guess(rest[start : start + _AHEAD])

    def _judge(self, history: History) -> None:
        """Finds the threshold at which the full model would have done best, and whether that beats the quick one."""
        if not (full := self.full):
            return
        tried = [key for key in [*self._trials] if key in history.standing and key in full.found][-_JUDGED:]
        tallies: dict[float | None, list[marks.Tally]] = {cut: [] for cut in (*CUTS, None)}
        for key in tried:
            (asked, quick), found, answer = self._trials[key], full.found[key], history.standing[key]
            parts = [part for part in asked if part in found.parts]
            truths = [mark for mark in answer.marks if mark.part in parts]
            for cut, own in tallies.items():
                guesses = [mark for part in parts for mark in self._of_full(found, cut, part)] if cut else quick
                own.append(marks.agreement([mark for mark in guesses if mark.part in parts], truths, answer.region))
        scores = {cut: marks.total(own).f1 for cut, own in tallies.items()}
        best = max(CUTS, key=scores.__getitem__)
        self._cut = best if scores[best] + full.is_proven * _HEAD_START / max(len(tried), 1) > scores[None] else None
