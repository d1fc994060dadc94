"""One pass over all views: how large and tight each concept is, where it fires, and its best cells."""

import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int

from vcjax.concepts import Dictionary, codes
from vcjax.dictionaries import ranking, responses
from vcjax.dictionaries.sampling import interior
from vcjax.features import batching
from vcjax.features.extractor import Extractor
from vcjax.features.views import View
from vcjax.runtime.progress import track

GRID = (14, 21)
PATCHES = 12
AVERAGED = 500  # Fig. 8.


@dataclasses.dataclass(frozen=True)
class Census:
    """What the pass found. A concept's cells are those that are nearest to it.

    Attributes:
        cells: How many cells each concept has.
        cosines: The sum of their cosines with it.
        photos: The share of photos in which it has a cell.
        places: The share of views in which it has each place, when all are stretched to one grid.
        curve: Fig. 16.
        nearest: The best cell in each photo, ranked. Its detectors are the concepts and then the filters.
        best: All cells, ranked likewise.
    """

    cells: Int[np.ndarray, " concepts"]
    cosines: Float[np.ndarray, " concepts"]
    photos: Float[np.ndarray, " concepts"]
    places: Float[np.ndarray, "concepts rows columns"]
    curve: codes.FiringCurve
    nearest: ranking.Leaderboard
    best: ranking.Leaderboard


def take(
    views: Sequence[View], extractor: Extractor, dictionary: Dictionary, filters: np.ndarray, border: int
) -> Census:
    """`filters` are channels to rank too. Cells within `border` pixels of an edge are counted, but not ranked."""
    k, lattice = len(dictionary), extractor.lattice()
    lengths = np.linalg.norm(dictionary.centers, axis=1).clip(1e-6)
    cells, cosines, photos, places = np.zeros(k, int), np.zeros(k), np.zeros(k), np.zeros((k, *GRID))
    nearest, best = ranking.Leaderboard(PATCHES), ranking.Leaderboard(AVERAGED)
    curve = responses.firing_curve(np.zeros((0, k), np.float32))

    order = sorted(range(len(views)), key=lambda index: views[index].photo.digest)
    read = track(batching.prefetch(lambda i: (i, extractor.read(views[i])), order), "Surveying concepts", len(order))
    for _, same_photo in itertools.groupby(read, lambda item: views[item[0]].photo.digest):
        champions, before = ranking.Leaderboard(1), cells.copy()
        for index, features in same_photo:
            distances = responses.distances(dictionary, features)
            labels = distances.argmin(axis=2)
            cells += np.bincount(labels.ravel(), minlength=k)
            cosine = (1 + lengths[labels] ** 2 - distances.min(axis=2)) / (2 * lengths[labels])
            cosines += np.bincount(labels.ravel(), cosine.ravel(), minlength=k)
            places[_stretched(labels), *np.indices(GRID)] += 1

            inner = interior(labels.shape, lattice, border)
            curve += responses.firing_curve(distances[inner])
            scores = np.concatenate([-distances[inner], features[inner][:, filters]], axis=1)
            where = ranking.places(index, labels.shape)[inner]
            best.offer(scores, where[:, None])
            champions.offer_best(scores, where)
        nearest.offer(*(field.T for field in champions.best()))
        photos += cells > before
    return Census(
        cells, cosines, photos / len({v.photo.digest for v in views}), places / len(views), curve, nearest, best
    )


def _stretched(labels: np.ndarray) -> np.ndarray:
    return labels[
        np.ix_(*((2 * np.arange(n) + 1) * cells // (2 * n) for n, cells in zip(GRID, labels.shape, strict=True)))
    ]
