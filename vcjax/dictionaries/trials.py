"""Detectors that are picked on some labelled photos and scored on others (section 4.5.2)."""

import dataclasses
from collections.abc import Sequence

import jax
import numpy as np
from jaxtyping import Float

from vcjax.concepts import detectors
from vcjax.dictionaries.scoring import Labelled, Score, scored
from vcjax.features.extractor import Extractor

Precisions = Float[np.ndarray, "detectors parts"]


@dataclasses.dataclass(frozen=True)
class Trial:
    """Training and test views, whose parts are numbered alike."""

    extractor: Extractor
    parts: Sequence[str]
    train: Labelled
    test: Labelled

    def __str__(self) -> str:
        network = f"{self.extractor.backbone.name} {self.extractor.layer}"
        return f"{network}, {len(self.train)} training and {len(self.test)} test pictures"

    def fire(self, views: Labelled, score: Score) -> detectors.Firings:
        return detectors.fire(scored(views, self.extractor, score), self.extractor.lattice())

    def dense(self, views: Labelled, score: Score) -> Precisions:
        return self.fire(views, score).precisions()

    def patches(self, key: jax.Array, views: Labelled, score: Score) -> Precisions:
        return detectors.patch_precisions(key, scored(views, self.extractor, score), self.extractor.lattice())


@dataclasses.dataclass(frozen=True)
class Picks:
    """Each part's best detector, given the APs of all detectors on the training and on the test photos."""

    train: Precisions
    test: Precisions

    @property
    def on_train(self) -> Float[np.ndarray, " parts"]:
        """The test AP of the detector that was best in training."""
        return np.diagonal(self.test[np.nan_to_num(self.train).argmax(axis=0)])

    @property
    def on_test(self) -> Float[np.ndarray, " parts"]:
        """The best test AP of any: the paper's figure, which the choice among hundreds flatters."""
        return self.test.max(axis=0)
