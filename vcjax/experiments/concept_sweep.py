"""Choosing the dictionary: the number of concepts, merging, the algorithm and the layer (sections 4.2 to 4.4)."""

import dataclasses
import time
from pathlib import Path

import numpy as np

from vcjax.cluster import merge
from vcjax.config.resolving import Config
from vcjax.dictionaries import scoring
from vcjax.dictionaries.sampling import Cells
from vcjax.dictionaries.trials import Picks, Trial
from vcjax.experiments._concepts import SplitOptions, dictionary_of, trial_of
from vcjax.features.extractor import Extractor
from vcjax.report.page import Section


@dataclasses.dataclass(frozen=True)
class Options(SplitOptions):
    """Each value changes one field of the config, and gives one row.

    Attributes:
        counts: Values of `concepts.count`.
        overlaps: Values of `concepts.overlap`, with merging on.
        algorithms: Values of `concepts.algorithm`.
        layers: Values of `backbone.layer`.
    """

    counts: tuple[int, ...] = ()
    overlaps: tuple[float, ...] = ()
    algorithms: tuple[str, ...] = ()
    layers: tuple[str, ...] = ()


def run(config: Config, options: Options, folder: Path) -> Section:
    changes = {
        **{f"K = {count}": {"concepts.count": count} for count in options.counts},
        **{f"merged at {share}": {"concepts.merge": True, "concepts.overlap": share} for share in options.overlaps},
        **{name: {"concepts.algorithm": name} for name in options.algorithms},
        **{layer: {"backbone.layer": layer} for layer in options.layers},
    }
    variants = {name: config.updated(change) for name, change in changes.items()} or {"as configured": config}
    trial = trial_of(config, options, folder, more_layers=options.layers)
    section = Section(f"Choosing the dictionary: {trial}")
    rows = [[name, *_measure(variant, trial, folder)] for name, variant in variants.items()]
    header = [
        "dictionary",
        "concepts",
        "Davies-Bouldin",
        "mAP on train",
        "mAP",
        "mAP, picked on test",
        "seconds to score",
    ]
    section.table("sweep", "Each part's best single concept, within 56 pixels", header, rows, digits=2)
    return section


def _measure(config: Config, trial: Trial, folder: Path) -> list[float]:
    extractor = Extractor(trial.extractor.backbone, [config.backbone.layer or trial.extractor.layer])
    trial, views = dataclasses.replace(trial, extractor=extractor), [view for view, _ in trial.train]
    dictionary = dictionary_of(config, extractor, views, folder)
    index = merge.davies_bouldin(dictionary.centers, Cells(config.seed, extractor, views, config.concepts).units())
    start = time.perf_counter()
    picks = Picks(*(trial.dense(split, scoring.nearness(dictionary)) for split in (trial.train, trial.test)))
    means = (100 * np.nanmean(values) for values in (picks.train.max(axis=0), picks.on_train, picks.on_test))
    return [len(dictionary), np.nanmean(index), *means, time.perf_counter() - start]
