"""Concepts as detectors of parts and keypoints (section 4.5).

A detector is any map of scores, higher where it fires: minus a concept's distances, a single filter, or an SVM. All
of them are scored for all parts at once. It is counted in NumPy, because photos differ in shape.
"""

import dataclasses
import functools
from collections.abc import Iterable, Sequence

import jax
import numpy as np
from jaxtyping import Bool, Float, Int, PRNGKeyArray

from vcjax.errors import InputError
from vcjax.geometry import Lattice
from vcjax.geometry import boxes as box_ops
from vcjax.metrics import average_precision

__all__ = ["Firings", "Truth", "fire", "patch_precisions"]

PART_SIDE = 100.0


@dataclasses.dataclass(frozen=True)
class Truth:
    """The labels of one photo, in the pixels of the lattice.

    Attributes:
        points: The (x, y) of each keypoint, or of each part's centre.
        parts: Which part each point is.
        labelled: Which parts somebody looked for. The photo does not count for the others.
        ignored: The corners (x0, y0, x1, y1) of regions in which a false alarm does not count.
    """

    points: Float[np.ndarray, "points 2"]
    parts: Int[np.ndarray, " points"]
    labelled: Bool[np.ndarray, " parts"]
    ignored: Float[np.ndarray, "regions 4"] = dataclasses.field(default_factory=lambda: np.zeros((0, 4)))


Scored = tuple[Float[np.ndarray, "rows columns detectors"], Truth]


@dataclasses.dataclass(frozen=True)
class Firings:
    """What is left of each detector's maps after suppression, and the labels that it is scored on. See `fire`."""

    # Each detector's firings, strongest first and padded with -inf. Cells are numbered through all photos.
    _scores: Float[np.ndarray, "detectors firings"]
    _cells: Int[np.ndarray, "detectors firings"]
    # For each cell, the nearest point of each part, and how far it is: inf beyond the radius.
    _nearest: Int[np.ndarray, "cells parts"]
    _distances: Float[np.ndarray, "cells parts"]
    _photos: Int[np.ndarray, " cells"]
    _ignored: Bool[np.ndarray, " cells"]
    _labelled: Bool[np.ndarray, "photos parts"]
    _counts: Int[np.ndarray, "photos parts"]

    def precision(self, detector: int, parts: Sequence[int]) -> float:
        """One detector's AP for some parts taken as one, or NaN if there are none of them.

        A firing claims the nearest point within the radius, and only the strongest claim on a point is a hit.
        """
        parts = list(parts)
        photos = np.all(self._labelled[:, parts], axis=1)
        scores, cells = self._scores[detector], self._cells[detector]
        counted = (scores > -np.inf) & photos[self._photos[cells]]
        scores, cells = scores[counted], cells[counted]

        distances = self._distances[cells[:, None], parts]
        claims = np.flatnonzero(functools.reduce(np.minimum, distances.T) < np.inf)
        claimed = self._nearest[cells[claims], np.take(parts, distances[claims].argmin(axis=1))]
        hits = np.zeros(len(cells), bool)
        hits[claims[np.unique(claimed, return_index=True)[1]]] = True
        counted = hits | ~self._ignored[cells]
        return average_precision(scores[counted], hits[counted], int(self._counts[photos][:, parts].sum()))

    def precisions(self) -> Float[np.ndarray, "detectors parts"]:
        """Every detector's AP for every part (Tables 1 and 2)."""
        parts = range(self._counts.shape[1])
        return np.array([[self.precision(v, [part]) for part in parts] for v in range(len(self._scores))])

    def best_subset(self, detector: int, *, most: int = 4) -> tuple[tuple[int, ...], float]:
        """Up to `most` parts that a detector finds best when they are taken as one, and its AP for them (Fig. 9).

        Parts are added greedily, for as long as one raises the AP: 39 parts have 92,170 subsets of up to four.
        """
        chosen: tuple[int, ...] = ()
        best = 0.0
        present = np.flatnonzero(np.any(self._counts * self._labelled, axis=0)).tolist()
        while len(chosen) < min(most, len(present)):
            others = [part for part in present if part not in chosen]
            precisions = np.nan_to_num([self.precision(detector, [*chosen, part]) for part in others])
            if precisions.max() <= best:
                break
            chosen, best = (*chosen, others[precisions.argmax()]), float(precisions.max())
        return chosen, best


def fire(photos: Iterable[Scored], lattice: Lattice, *, radius: float = 56.0, overlap: float = 0.1) -> Firings:
    """The second strategy of section 4.5.1: every cell is a candidate, and only the strongest near each other stay.

    Args:
        photos: Each photo's scores and labels. They are read once, and the maps are not kept.
        lattice: Where the cells are.
        radius: How far from a point a firing may be, in pixels: the paper's gamma_th.
        overlap: The IoU of two firings' 100-pixel squares above which the weaker is dropped.
    """
    if not 0 <= overlap < 1:
        raise InputError(f"overlap must be at least 0 and below 1, not {overlap}.")
    pieces = []
    cells_before = points_before = 0
    for index, (maps, truth) in enumerate(photos):
        centers = lattice.centers(*maps.shape[:2]).reshape(-1, 2)
        scores, cells = _suppress(maps, lattice, overlap)
        nearest, distances = _nearest_points(centers, truth)
        counts = np.bincount(truth.parts, minlength=len(truth.labelled))
        pieces.append((
            scores, cells + cells_before, nearest + points_before, np.where(distances <= radius, distances, np.inf),
            np.full(len(centers), index), _inside(centers, truth.ignored), [truth.labelled], [counts],
        ))  # fmt: skip
        cells_before, points_before = cells_before + len(centers), points_before + len(truth.points)
    if not pieces:
        raise InputError("There are no photos to score the detectors on.")
    scores, cells, *labels = (np.concatenate(field) for field in zip(*pieces, strict=True))
    order = np.argsort(-scores.T, axis=1, kind="stable")
    return Firings(np.take_along_axis(scores.T, order, 1), np.take_along_axis(cells.T, order, 1), *labels)


def patch_precisions(
    key: PRNGKeyArray, photos: Iterable[Scored], lattice: Lattice, *, negatives: int = 5
) -> Float[np.ndarray, "detectors parts"]:
    """The first strategy of section 4.5.1: every detector's AP for telling each part's patches from other patches.

    A part's patch is the cell nearest its centre. Each photo also gives up to `negatives` random cells for each part,
    whose 100-pixel squares overlap none of that part's.
    """
    random = np.random.default_rng(np.asarray(jax.random.bits(key, (2,))))
    found: dict[int, list[tuple[np.ndarray, np.ndarray]]] = {}
    shape = None
    for maps, truth in photos:
        shape = maps.shape[2], len(truth.labelled)
        centers = lattice.centers(*maps.shape[:2]).reshape(-1, 2)
        offsets = np.abs(centers[:, None] - truth.points)
        for part in np.flatnonzero(truth.labelled).tolist():
            own = offsets[:, truth.parts == part]
            clear = np.all(own.max(axis=2) >= PART_SIDE, axis=1) & ~_inside(centers, truth.ignored)
            cells = np.append(np.sum(own**2, axis=2).argmin(axis=0), random.permutation(clear.nonzero()[0])[:negatives])
            positive = np.arange(len(cells)) < own.shape[1]
            found.setdefault(part, []).append((maps.reshape(len(centers), -1)[cells], positive))
    if shape is None:
        raise InputError("There are no photos to score the detectors on.")
    precisions = np.full(shape, np.nan)
    for part, patches in found.items():
        scores, positive = (np.concatenate(field) for field in zip(*patches, strict=True))
        precisions[:, part] = [average_precision(column, positive, int(positive.sum())) for column in scores.T]
    return precisions


def _suppress(
    maps: Float[np.ndarray, "rows columns detectors"], lattice: Lattice, overlap: float
) -> tuple[Float[np.ndarray, "firings detectors"], Int[np.ndarray, "firings detectors"]]:
    """Greedy suppression of all maps at once: a step for each survivor, where `peaks.suppress` takes one a cell."""
    rows, columns, detectors = maps.shape
    offsets = lattice.centers(2 * rows - 1, 2 * columns - 1)
    squares = box_ops.around(offsets - offsets[rows - 1, columns - 1], PART_SIDE)
    clashes = box_ops.iou(squares, squares[rows - 1, columns - 1][None])[..., 0] > overlap
    # A window of this table, which is indexed by offset, is what a firing at one cell suppresses.
    windows = np.lib.stride_tricks.sliding_window_view(clashes, (rows, columns))[::-1, ::-1]

    left = np.array(np.moveaxis(maps, 2, 0), np.float32, order="C")
    flat = left.reshape(detectors, -1)
    scores: list[np.ndarray] = []
    cells: list[np.ndarray] = []
    while True:
        best = flat.argmax(axis=1)
        strongest = flat[np.arange(detectors), best]
        if np.isnan(strongest).any():
            raise InputError("A detector's scores hold NaN.")
        if np.all(strongest == -np.inf):
            return np.array(scores, np.float32).reshape(-1, detectors), np.array(cells, np.int32).reshape(-1, detectors)
        scores.append(strongest)
        cells.append(best)
        np.putmask(left, windows[np.divmod(best, columns)], -np.inf)


def _nearest_points(
    centers: Float[np.ndarray, "cells 2"], truth: Truth
) -> tuple[Int[np.ndarray, "cells parts"], Float[np.ndarray, "cells parts"]]:
    nearest = np.zeros((len(centers), len(truth.labelled)), np.int32)
    distances = np.full(nearest.shape, np.inf, np.float32)
    for index, (point, part) in enumerate(zip(truth.points, truth.parts, strict=True)):
        distance = np.linalg.norm(centers - point, axis=1)
        nearer = distance < distances[:, part]
        nearest[nearer, part], distances[nearer, part] = index, distance[nearer]
    return nearest, distances


def _inside(points: Float[np.ndarray, "n 2"], regions: Float[np.ndarray, "regions 4"]) -> Bool[np.ndarray, " n"]:
    return np.any(np.all((points[:, None] >= regions[:, :2]) & (points[:, None] < regions[:, 2:]), axis=2), axis=1)
