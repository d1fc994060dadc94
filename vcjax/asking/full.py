"""The full model's guesses: the workdir's own at first, and then the default method's, as it goes on learning."""

import dataclasses
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from vcjax.asking import marks
from vcjax.asking.answers import History
from vcjax.asking.marks import Mark
from vcjax.asking.pool import Subject
from vcjax.config.resolving import Config
from vcjax.data import Dataset, Example, Label, shapes
from vcjax.detection import photos
from vcjax.detection.calibration import Calibration
from vcjax.detection.detector import Detector
from vcjax.detection.expert import Expert
from vcjax.dictionaries.learning import learn_dictionary
from vcjax.errors import InputError
from vcjax.features.extractor import Extractor
from vcjax.runtime.driver import Driver
from vcjax.runtime.progress import track
from vcjax.training import continuing
from vcjax.training.fitting import Training
from vcjax.training.plan import Plan
from vcjax.training.views import VariedViews, Views

CUTS = (1.0, 0.5, 1.5, 0.25)  # The thresholds worth trying, over the model's own.
_FEWEST_PHOTOS = 3
_MOST_VIEWS = 8
_RAW_THRESHOLD = 0.3  # No photo is held out here, so there is no calibration.


class Source(NamedTuple):
    """Which model made some guesses, and from how many answers and other labelled photos it had learned."""

    model: str
    answers: int
    labelled: int


class Found(NamedTuple):
    """One model's marks of its `parts` on one subject, strongest first, and also some below its `threshold`."""

    marks: Sequence[Mark]
    parts: Collection[str]
    threshold: float
    source: Source

    def above(self, cut: float, part: str) -> list[Mark]:
        return [mark for mark in self.marks if mark.part == part and mark.score >= cut * self.threshold]


class FullModel:
    """One thread may work on it, while others read `found`.

    Args:
        config: That of the default method.
        extractor: Its backbone.
        labelled: Gives all the labelled photos that there are, with some answers.
        start: A model to begin with, and what it has learned from.

    Attributes:
        found: The newest guesses on each subject, by its key.
        is_proven: Whether it began with a model that was fitted in full.
        is_learning: Whether a fit is under way.
    """

    def __init__(
        self,
        config: Config,
        extractor: Extractor,
        labelled: Callable[[History], Dataset],
        start: tuple[Expert, Source] | None = None,
    ) -> None:
        self._config, self._extractor, self._labelled = config, extractor, labelled
        self._expert = start[0] if start else None
        self._source = start[1] if start else Source("full", 0, 0)
        self._founded_on = len(self._expert.trained_on) if self._expert else 0
        self._current: set[str] = set()
        self._revision: int | None = None
        self.found: dict[str, Found] = {}
        self.is_proven, self.is_learning = bool(start), False

    def guess(self, subjects: Sequence[Subject]) -> None:
        """On those that the newest model has not seen yet."""
        subjects = [subject for subject in subjects if subject.key not in self._current]
        if not (expert := self._expert) or not subjects:
            return
        threshold, parts = expert.calibration.threshold, {part.name for part in expert.parts}
        outcomes = photos.outcomes(Detector((expert,)), map(_example, subjects))
        outcomes = track(outcomes, "Guessing", len(subjects)) if len(subjects) > 1 else outcomes
        for subject, (_, found) in zip(subjects, outcomes, strict=True):
            self._current.add(subject.key)
            if not isinstance(found, InputError):
                likely = map(marks.of_detection, (own for own in found if own.score >= min(CUTS) * threshold))
                own = [mark for mark in likely if _is_centred_in(mark, subject)]
                self.found[subject.key] = Found(own, parts, threshold, self._source)

    def learn(self, history: History) -> None:
        """Goes on from the last model, if there is anything new and enough of it."""
        before, self._revision = self._revision, history.revision
        if before == history.revision:
            return
        dataset = self._labelled(history)
        digests = {example.photo.digest for example in dataset.examples}
        is_known = before is None and self._expert and digests <= self._expert.trained_on
        # A model whose own labels are lost would forget them, for a few answers.
        if is_known or not dataset.parts or len(digests) < max(_FEWEST_PHOTOS, self._founded_on // 2):
            return
        self.is_learning = True
        try:
            self._expert = self._fit(dataset)
        finally:
            self.is_learning = False
        answered = digests & {answer.digest for answer in history.standing.values()}
        self._source, self._current = Source("full", len(history.standing), len(digests - answered)), set()

    def _fit(self, dataset: Dataset) -> Expert:
        """It starts afresh each time that the photos double, with concepts and a resolution that suit them all."""
        config, method = self._config, self._config.detection_method
        options = dataclasses.replace(config.train, folds=0, holdout=0)
        views = Views.of(plan := Plan.make(dataset, options, method), self._extractor, method)
        if isinstance(views, VariedViews) and views.count > _MOST_VIEWS:
            plan = dataclasses.replace(plan, options=dataclasses.replace(options, views=_MOST_VIEWS))
        training = Training(config, Views.of(plan, self._extractor, method))
        if self._expert and len(plan.training) < 2 * self._founded_on:
            training = continuing.from_model(training, self._expert)
        if training.start:
            return training.learn(training.start.dictionary, Driver()).expert
        extractor, plain = training.views.extractor, training.views.plain
        extractor.prepare(plain)
        expert = training.learn(learn_dictionary(config.seed, extractor, plain, config.concepts, Driver()), Driver())[0]
        self._founded_on = len(plan.training)
        raw = dataclasses.replace(Calibration.none(len(expert.parts)), threshold=_RAW_THRESHOLD)
        return dataclasses.replace(expert, calibration=raw)


def _example(subject: Subject) -> Example:
    is_whole = subject.region == (0, 0, subject.photo.width, subject.photo.height)
    return Example(0, subject.photo, objects=() if is_whole else (Label("object", subject.region, instance=0),))


def _is_centred_in(mark: Mark, subject: Subject) -> bool:
    return marks.lies_in(Mark(mark.part, point=shapes.centre(mark.box)), subject.region)
