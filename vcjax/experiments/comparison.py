"""Tables 3 and 4: detection methods side by side, under occlusion and at unknown scale."""

import collections
import dataclasses
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from vcjax.config.resolving import Config
from vcjax.data import Dataset, Example
from vcjax.detection import evaluation, photos
from vcjax.detection.detections import Detection
from vcjax.detection.detector import Detector
from vcjax.detection.evaluation import Ranking
from vcjax.detection.expert import Expert
from vcjax.errors import InputError
from vcjax.experiments.splits import Benchmark, BenchmarkOptions
from vcjax.features import framing
from vcjax.geometry import boxes as box_ops
from vcjax.methods.learned_votes import LearnedVotes
from vcjax.methods.voting import Voting
from vcjax.report import comparison
from vcjax.report.page import Section
from vcjax.runtime.progress import log
from vcjax.training.fitting import calibrated
from vcjax.training.plan import Plan

_PROTOCOL_BOX = 100


@dataclasses.dataclass(frozen=True)
class Options(BenchmarkOptions):
    """The comparison.

    Attributes:
        unknown_scale: The splits to test on with `scale.search`.
        methods: The methods of `train` to compare.
        supporting: The numbers of supporting concepts to try `voting` with.
        seeds: The seeds to average over.
        peer: A folder with COCO results of another detector, as `SPLIT.json`.
        peer_name: What to call it.
    """

    unknown_scale: tuple[str, ...] = ("test-scaled",)
    methods: tuple[str, ...] = ("single_concept", "svm", "voting", "learned_votes")
    supporting: tuple[int, ...] = (10, 20, 45)
    seeds: tuple[int, ...] = (0,)
    peer: str = ""
    peer_name: str = "Faster R-CNN"

    def __post_init__(self) -> None:
        if not (self.tests and self.methods and self.seeds):
            raise InputError("experiment.tests, experiment.methods and experiment.seeds each need a value.")


def run(config: Config, options: Options, folder: Path) -> Section:
    benchmark = Benchmark(config, options, folder)
    tests = [(name, False) for name in options.tests] + [(name, True) for name in options.unknown_scale]
    datasets = {name: benchmark.read(name) for name, _ in tests}
    columns = [f"{name}, unknown scale" if search else name for name, search in tests]
    peer = [_rank(datasets[name], _read_peer(options.peer, name, datasets[name])) for name, _ in tests if options.peer]
    plan = Plan.make(benchmark.read(options.train), config.train)

    rankings: dict[str, list[list[dict[str, Ranking]]]] = collections.defaultdict(list)  # By row, seed and column.
    losses: dict[str, list[float]] = collections.defaultdict(list)
    seen: photos.Seen = {}
    for method in options.methods:
        for seed in options.seeds:
            (trained,) = benchmark.trained(method, seed).experts
            for row, expert in _variants(method, trained, options.supporting, plan, seen):
                rankings[row].append([])
                for column, (name, search) in zip(columns, tests, strict=True):
                    seeing = dataclasses.replace(expert.framing, search=config.scale.sides if search else ())
                    detector = Detector((dataclasses.replace(expert, framing=seeing),))
                    found = photos.detect(detector, datasets[name].examples, seen=None if search else seen)
                    rankings[row][-1].append(_rank(datasets[name], found))
                    log.info("%s, seed %d, %s: mAP %.1f", row, seed, column, _mean(rankings[row][-1][-1]))
                    if search:
                        losses[row] += _scale_errors(datasets[name].examples, found)
    if peer:
        rankings[options.peer_name] = [peer]

    section = Section(f"Methods compared, on {config.backbone.name}")
    means = {row: np.mean([[*map(_mean, run)] for run in runs], axis=0) for row, runs in rankings.items()}
    caption = f"mAP, as the mean over the seeds {', '.join(map(str, options.seeds))}"
    section.table("map", caption, ["method", *columns], [[row, *values] for row, values in means.items()])
    if losses:
        rows = [[row, np.mean(errors)] for row, errors in losses.items()]
        section.table("scale_loss", "Scale loss: the mean of |ln(chosen / true)|", ["method", "loss"], rows, digits=3)
    known = {row: values[: len(options.tests)] for row, values in means.items()}
    section.figure("occlusion", "mAP against occlusion", comparison.plot_against_occlusion(options.tests, known))
    curves = comparison.plot_curves(columns, {row: runs[0] for row, runs in rankings.items()})
    section.figure("precision_recall", "Precision against recall, as the mean over parts, for the first seed", curves)
    return section


def _variants(
    name: str, expert: Expert, supporting: Sequence[int], plan: Plan, seen: photos.Seen
) -> Iterator[tuple[str, Expert]]:
    """The rows of one trained model. Neither the gate nor the number of voters changes what is learned.

    They do change the raw scores, so a changed model is calibrated afresh: the scale search compares probabilities.
    """
    method = expert.method
    variants = {name: method}
    if isinstance(method, Voting):
        variants = {f"{name}, {count} concepts": dataclasses.replace(method, supporting=count) for count in supporting}
    if isinstance(method, LearnedVotes):
        variants = {f"{name}, no gate": dataclasses.replace(method, gate=False), name: method}
    for row, variant in variants.items():
        changed = dataclasses.replace(expert, method=variant, params=variant.prepare(expert.params))
        yield row, expert if variant == method else calibrated(changed, plan, seen)


def _rank(dataset: Dataset, found: Sequence[Sequence[Detection]]) -> dict[str, Ranking]:
    rankings = evaluation.rank(dataset.examples, found, dataset.parts)
    return {part: ranking for part, ranking in rankings.items() if ranking.total}


def _mean(rankings: dict[str, Ranking]) -> float:
    return float(np.mean([ranking.average_precision for ranking in rankings.values()]))


def _scale_errors(examples: Sequence[Example], found: Sequence[Sequence[Detection]]) -> list[float]:
    """For the strongest detection in each photo with parts. Without object boxes, the parts' boxes give the scale."""
    errors = []
    for example, detections in zip(examples, found, strict=True):
        if example.parts and detections and detections[0].scale:
            sides = np.sqrt(box_ops.area(np.array([part.box for part in example.parts])))
            true = [view.scale[0] for view, _ in framing.frames(example)] if example.objects else _PROTOCOL_BOX / sides
            errors.append(float(abs(np.log(detections[0].scale / np.array(true))).min()))
    return errors


def _read_peer(folder: str, split: str, dataset: Dataset) -> list[list[Detection]]:
    path, names = Path(folder, f"{split}.json"), {id_: name for name, id_ in dataset.parts.items()}
    found = collections.defaultdict(list)
    try:
        for result in json.loads(path.read_bytes()):
            x, y, width, height = result["bbox"]
            box = x, y, x + width, y + height
            found[result["image_id"]].append(Detection(names[result["category_id"]], box, result["score"]))
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} does not hold COCO results for {dataset.source}: {error!r}") from error
    return [found[example.id] for example in dataset.examples]
