"""The question loop in a workdir, for use from Python."""

import collections
import contextlib
import dataclasses
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from vcjax import data
from vcjax.asking import answers, catalog, labels, marks, storage
from vcjax.asking.answers import Answer, AnswerStore, History
from vcjax.asking.full import FullModel
from vcjax.asking.graph_learner import GraphLearner
from vcjax.asking.guesser import Beliefs
from vcjax.asking.learner import Learner, Lesson
from vcjax.asking.loop import Question, QuestionLoop
from vcjax.asking.marks import Mark, Shape
from vcjax.asking.oracle import Oracle
from vcjax.asking.pool import Subject, as_answer, make_pool, subjects_of, with_answered
from vcjax.config.resolving import Config
from vcjax.data.export import encode_coco, files_of
from vcjax.detection import storage as experts
from vcjax.detection.parts import Part
from vcjax.errors import InputError
from vcjax.methods.catalog import ASKED
from vcjax.report import interview as pictures
from vcjax.report import page
from vcjax.report.parse import plot_parse
from vcjax.runtime.driver import Driver
from vcjax.runtime.progress import log, track
from vcjax.store import files, guard
from vcjax.store.workdir import Workdir
from vcjax.training.fitting import Training
from vcjax.training.plan import Plan
from vcjax.training.views import Views
from vcjax.workflows import beginning, learning, own_labels
from vcjax.workflows.inputs import PathLike, read_unlabelled

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LABELS = "labels.json"


class Interview(QuestionLoop):
    """Questions about some parts, whose answers are kept in a workdir. Get one from `vcjax.ask`.

    >>> question = interview.next()  # doctest: +SKIP
    >>> interview.correct(question, [vcjax.Mark("wheel", (40, 12, 130, 96))])  # doctest: +SKIP
    >>> interview.accept(interview.next())  # doctest: +SKIP
    >>> interview.save()  # doctest: +SKIP
    """

    def __init__(
        self, workdir: Workdir, config: Config, dataset: data.Dataset, parts: Mapping[str, Shape], *, by_oracle: bool
    ) -> None:
        self._workdir, self._config, self._quick, self._dataset = workdir, config, catalog.quick(config), dataset
        self._claimed: Sequence[str] = ()
        self._writing = threading.Lock()  # The workdir's own lock refuses a second thread, rather than let it wait.
        if not (workdir.path / answers.FILE).exists():  # A refusal should leave nothing in the user's folder.
            own_labels.claim(workdir.path / LABELS, ())
        with workdir.writing():
            self._store = store = AnswerStore.mended(workdir.path / answers.FILE)
            own_labels.claim(workdir.path / LABELS, store.every_box())
        history, whole = store.history(*parts), config.scale.search
        # Labels that answer, or that are only this workdir's answers over again, must not teach on their own.
        is_own = (workdir.path / LABELS).resolve() in map(Path.resolve, files_of(dataset))
        self._hides_labels = by_oracle or is_own or any(answer.oracle for answer in history.log)
        pool = with_answered(make_pool(dataset.examples, whole=whole), history.latest.values())
        known = {
            subject.key: answer
            for example in self._usable(dataset).examples
            for subject in subjects_of(example, whole=whole)
            if (answer := as_answer(example, subject, dataset.parts)).parts
        }
        self._extractor = catalog.load_extractor(self._quick)
        learner, full = catalog.make_learner(self._quick, self._extractor, pool), None
        self._trained_on = [] if config.method in ASKED else beginning.training_data(workdir)
        if config.method not in ASKED:
            start = beginning.model(workdir, config, history)
            full = FullModel(config, learning.load_extractor(config), self._labelled, start)
        _rehearse(learner, pool[:2])
        active = config.questions.order == "active"
        super().__init__(parts, pool, learner, store, active=active, seed=config.seed, labels=known, full=full)
        if lost := sum(key not in self._guesser.indices for key in history.standing):
            log.warning("The photos of %d answers are gone. Those answers are kept, but teach nothing.", lost)

    def answer_from_labels(self, total: int) -> None:
        """Lets the data's own labels answer, until there are `total` answers or no labelled photo is left.

        From then on the workdir learns from the answers alone, and not from the rest of those labels.
        """
        oracle, history = Oracle(self._dataset.examples), self.history()
        self._guesser.hide_labels()
        self._hides_labels = self._by_oracle = True
        try:
            for _ in track(range(total - len(history.settled & history.standing.keys())), "Answering"):
                if not oracle.answer_next(self):
                    log.warning("No labelled photo is left to ask about, after %d answers.", len(self.answers))
                    return
        finally:
            self._by_oracle = False

    def save(self) -> None:
        """Writes the model, its report and `labels.json` to the workdir. The answers are there already.

        The default method is fitted here, to all answers and labels and the rest of the pool, which takes some minutes.
        """
        self._guesser.stop()
        if not (history := self.history()).revision:
            return
        beliefs, questions = self._guesser.beliefs(history), self._as_they_stand()
        self._claim()

        def describe(folder: Path) -> None:
            shown = [question for question in questions if labels.is_in_place(question.photo)]
            section = pictures.describe(self.parts, self._quick, shown, self.advice())
            if isinstance(self._guesser.learner, GraphLearner):
                parsed = next((question for question in questions if not question.answer), questions[0])
                with contextlib.suppress(InputError):  # A parse shows many photos, of which one may be gone.
                    section.figure("parse", f"How the graph parses {parsed.photo.name}.", self.plot_parse(parsed))
            section.write(folder)

        with self._workdir.writing() as home:
            self._store_models(beliefs, questions, describe)
            page.publish(home)
            self.export(home.path / LABELS)
            if self._config.method not in ASKED:
                self._fit()
                page.publish(home)

    def export(self, path: PathLike) -> None:
        """Writes the pool's labels as COCO: the data's, all answers, and guesses marked `"predicted": true`."""
        parts = [*dict.fromkeys([*self._store.parts(), *self.parts])]
        guesses: dict[str, list[Mark]] = collections.defaultdict(list)
        for part in (part for part in parts if part not in self.parts):
            for key, own in storage.guesses(storage.current(self._workdir, self._store, part), part).items():
                guesses[key] += own
        for question in self._as_they_stand():
            guesses[question.key] += [m for m in question.marks if m.part in question.guessed and not question.answer]
        target, answered = Path(path).expanduser().resolve(), self._store.every_box()
        if target == (self._workdir.path / LABELS).resolve():
            outputs = own_labels.claim(target, answered)
        else:
            outputs = guard.Outputs([(target, "answers")], files_of(self._dataset))
        said = self._store.history(*parts).standing.values()
        with outputs.replacing(target) as file:
            dataset = labels.to_export(self._usable(self._dataset), said, parts, guesses)
            file.write(own_labels.noting_copies(encode_coco(dataset, target.parent), answered))

    def plot(self, *questions: Question) -> "Figure":
        """Each question's photo and marks. A single one has axes, from which to read off the corners of a box."""
        return pictures.plot_questions(questions)

    def plot_parse(self, question: Question) -> "Figure":
        """How the And-Or graph parses a question's object, with patches of what its patterns respond to."""
        self._guesser.stop()
        if not isinstance(learner := self._guesser.learner, GraphLearner) or self.model() is None:
            raise InputError("There is a parse only with method=aog, and once a box has been drawn.")
        lessons = self._guesser.beliefs(self.history()).quick.fits[self.part].lessons
        return plot_parse(learner.explain(lessons, self._guesser.indices[question.key]))

    def _as_they_stand(self) -> list[Question]:
        """The whole pool, without waiting for the full model to go through it."""
        return self._questions([*self._guesser.indices], self.history(), prepare=False)

    def _usable(self, dataset: data.Dataset) -> data.Dataset:
        """Many tools write a photo that nobody has labelled yet as an empty one, so those are asked about."""
        if self._hides_labels:
            parts = {part: id for part, id in dataset.parts.items() if part in self._store.parts()}
            return dataclasses.replace(dataset, examples=(*map(labels.without_labels, dataset.examples),), parts=parts)
        examples = tuple(own if own.parts else labels.without_labels(own) for own in dataset.examples)
        return dataclasses.replace(dataset, examples=examples)

    def _taught(self) -> list[str]:
        """The answered parts that are the default method's."""
        return [part for part in self._store.parts() if self._store.origin(part)[1].get("method") not in ASKED]

    def _labelled(self, history: History) -> data.Dataset:
        """All that the default method can learn from, with `history` for the parts that are asked about."""
        others = self._store.history(*(part for part in self._taught() if part not in history.parts))
        said: list[Answer] = [*others.standing.values(), *history.standing.values()]
        parts = [*(part for own in self._trained_on for part in own.parts), *self._taught(), *history.parts]
        return labels.to_learn_from([self._usable(self._dataset), *self._trained_on], said, parts)

    def _before_change(self) -> None:
        if self._claimed != [*self.parts]:
            self._claim()

    def _learned(self, beliefs: Beliefs) -> None:
        """Keeps the models up with the answers, so that opening them never has to learn, even after a crash."""
        if self._claimed:
            with contextlib.suppress(InputError, OSError), self._writing, self._workdir.writing():  # `save` will tell.
                self._store_models(beliefs)

    def _store_models(
        self, beliefs: Beliefs, questions: Sequence[Question] = (), describe: Callable[[Path], None] | None = None
    ) -> None:
        """Each part's quick one, with its guesses at `questions`. The first gets the report's section."""
        histories = {part: self._store.history(part) for part in beliefs.quick.fits}
        if self._store.history(*histories) != beliefs.history:  # More answers have come, and this is called again.
            return
        for part, history in histories.items():
            if beliefs.quick.fits[part].model is None or not history.log:
                self._workdir.discard(storage.stage_name(part))
                continue
            unknown = [question.key for question in questions if part in question.guessed and not question.answer]
            guesses = {key: beliefs.quick.marks(part, self._guesser.indices[key]) for key in unknown}
            self._store_model(part, history, beliefs, guesses, describe)
            describe = None

    def _store_model(
        self,
        part: str,
        history: History,
        beliefs: Beliefs,
        guesses: Mapping[str, Sequence[Mark]],
        describe: Callable[[Path], None] | None,
    ) -> None:
        guesser, fit, shape = self._guesser, beliefs.quick.fits[part], beliefs.quick.shapes[part]
        assert fit.model is not None
        described, model = Part(part, 1, "point" if shape == "point" else "box"), fit.model
        expert = catalog.make_expert(self._quick, self._extractor, described, model, storage.photos_of(history))
        advises = guesses and shape == "box" and self._config.method not in ASKED
        notes = {
            "inputs": storage.inputs_of(history.revision, self._store.origin(part)),
            "predictions": {key: [*map(marks.to_plain, own)] for key, own in guesses.items()},
            "agreement": beliefs.quick.agreement(guesser.learner, guesser.pool, part) if advises else 0,
        }

        def write(folder: Path) -> None:
            experts.save(folder, self._quick, expert, model, **notes)
            if describe:
                describe(folder)

        lessons = [[guesser.pool[index].key, lesson] for index, lesson in fit.lessons.items()]
        fingerprint = files.fingerprint(notes, lessons, expert.backbone.checksum, bool(describe))
        self._workdir.stage(storage.stage_name(part), fingerprint, lambda driver: write, outdates=["evaluation"])

    def _fit(self) -> None:
        store, config, home = self._store, self._config, self._workdir
        dataset, taught = self._labelled(self.history()), self._taught()
        inputs = {
            part: storage.inputs_of(store.history(part).revision, store.origin(part))
            for part in dataset.parts
            if part in taught
        }
        if not inputs:
            home.discard(storage.FITTED)
            return
        log.info("Learning from %d photos. The answers are saved, so it is safe to stop this.", len(dataset.examples))
        pool = [
            dataclasses.replace(e, objects=() if config.scale.search else e.objects) for e in self._dataset.examples
        ]
        plan = Plan.make(dataset, config.train, config.detection_method)
        training = Training(config, Views.of(plan, learning.load_extractor(config), config.detection_method))
        advice = storage.advice(home, store, inputs)
        training, dictionary = learning.prepare(home, "asked-", training, pool + read_unlabelled(config.data), advice)
        is_superset = self._trained_on or beginning.builds_on(home, dataset)
        notes = {"answers": inputs} | ({"builds_on": home.fingerprint("model")} if is_superset else {})

        def build(driver: Driver) -> Callable[[Path], None]:
            learned = training.learn(learning.concepts(dictionary), driver)
            return learning.model_writer(training, dictionary, learned, (), source=self._dataset.source, **notes)

        home.stage(storage.FITTED, files.fingerprint(training.model_fingerprint, notes), build, outdates=["evaluation"])

    def _claim(self) -> None:
        """From now on `detect` uses the answers' models, even if this process is killed before it saves."""
        if self._config.questions.part:
            self._config = self._config.updated({"questions.part": ",".join(self.parts)})
        with self._writing, self._workdir.writing() as home:
            for part in self.parts:
                self._store.set_origin(part, self._dataset.source, self._config.to_dict())
            home.store_config(self._config.to_dict(), detector="ask")
        self._claimed = [*self.parts]


def _rehearse(learner: Learner, subjects: list[Subject]) -> None:
    """Learns from invented answers and forgets them, so that nothing is left to compile while a person waits."""
    lessons = {index: Lesson((subject.region,), 1) for index, subject in enumerate(subjects)}
    learner.fit(lessons)
    learner.gains(lessons)
