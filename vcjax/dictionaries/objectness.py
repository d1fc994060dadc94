"""Which concepts are of the object, and which of its background, guessed without labels.

The object is what the photos have in common, and it is seldom cut by their edges. And the concepts next to one of the
object's are likely to be the object's too.
"""

from collections.abc import Sequence

import numpy as np
import scipy.ndimage
import scipy.special
import scipy.stats
from jaxtyping import Float, Int

_ROUNDS = 3
_WINDOW = 5  # Cells.
_NEIGHBOURS_SAY = 0.75


def guess(maps: Sequence[Int[np.ndarray, "rows columns"]], concepts: int) -> Float[np.ndarray, " concepts"]:
    """From 0 to 1, given the concept of each cell of some pictures. Only the order has a meaning."""
    counts = np.array([np.bincount(labels.ravel(), minlength=concepts) for labels in maps])
    totals = counts.sum(axis=0).clip(1)

    def mean(values: Sequence[np.ndarray]) -> np.ndarray:
        """Each concept's mean of a value that every cell has."""
        sums = [np.bincount(labels.ravel(), own.ravel(), concepts) for labels, own in zip(maps, values, strict=True)]
        return np.sum(sums, axis=0) / totals

    pictures = np.exp(scipy.special.entr(counts / totals).sum(axis=0))  # How many a concept is in, in effect.
    alone = scores = _ranks(pictures * mean([_depth(*labels.shape) for labels in maps]))
    for _ in range(_ROUNDS):
        around = mean([scipy.ndimage.uniform_filter(scores[labels], _WINDOW, mode="nearest") for labels in maps])
        scores = (1 - _NEIGHBOURS_SAY) * alone + _NEIGHBOURS_SAY * _ranks(around)
    return scores


def _depth(rows: int, columns: int) -> Float[np.ndarray, "rows columns"]:
    """How far each cell is from the nearest edge, as a share of the picture."""
    y, x = ((np.arange(cells) + 0.5) / cells for cells in (rows, columns))
    return np.minimum.outer(np.minimum(y, 1 - y), np.minimum(x, 1 - x))


def _ranks(values: np.ndarray) -> np.ndarray:
    return scipy.stats.rankdata(values) / len(values)
