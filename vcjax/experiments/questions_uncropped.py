"""The probe on photos with any number of boxes, scored on the rest of its own pool."""

import dataclasses
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from vcjax.asking import catalog
from vcjax.asking.answers import AnswerStore
from vcjax.asking.learner import THRESHOLD, Finder
from vcjax.asking.loop import QuestionLoop
from vcjax.asking.oracle import Oracle
from vcjax.asking.pool import make_pool
from vcjax.config.resolving import Config
from vcjax.data import Example
from vcjax.detection import evaluation
from vcjax.detection.detections import Detection
from vcjax.errors import InputError
from vcjax.experiments.base import ExperimentOptions, drawn_vehicles
from vcjax.report.page import Section
from vcjax.workflows.inputs import read_data


@dataclasses.dataclass(frozen=True)
class Options(ExperimentOptions):
    """The part is `questions.part`.

    Attributes:
        questions: After how many answers to score.
        seeds: Those of the random order.
    """

    questions: tuple[int, ...] = (5, 10, 20)
    seeds: tuple[int, ...] = (0, 1, 2, 3, 4)


def run(config: Config, options: Options, folder: Path) -> Section:
    config, part = config.updated({"method": "probe"}), config.questions.part
    dataset = read_data(options.data or drawn_vehicles(folder, "vehicles", 12, seed=0), config.data)
    examples = list(
        {example.photo.digest: example for example in dataset.examples if part in example.labelled}.values()
    )
    if len(examples) <= max(options.questions, default=len(examples)):
        raise InputError(f"{dataset.source} needs more photos labelled for {part!r} than experiment.questions asks.")
    pool, oracle = make_pool(examples, whole=True), Oracle(examples)
    learner = catalog.make_learner(config, catalog.load_extractor(config), pool)
    finder, rows = learner.finder(pool), []
    for order, seeds in (("active", (0,)), ("random", options.seeds)):
        runs = []
        for seed in seeds:
            with tempfile.TemporaryDirectory() as aside:
                store = AnswerStore(Path(aside, "answers"))
                loop = QuestionLoop({part: "box"}, pool, learner, store, active=order == "active", seed=seed)
                runs.append([_score(loop, oracle, count, finder, examples) for count in sorted(options.questions)])
        rows += [[order, n, *means] for n, means in zip(sorted(options.questions), np.mean(runs, axis=0), strict=False)]
    section = Section(f"Learning {part} from questions, in whole photos")
    header = ["order", "questions", "boxes drawn", "AP", "right number of boxes (%)"]
    section.table("uncropped", "On the photos that were not asked about", header, rows)
    return section


def _score(loop: QuestionLoop, oracle: Oracle, count: int, finder: Finder, examples: Sequence[Example]) -> list[float]:
    """Answers until there are `count` answers, and scores the other photos."""
    for _ in range(count - len(loop.answers)):
        oracle.answer_next(loop)
    found: list[list[Detection]] = [[] for _ in examples]
    if model := loop.model():
        predictions = finder.find(model)
        for own, boxes, scores in zip(found, predictions.boxes.tolist(), predictions.scores.tolist(), strict=True):
            own += [Detection(loop.part, tuple(box), s) for box, s in zip(boxes, scores, strict=True) if s > 0]
    asked = {answer.digest for answer in loop.answers}
    kept = [index for index, example in enumerate(examples) if example.photo.digest not in asked]
    rest, found = [examples[index] for index in kept], [found[index] for index in kept]
    right = [
        sum(d.score >= THRESHOLD for d in own) == sum(label.name == loop.part for label in example.parts)
        for example, own in zip(rest, found, strict=True)
    ]
    precision = evaluation.rank(rest, found, [loop.part])[loop.part].average_precision
    return [sum(answer.drawn for answer in loop.answers), precision, 100 * float(np.mean(right))]
