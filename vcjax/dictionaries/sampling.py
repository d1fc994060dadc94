"""The cells to cluster: a sample that is held in memory, and batches of all of them that stream from the cache."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

import jax
import numpy as np
from jaxtyping import Bool, Float

from vcjax.cluster import stream
from vcjax.concepts import unit
from vcjax.config.concepts import ConceptOptions
from vcjax.features import batching
from vcjax.features.extractor import Extractor
from vcjax.features.views import View
from vcjax.geometry import Lattice
from vcjax.runtime.progress import track
from vcjax.store import files

Item = TypeVar("Item")
Rows = Float[np.ndarray, "cells channels"]

MOST_IN_MEMORY = 60_000
_CELLS_PER_CONCEPT = 20  # The least to ask of a few photos.
_ROWS_PER_DEVICE = 2048
_unit = jax.jit(unit)


class Cells:
    """Some random cells of each view. The seed and the view's content choose them, not its name or place."""

    def __init__(self, seed: int, extractor: Extractor, views: Sequence[View], options: ConceptOptions) -> None:
        self.seed, self.extractor, self.border = seed, extractor, options.border
        self.views = sorted(views, key=lambda view: view.key)
        self.each = max(options.cells, _CELLS_PER_CONCEPT * options.count // len(views))
        self.count = sum(min(self.each, int(self._inner(view).sum())) for view in views)
        self.fit_in_memory = self.count <= MOST_IN_MEMORY

    @functools.cached_property
    def sample(self) -> Rows:
        """All the cells if they fit in memory, and otherwise a share of each view's."""
        views = spread(self.views, MOST_IN_MEMORY)
        each = self.each if self.fit_in_memory else min(self.each, MOST_IN_MEMORY // len(views))
        return np.concatenate(list(track(self._read(views, each), "Sampling cells", len(views))))

    def units(self) -> jax.Array:
        """The sample, scaled to unit length."""
        return _unit(self.sample)

    def batches(self) -> Iterator[tuple[Rows, Float[np.ndarray, " cells"]]]:
        """All the cells, in batches of one shape, and their weights, which are 0 in the padding."""
        return stream.padded_batches(
            lambda: [self.sample] if self.fit_in_memory else self._read(self.views, self.each),
            _ROWS_PER_DEVICE * jax.device_count(),
        )

    def _read(self, views: Sequence[View], count: int) -> Iterable[Rows]:
        def read(view: View) -> Rows:
            random = np.random.default_rng([self.seed, int(files.fingerprint(view.key), 16)])
            chosen = random.permutation(np.flatnonzero(self._inner(view)))[:count]
            return self.extractor.read(view).reshape(-1, self.extractor.channels())[chosen]

        return batching.prefetch(read, views)

    def _inner(self, view: View) -> Bool[np.ndarray, "rows columns"]:
        return interior(self.extractor.shape(view), self.extractor.lattice(), self.border)


def interior(shape: Sequence[int], lattice: Lattice, border: int) -> Bool[np.ndarray, "rows columns"]:
    """The cells that are `border` pixels or more from every edge. A small map keeps its middle."""
    rows, columns = (min(round(border / lattice.stride), (cells - 1) // 2) for cells in shape)
    return np.pad(np.ones((shape[0] - 2 * rows, shape[1] - 2 * columns), bool), ((rows,), (columns,)))


def spread(items: Sequence[Item], most: int) -> list[Item]:
    """All the items, or `most` of them from all through the list."""
    count = min(len(items), most)
    return [items[index * len(items) // count] for index in range(count)]
