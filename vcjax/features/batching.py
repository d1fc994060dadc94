"""Grouping views into a few padded shapes, so that little is compiled, and loading them ahead of their use."""

import collections
import concurrent.futures
import dataclasses
import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import jax
import numpy as np

from vcjax.backbones import Backbone
from vcjax.features.views import CELL, STEP, View

Item = TypeVar("Item")
Loaded = TypeVar("Loaded")

# A batch for accelerators holds about so many cells, however many share it. A larger one would be mostly blank.
_CELLS_PER_BATCH = 4096


@dataclasses.dataclass(frozen=True)
class Bucket:
    """Views that are padded to one shape. It depends on each view's own size alone.

    Attributes:
        indices: Which views they are.
        length: How many the batch holds. Blank views fill it up.
        size: The (height, width) of the batch, in working pixels.
        cells: No view in it has more.
    """

    indices: Sequence[int]
    length: int
    size: tuple[int, int]
    cells: int

    def render(self, views: Sequence[View], zoom: float) -> tuple[np.ndarray, np.ndarray]:
        """Its `views` at `zoom` times their working size, and each one's height and width."""
        shape = round(self.size[0] * zoom), round(self.size[1] * zoom)
        return stack([views[index].render(zoom) for index in self.indices], self.length, shape)


def buckets(views: Sequence[View], backbone: Backbone, step: int = STEP) -> list[Bucket]:
    """A backbone that skips padding takes any shape at the cost of its cells, so sides go in steps of so many."""
    packs, by_shape = backbone.network.packing(1) is not None, collections.defaultdict(list)
    for index, view in enumerate(views):
        rows, columns = (length // CELL for length in view.size)
        padded = [-(-cells // step) * step if packs else rung(cells) for cells in (rows, columns)]
        cells = min(rung(rows * columns), math.prod(padded)) if packs else math.prod(padded)
        by_shape[padded[0] * CELL, padded[1] * CELL, cells].append(index)
    batches = []
    for (height, width, cells), indices in sorted(by_shape.items()):
        length = _length(cells)
        batches += [
            Bucket(indices[at : at + length], length, (height, width), cells) for at in range(0, len(indices), length)
        ]
    return batches


def rung(cells: int) -> int:
    """Rounds up to 4, 5, 6 or 7 times a power of two, which wastes a tenth on average."""
    step = max(2 ** (cells.bit_length() - 3), 2)
    return -(-cells // step) * step


def stack(arrays: Sequence[np.ndarray], length: int, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Pads (rows, columns, channels) arrays into one batch. Also gives the rows and columns of each."""
    batch = np.zeros((length, *shape, arrays[0].shape[-1]), arrays[0].dtype)
    extents = np.zeros((length, 2), np.int32)
    for index, values in enumerate(arrays):
        extents[index] = values.shape[:2]
        batch[index, : values.shape[0], : values.shape[1]] = values
    return batch, extents


def prefetch(load: Callable[[Item], Loaded], items: Iterable[Item], *, threads: int = 8) -> Iterator[Loaded]:
    """`map(load, items)`, with a few items loading in threads meanwhile: at most one for each core."""
    threads = min(os.cpu_count() or 1, threads)
    pool = concurrent.futures.ThreadPoolExecutor(threads)
    pending: collections.deque[concurrent.futures.Future[Loaded]] = collections.deque()
    try:
        for item in items:
            pending.append(pool.submit(load, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _length(cells: int) -> int:
    devices = jax.local_device_count()
    if jax.default_backend() == "cpu":
        return devices  # One view already fills a processor's matrix units, and more would only overflow its cache.
    fitting = 2 ** max(math.floor(math.log2(_CELLS_PER_BATCH / cells)), 0)
    return max(fitting // devices, 1) * devices
