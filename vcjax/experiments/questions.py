"""Localisation against the number of questions and of boxes drawn, in active and in random order."""

import collections
import dataclasses
import math
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from vcjax.asking import catalog
from vcjax.asking.answers import AnswerStore
from vcjax.asking.learner import Finder, Learner
from vcjax.asking.loop import QuestionLoop
from vcjax.asking.mean_box import MeanBoxLearner
from vcjax.asking.oracle import Oracle
from vcjax.asking.pool import Subject, make_pool, subjects_of, true_boxes
from vcjax.config.questions import ORDERS
from vcjax.config.resolving import Config
from vcjax.data import Example
from vcjax.errors import InputError, require_range
from vcjax.experiments.base import ExperimentOptions, drawn_vehicles
from vcjax.methods.base import Params
from vcjax.methods.catalog import ASKED
from vcjax.metrics import localization
from vcjax.report import questions as report
from vcjax.report.page import Section
from vcjax.runtime.progress import log
from vcjax.store import files
from vcjax.workflows.inputs import read_data

_MEAN_BOX = "mean_box"


@dataclasses.dataclass(frozen=True)
class Options(ExperimentOptions):
    """The curves. The part is `questions.part`, and `data` may hold `{}`, which stands for each category.

    Attributes:
        categories: What to average over. Where `data` has no `{}`, each is a value of `data.object`, and by
            default they are all the kinds of object that it has.
        pool: The split to ask about.
        test: The split to score on. If it is the same, every other photo is kept for scoring.
        methods: `probe`, on the config's backbone; `aog`; and `mean_box`, which never looks at a photo.
        aog_backbone: The backbone of `aog`. By default it is the config's.
        aog_weights: Its weights.
        questions: How many to ask.
        seeds: Each shuffles the random order, and chooses which photos may be asked about.
        askable: The share of the pool that may be asked about. Without this, active order would not vary by seed.
        limit: Use at most this many photos of each split, spread evenly. 0 uses all.
    """

    categories: tuple[str, ...] = ()
    pool: str = "pool"
    test: str = "test"
    methods: tuple[str, ...] = ("probe", "aog", _MEAN_BOX)
    aog_backbone: str = ""
    aog_weights: str = ""
    questions: int = 20
    seeds: tuple[int, ...] = (0, 1, 2, 3, 4)
    askable: float = 0.8
    limit: int = 0

    def __post_init__(self) -> None:
        if not (self.methods and self.seeds):
            raise InputError("experiment.methods and experiment.seeds each need a value.")
        if unknown := set(self.methods) - {*ASKED, _MEAN_BOX}:
            raise InputError(f"experiment.methods has {unknown.pop()!r}, which is not probe, aog or {_MEAN_BOX}.")
        require_range("experiment.questions", self.questions, 1, 1000)
        require_range("experiment.askable", self.askable, 0.01, 1)
        require_range("experiment.limit", self.limit, 0, 10**9)


def run(config: Config, options: Options, folder: Path) -> Section:
    if not options.data:
        vehicles = str(drawn_vehicles(folder, "vehicles", 12, seed=0))
        options = dataclasses.replace(options, data=vehicles, categories=(), pool="", test="")
    categories = options.categories or _kinds_of_object(config, options)
    runs = collections.defaultdict(list)
    for category in categories:
        pool_photos, test_photos = _splits(config, options, category)
        pool = make_pool(pool_photos, whole=config.scale.search)
        subjects, truths = _test_cases(test_photos, config)
        for method in options.methods:
            learner = _learner(method, config, options, pool)
            finder = learner.finder(subjects)
            for order in ORDERS[method == _MEAN_BOX :]:
                for seed in options.seeds:
                    oracle = Oracle(_askable(pool_photos, options.askable, seed))
                    models = _ask(config.questions.part, pool, learner, oracle, order, seed, options.questions)
                    runs[method, order].append([(*_score(finder, m, subjects, truths), drawn) for m, drawn in models])
                pcp, distance, _ = np.mean(runs[method, order][-len(options.seeds) :], axis=0)[-1]
                log.info("%s %s, %s order: PCP %.1f, distance %.4f", category, method, order, pcp, distance)
    shape = len(categories), len(options.seeds), options.questions, 3
    return report.describe(config.questions.part, categories, {k: np.reshape(v, shape) for k, v in runs.items()})


def _read(config: Config, options: Options, category: str, split: str) -> Sequence[Example]:
    selected = dataclasses.replace(config.data, split=split)
    if category and "{}" not in options.data:
        selected = dataclasses.replace(selected, object=category)
    return read_data(options.data.replace("{}", category), selected).examples


def _kinds_of_object(config: Config, options: Options) -> list[str]:
    examples = _read(config, options, "", options.pool)
    return sorted({label.name for example in examples for label in example.objects}) or [""]


def _splits(config: Config, options: Options, category: str) -> list[Sequence[Example]]:
    pool = _read(config, options, category, options.pool)
    same = options.test == options.pool
    splits = [pool[::2], pool[1::2]] if same else [pool, _read(config, options, category, options.test)]
    return [photos[:: max(math.ceil(len(photos) / options.limit), 1)] if options.limit else photos for photos in splits]


def _test_cases(examples: Sequence[Example], config: Config) -> tuple[list[Subject], list[np.ndarray]]:
    """The test objects that have the part, and its boxes."""
    cases = [
        (subject, truth)
        for example in examples
        for subject in subjects_of(example, whole=config.scale.search)
        if (truth := true_boxes(example, subject, config.questions.part)) is not None and len(truth)
    ]
    if not cases:
        raise InputError(f"No test object has the part {config.questions.part!r}, which questions.part names.")
    return [subject for subject, _ in cases], [truth for _, truth in cases]


def _learner(method: str, config: Config, options: Options, pool: Sequence[Subject]) -> Learner:
    if method == _MEAN_BOX:
        return MeanBoxLearner(pool)
    config = config.updated({"method": method})
    if method == "aog" and options.aog_backbone:
        config = config.updated(
            {"backbone": {"name": options.aog_backbone, "weights": options.aog_weights, "layer": ""}}
        )
    catalog.check(config)
    return catalog.make_learner(config, catalog.load_extractor(config), pool)


def _askable(examples: Sequence[Example], share: float, seed: int) -> list[Example]:
    shuffled = sorted(examples, key=lambda example: files.fingerprint("askable", seed, example.photo.digest))
    return shuffled[: max(round(share * len(examples)), 1)]


def _ask(
    part: str, pool: Sequence[Subject], learner: Learner, oracle: Oracle, order: str, seed: int, questions: int
) -> Iterator[tuple[Params | None, int]]:
    """The model, and the number of boxes drawn, after each answer."""
    with tempfile.TemporaryDirectory() as folder:
        loop = QuestionLoop(
            {part: "box"}, pool, learner, AnswerStore(Path(folder, "answers")), active=order == "active", seed=seed
        )
        for _ in range(questions):
            oracle.answer_next(loop)
            yield loop.model(), sum(answer.drawn for answer in loop.answers)


def _score(
    finder: Finder, model: Params | None, subjects: Sequence[Subject], truths: Sequence[np.ndarray]
) -> tuple[float, float]:
    found = list(finder.find(model).boxes[:, 0]) if model else [None] * len(subjects)
    scores = localization(found, truths, np.array([subject.region for subject in subjects]))
    return 100 * scores.pcp, scores.distance
