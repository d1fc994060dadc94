"""Concepts as detectors of a data set's parts (section 4.5)."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from jaxtyping import Float

from vcjax.concepts import Dictionary, detectors
from vcjax.dictionaries import responses
from vcjax.features import batching
from vcjax.features.extractor import Extractor
from vcjax.features.views import View
from vcjax.geometry import boxes as box_ops
from vcjax.methods import Sample
from vcjax.runtime.progress import track

Labelled = Sequence[tuple[View, Sample]]
# From one view's features to its maps of scores, one for each detector.
Score = Callable[[np.ndarray], np.ndarray]


@dataclasses.dataclass(frozen=True)
class PartScores:
    """How well each concept detects parts, by the 56-pixel rule.

    Attributes:
        names: The parts.
        precisions: Each concept's AP for each part, from 0 to 1; NaN for a part that the photos do not have.
        subsets: The parts, up to four, that each concept detects best when they are taken as one.
        subset_precisions: Its AP for them.
    """

    names: tuple[str, ...]
    precisions: Float[np.ndarray, "concepts parts"]
    subsets: tuple[tuple[int, ...], ...]
    subset_precisions: Float[np.ndarray, " concepts"]

    @property
    def best(self) -> Float[np.ndarray, " concepts"]:
        """Each concept's AP for its best single part."""
        return np.nan_to_num(self.precisions).max(axis=1)

    def subset_sizes(self) -> list[int]:
        """How many concepts have a best subset of one, two, three and four parts (Fig. 10)."""
        return np.bincount([len(subset) for subset in self.subsets], minlength=5)[1:].tolist()

    @classmethod
    def of(cls, firings: detectors.Firings, names: Sequence[str]) -> "PartScores":
        precisions = firings.precisions()
        subsets, together = zip(
            *map(firings.best_subset, track(range(len(precisions)), "Finding subsets")), strict=True
        )
        return cls(tuple(names), precisions, subsets, np.array(together))


def score_concepts(
    labelled: Labelled, extractor: Extractor, dictionary: Dictionary, names: Sequence[str]
) -> PartScores:
    return PartScores.of(detectors.fire(scored(labelled, extractor, nearness(dictionary)), extractor.lattice()), names)


def _truth(sample: Sample) -> detectors.Truth:
    return detectors.Truth(box_ops.centers(sample.boxes), sample.parts, sample.labelled, sample.ignored)


def nearness(dictionary: Dictionary) -> Score:
    return lambda features: -responses.distances(dictionary, features)


def scored(labelled: Labelled, extractor: Extractor, score: Score) -> Iterator[detectors.Scored]:
    maps = batching.prefetch(lambda item: (score(extractor.read(item[0])), _truth(item[1])), labelled)
    return track(maps, "Scoring detectors", len(labelled))
