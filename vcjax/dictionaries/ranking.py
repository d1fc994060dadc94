"""The strongest cells of each detector, out of more cells than fit in memory."""

import numpy as np
from jaxtyping import Float, Int

# Which view, and the row and column in it.
PLACE = np.dtype([("view", np.int32), ("row", np.int16), ("column", np.int16)])

_PENDING = 2048


def places(view: int, shape: tuple[int, ...]) -> np.ndarray:
    """The `PLACE` of each cell of a view."""
    grid = np.empty(shape, PLACE)
    grid["view"], (grid["row"], grid["column"]) = view, np.indices(shape)
    return grid


class Leaderboard:
    """Keeps each detector's `count` highest scores, and where they were."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._scores: list[np.ndarray] = []
        self._places: list[np.ndarray] = []

    def offer(self, scores: Float[np.ndarray, "cells detectors"], places: np.ndarray) -> None:
        """`places` is broadcast against `scores`."""
        self._scores.append(scores.T)
        self._places.append(np.broadcast_to(places.view(np.int64), scores.shape).T)
        if sum(block.shape[1] for block in self._scores) > self.count + _PENDING:
            self._thin()

    def offer_best(self, scores: Float[np.ndarray, "cells detectors"], places: np.ndarray) -> None:
        """Offers each detector only the best of these cells."""
        self.offer(scores.max(axis=0)[None], places[scores.argmax(axis=0)][None])

    def best(self, count: int | None = None) -> tuple[Float[np.ndarray, "detectors best"], Int[np.ndarray, "..."]]:
        """The scores, highest first, and their places. There are fewer if fewer were offered."""
        self._thin()
        order = np.argsort(-self._scores[0], axis=1, kind="stable")[:, :count]
        return np.take_along_axis(self._scores[0], order, 1), np.take_along_axis(self._places[0], order, 1).view(PLACE)

    def _thin(self) -> None:
        scores, places = np.concatenate(self._scores, axis=1), np.concatenate(self._places, axis=1)
        count = min(self.count, scores.shape[1])
        kept = np.argpartition(-scores, count - 1, axis=1)[:, :count]
        self._scores, self._places = [np.take_along_axis(scores, kept, 1)], [np.take_along_axis(places, kept, 1)]
