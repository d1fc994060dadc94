"""The question loop in a workdir, for use from Python."""

import contextlib
import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from vcjax import data
from vcjax.asking import answers, catalog, export, labels, storage
from vcjax.asking.answers import Answer, AnswerStore, Kind
from vcjax.asking.graph_learner import GraphLearner
from vcjax.asking.learner import Learner
from vcjax.asking.loop import Question, QuestionLoop
from vcjax.asking.oracle import Oracle
from vcjax.asking.pool import Subject, make_pool, with_answered
from vcjax.config.resolving import Config
from vcjax.data.example import Box
from vcjax.data.export import encode_coco, files_of
from vcjax.detection import storage as experts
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
from vcjax.workflows import learning, own_labels
from vcjax.workflows.inputs import PathLike, read_unlabelled

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LABELS = "labels.json"


class Interview(QuestionLoop):
    """Questions about one part, whose answers are kept in a workdir. Get one from `vcjax.ask`.

    >>> question = interview.next()  # doctest: +SKIP
    >>> interview.correct(question, [(40, 12, 130, 96)])  # doctest: +SKIP
    >>> interview.accept(interview.next())  # doctest: +SKIP
    >>> interview.save()  # doctest: +SKIP
    """

    def __init__(self, workdir: Workdir, config: Config, dataset: data.Dataset) -> None:
        self._workdir, self._config, self._quick, self._dataset = workdir, config, catalog.quick(config), dataset
        self._claimed = False
        if not (workdir.path / answers.FILE).exists():  # A refusal should leave nothing in the user's folder.
            own_labels.claim(workdir.path / LABELS, ())
        with workdir.writing():
            store = AnswerStore.mended(workdir.path / answers.FILE)
            own_labels.claim(workdir.path / LABELS, store.every_box())
        pool = make_pool(dataset.examples, whole=config.scale.search)
        pool = with_answered(pool, store.history(config.questions.part).latest.values())
        self._extractor = catalog.load_extractor(self._quick)
        learner = catalog.make_learner(self._quick, self._extractor, pool)
        active = config.questions.order == "active"
        super().__init__(config.questions.part, pool, learner, store, active=active, seed=config.seed)
        if lost := sum(answer.key not in self._indices for answer in self.answers):
            log.warning("The photos of %d answers are gone. Those answers are kept, but teach nothing.", lost)
        _rehearse(learner, pool[:2])

    def answer_from_labels(self, total: int) -> None:
        """Lets the data's own labels answer, until there are `total` answers or no labelled photo is left."""
        oracle = Oracle(self._dataset.examples)
        for _ in track(range(total - len(self.answers)), "Answering"):
            if not oracle.answer_next(self):
                log.warning("No labelled photo is left to ask about, after %d answers.", len(self.answers))
                return

    def save(self) -> None:
        """Writes the model, its report and `labels.json` to the workdir. The answers are there already.

        The default method is fitted here, to all parts' answers and the rest of the pool, which takes some minutes.
        Until that is done, the workdir's model is the quick one that chose the questions.
        """
        if not self.history().revision:
            return
        self._claim()
        questions = self.questions()
        predictions = {question.key: question.boxes for question in questions if not question.answer}

        def describe(folder: Path) -> None:
            section = pictures.describe(self.part, self._quick, [q for q in questions if export.is_in_place(q.photo)])
            if isinstance(self._learner, GraphLearner):
                shown = next((question for question in questions if not question.answer), questions[0])
                with contextlib.suppress(InputError):  # A parse shows many photos, of which one may be gone.
                    section.figure("parse", f"How the graph parses {shown.photo.name}.", self.plot_parse(shown))
            section.write(folder)

        with self._workdir.writing() as home:
            self._store_model(predictions, describe)
            page.publish(home)
            self.export(home.path / LABELS)
            if self._config.method not in ASKED:
                self._fit()
                page.publish(home)

    def export(self, path: PathLike) -> None:
        """Writes every part's answers as COCO labels of the pool, and the predictions, marked `"predicted": true`."""
        parts = {}
        for part in self._store.parts():
            if part == self.part:
                predictions = {question.key: question.boxes for question in self.questions() if not question.answer}
            else:
                saved = storage.current(self._workdir, self._store, part)
                predictions = saved["predictions"] if saved else {}
            whole = (self._config.to_dict() if part == self.part else self._store.origin(part)[1])["scale"]["search"]
            parts[part] = export.Knowledge(self._store.history(part).latest, predictions, whole)
        target = Path(path).expanduser().resolve()
        if target == (self._workdir.path / LABELS).resolve():
            outputs = own_labels.claim(target, self._store.every_box())
        else:
            outputs = guard.Outputs([(target, "answers")], files_of(self._dataset))
        with outputs.replacing(target) as file:
            file.write(encode_coco(export.labelled(self._dataset, parts), target.parent))

    def plot(self, *questions: Question) -> "Figure":
        """Each question's photo and boxes. A single one has axes, from which to read off the corners of a box."""
        return pictures.plot_questions(questions)

    def plot_parse(self, question: Question) -> "Figure":
        """How the And-Or graph parses a question's object, with patches of what its patterns respond to."""
        lessons = self._learn(self.history()).lessons
        if not isinstance(self._learner, GraphLearner) or self.model() is None:
            raise InputError("There is a parse only with method=aog, and once a box has been drawn.")
        return plot_parse(self._learner.explain(lessons, self._indices[question.key]))

    def _before_change(self) -> None:
        if not self._claimed:
            self._claim()

    def _after_change(self) -> None:
        """Keeps the model up with the answers, so that opening it never has to learn, even after a crash."""
        with contextlib.suppress(InputError, OSError), self._workdir.writing():  # The answer is safe; `save` will tell.
            self._store_model({}, None)

    def _store_model(self, predictions: dict[str, tuple[Box, ...]], describe: Callable[[Path], None] | None) -> None:
        history, model, name = self.history(), self.model(), storage.stage_name(self.part)
        if model is None:
            self._workdir.discard(name)
            return
        inputs = storage.inputs_of(history.revision, self._store.origin(self.part))
        agreement = self._agreement() if describe and self._config.method not in ASKED else 0
        expert = catalog.make_expert(self._quick, self._extractor, model, storage.photos_of(history))

        def write(folder: Path) -> None:
            experts.save(
                folder, self._quick, expert, model, inputs=inputs, predictions=predictions, agreement=agreement
            )
            if describe:
                describe(folder)

        pool = list(self._indices) if describe else None
        fingerprint = files.fingerprint({"answers": inputs, "weights": expert.backbone.checksum, "pool": pool})
        self._workdir.stage(name, fingerprint, lambda driver: write, outdates=["evaluation"])

    def _fit(self) -> None:
        store, config, home = self._store, self._config, self._workdir
        parts = [part for part in store.parts() if store.origin(part)[1]["method"] not in ASKED]
        said = {part: [a for a in store.history(part).latest.values() if a.kind is not Kind.SKIPPED] for part in parts}
        dataset = labels.from_answers(self._dataset, said)
        if not dataset.parts:
            home.discard(storage.FITTED)
            return
        log.info("Learning %s from the answers. They are saved, so it is safe to stop this.", ", ".join(dataset.parts))
        pool = [
            dataclasses.replace(e, objects=() if config.scale.search else e.objects) for e in self._dataset.examples
        ]
        dataset, options = (dataset, config.train) if config.scale.search else labels.as_objects(dataset, config.train)
        plan, advice = Plan.make(dataset, options, config.detection_method), storage.advice(home, store, dataset.parts)
        training = Training(config, Views.of(plan, learning.load_extractor(config), config.detection_method))
        training, dictionary = learning.prepare(home, "asked-", training, pool + read_unlabelled(config.data), advice)
        inputs = {part: storage.inputs_of(store.history(part).revision, store.origin(part)) for part in dataset.parts}

        def build(driver: Driver) -> Callable[[Path], None]:
            return learning.model_writer(
                training, dictionary, training.learn(learning.concepts(dictionary), driver), answers=inputs
            )

        fingerprint = files.fingerprint({"model": training.model_fingerprint, "answers": inputs})
        home.stage(storage.FITTED, fingerprint, build, outdates=["evaluation"])

    def _claim(self) -> None:
        """From now on `detect` uses the answers' models, even if this process is killed before it saves."""
        with self._workdir.writing() as home:
            self._store.set_origin(self.part, self._dataset.source, self._config.to_dict())
            home.store_config(self._config.to_dict(), detector="ask")
        self._claimed = True


def _rehearse(learner: Learner, subjects: list[Subject]) -> None:
    """Learns from invented answers and forgets them, so that nothing is left to compile while a person waits."""
    lessons = {i: Answer("", "", None, s.region, Kind.WRONG_BOX, (s.region,), 1) for i, s in enumerate(subjects)}
    learner.fit(lessons)
    learner.gains(lessons)
