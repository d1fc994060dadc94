"""Objects told apart by their sparse codes: from a few examples, and from none (section 6)."""

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np

from vcjax.concepts import codes, fewshot
from vcjax.config.resolving import Config
from vcjax.data import naming
from vcjax.dictionaries.sampling import spread
from vcjax.errors import InputError, require_range
from vcjax.experiments import _codes
from vcjax.experiments._concepts import SplitOptions, dictionary_of, read_split
from vcjax.features.extractor import Extractor
from vcjax.features.views import OBJECT_SIDE, View
from vcjax.report.page import Section
from vcjax.runtime.progress import track

# From the indices of the queries and of the examples, and the latter's labels, to the queries' labels.
Rule = Callable[[np.ndarray, np.ndarray, np.ndarray], jax.Array]


@dataclasses.dataclass(frozen=True)
class Options(SplitOptions):
    """`data` has a folder for each class. The first split gives the dictionary, and the second gives the tasks.

    Attributes:
        pool: How many photos of each class the dictionary is learned from.
        ways: The classes in a task.
        shots: The examples of each class. Each value gives a column.
        queries: The photos of each class to classify.
        episodes: How many tasks to draw.
        tolerance: As in `codes.mismatch`.
        blur: As in `bernoulli.fit`.
    """

    pool: int = 30
    ways: int = 5
    shots: tuple[int, ...] = (1, 5)
    queries: int = 5
    episodes: int = 400
    tolerance: int = 1
    blur: float = 2.0

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, value in (
            *(("shots", shots) for shots in self.shots),
            ("pool", self.pool),
            ("queries", self.queries),
        ):
            require_range(f"experiment.{name}", value, 1, 10_000)
        require_range("experiment.ways", self.ways, 2, 100)
        require_range("experiment.episodes", self.episodes, 2, 100_000)


def run(config: Config, options: Options, folder: Path) -> Section:
    train, test = (_views_by_class(config, options, split, folder) for split in options.splits)
    pool = [view for views in train for view in spread(views, options.pool)]
    views, labels = [view for own in test for view in own], np.repeat(np.arange(len(test)), [*map(len, test)])
    extractor = Extractor.load(config.backbone)
    dictionary = dictionary_of(config, extractor, pool, folder)
    encoded = _codes.encode(views, extractor, dictionary, _codes.threshold(pool, extractor, dictionary))

    key = jax.random.key(config.seed)
    draw = functools.partial(
        fewshot.episodes, key, labels, options.episodes, ways=options.ways, queries=options.queries
    )
    tasks = [jax.device_get(draw(shots=shots)) for shots in options.shots]
    rules = {f"nearest neighbour, {name}": _nearest(1 - x @ x.T) for name, x in encoded.vectors.items()}
    for name, bits in encoded.codes.items():
        rules[f"nearest neighbour, {name}"] = _nearest(codes.mismatch(bits, bits, tolerance=options.tolerance))
        rules[f"likelihood, {name}"] = functools.partial(_likeliest, bits, options)
    rows = [
        [name, *(cell for own in tasks for cell in _accuracy(rule, own))]
        for name, rule in track(rules.items(), "Rules")
    ]

    section = Section(f"Sparse codes of {len(views)} photos: {config.backbone.name} {extractor.layer}")
    header = ["rule", *(column for shots in options.shots for column in (f"{shots}-shot", f"± ({shots})"))]
    caption = f"{options.ways}-way accuracy, with its 95% interval over {options.episodes} tasks"
    section.table("fewshot", caption, header, rows)
    _codes.add_clustering(section, key, encoded, labels, options.blur)
    return section


def _views_by_class(config: Config, options: Options, split: str, folder: Path) -> list[list[View]]:
    if not options.data:
        sets = [read_split(config, "", split, folder, kind=n) for n in range(options.ways)]
    elif classes := naming.subsets(options.data):
        sets = [read_split(config, each, split, folder) for each in classes]
    else:
        raise InputError(f"experiment.data must have a folder for each class, and {options.data} has none.")
    side = config.train.resolution or OBJECT_SIDE
    return [[View.warped(example.photo, side=side) for example in dataset.examples] for dataset in sets]


def _nearest(distances: jax.Array | np.ndarray) -> Rule:
    table = np.asarray(distances)
    return lambda queries, examples, labels: fewshot.by_nearest_neighbor(table[np.ix_(queries, examples)], labels)


def _likeliest(
    bits: np.ndarray, options: Options, queries: np.ndarray, examples: np.ndarray, labels: np.ndarray
) -> jax.Array:
    return fewshot.by_likelihood(bits[queries], bits[examples], labels, options.ways, blur=options.blur)


def _accuracy(rule: Rule, tasks: fewshot.Episodes) -> tuple[float, float]:
    ways = np.arange(tasks.examples.shape[1])
    labels, truth = (ways.repeat(drawn.shape[2]) for drawn in (tasks.examples, tasks.queries))
    right = [
        100 * np.mean(np.asarray(rule(queries.ravel(), examples.ravel(), labels)) == truth)
        for queries, examples in zip(tasks.queries, tasks.examples, strict=True)
    ]
    return float(np.mean(right)), float(1.96 * np.std(right, ddof=1) / np.sqrt(len(right)))
