"""Concepts as detectors, beside single filters and an SVM (section 4.5: Tables 1 and 2, Figs. 9 to 12)."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path

import jax
import numpy as np

from vcjax.concepts import Dictionary, unit
from vcjax.config.resolving import Config
from vcjax.dictionaries import learning, scoring
from vcjax.dictionaries.atlas import survey
from vcjax.dictionaries.sampling import Cells
from vcjax.dictionaries.trials import Picks, Trial
from vcjax.errors import require_range
from vcjax.experiments._concepts import SplitOptions, dictionary_of, trial_of
from vcjax.methods import TrainingSet
from vcjax.methods.linear import Svm
from vcjax.report import concepts as figures
from vcjax.report.page import Section
from vcjax.runtime.driver import Driver

_CHANCE_DETECTORS = 32
_EXAMPLES = 4


@dataclasses.dataclass(frozen=True)
class Options(SplitOptions):
    """What to measure.

    Attributes:
        cost: The SVM's penalty C.
        subsets: Draws Figs. 9 to 12, in place of the tables.
    """

    cost: float = 1.0
    subsets: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("experiment.cost", self.cost, 1e-9, 1e9)


class _SvmOnFeatures(Svm):
    def responses(self, dictionary: Dictionary, features: jax.Array) -> jax.Array:
        return unit(features)


def run(config: Config, options: Options, folder: Path) -> Section:
    trial = trial_of(config, options, folder)
    views = [view for view, _ in trial.train]
    plain = dictionary_of(config.updated({"concepts.merge": False}), trial.extractor, views, folder)
    merged = learning.merged(
        plain, Cells(config.seed, trial.extractor, views, config.concepts), config.concepts.overlap
    )
    section = Section(f"Concepts as detectors: {trial}")
    if options.subsets:
        _add_subsets(section, config, trial, merged)
        return section

    detectors = {
        "single filter (S-F)": lambda features: features,
        f"{len(merged)} merged concepts (S-VC_M)": scoring.nearness(merged),
        f"{len(plain)} concepts (S-VC_K)": scoring.nearness(plain),
    }
    svm, key = _fit_svm(config, options, trial, plain), jax.random.key(config.seed)
    for name, caption, measure in (
        ("dense", "AP within 56 pixels, after suppression", trial.dense),
        ("patches", "AP on cropped patches", lambda views, score: trial.patches(key, views, score)),
    ):
        rows = {method: Picks(measure(trial.train, s), measure(trial.test, s)) for method, s in detectors.items()}
        _add_table(section, name, caption, trial, rows, np.diagonal(measure(trial.test, svm)))
    section.text("A part's filter or concept is picked on the training photos. The paper picks it on the test photos.")
    return section


def _fit_svm(config: Config, options: Options, trial: Trial, dictionary: Dictionary) -> scoring.Score:
    samples = [sample for _, sample in trial.train]
    training = TrainingSet(samples, trial.extractor.lattice(), len(trial.parts), dictionary)
    fitted = _SvmOnFeatures(options.cost).fit(jax.random.key(config.seed), training, Driver())

    def score(features: np.ndarray) -> np.ndarray:
        features = features.astype(np.float32)
        return features @ fitted["weights"].T / np.linalg.norm(features, axis=-1, keepdims=True).clip(1e-6)

    return score


def _add_table(
    section: Section, name: str, caption: str, trial: Trial, picks: Mapping[str, Picks], svm: np.ndarray
) -> None:
    rows = [
        [method, *100 * own.on_train, 100 * np.nanmean(own.on_train), 100 * np.nanmean(own.on_test)]
        for method, own in picks.items()
    ]
    rows.append(["SVM on features (SVM-F)", *100 * svm, 100 * np.nanmean(svm), None])
    section.table(name, caption, ["detector", *trial.parts, "mAP", "mAP, picked on test"], rows)


def _add_subsets(section: Section, config: Config, trial: Trial, dictionary: Dictionary) -> None:
    views = [view for view, _ in trial.test]
    atlas = survey(views, trial.extractor, dictionary, config.concepts.border, trial.test, trial.parts)

    def noise(features: np.ndarray) -> np.ndarray:
        seed = [config.seed, *features[0, 0].view(np.uint16)]  # By content, since views are scored in threads.
        return np.random.default_rng(seed).random((*features.shape[:2], _CHANCE_DETECTORS))

    scores, chance = atlas.parts, scoring.PartScores.of(trial.fire(trial.test, noise), trial.parts)
    assert scores is not None
    rows = [
        [name, 100 * own.best.mean(), 100 * own.subset_precisions.mean(), *own.subset_sizes()]
        for name, own in (("concepts", scores), ("random detectors", chance))
    ]
    header = ["", "mean AP, best part", "mean AP, best subset", "1 part", "2 parts", "3 parts", "4 parts"]
    section.table("subsets", "What each concept detects best, on the test photos", header, rows)
    section.figure("figures_9_10", "Figs. 9 and 10", figures.plot_precisions(scores, chance=chance))
    several = np.argsort(scores.best - scores.subset_precisions)[:_EXAMPLES].tolist()
    caption = "Fig. 11: the concepts that gain most from a subset"
    section.figure("figure_11", caption, figures.plot_patches(atlas, several, subsets=True))
    none = np.argsort(scores.subset_precisions)[:_EXAMPLES].tolist()
    section.figure("figure_12", "Fig. 12: the concepts that detect least", figures.plot_patches(atlas, none))
