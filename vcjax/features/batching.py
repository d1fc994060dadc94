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

from vcjax.features.views import CELL, View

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
    """

    indices: Sequence[int]
    length: int
    size: tuple[int, int]


def buckets(views: Sequence[View]) -> list[Bucket]:
    by_size = collections.defaultdict(list)
    for index, view in enumerate(views):
        by_size[_padded(view.extent[0]), _padded(view.extent[1])].append(index)
    batches = []
    for size, indices in sorted(by_size.items()):
        length = _length(size)
        batches += [Bucket(indices[start : start + length], length, size) for start in range(0, len(indices), length)]
    return batches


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


def _length(size: tuple[int, int]) -> int:
    devices = jax.local_device_count()
    if jax.default_backend() == "cpu":
        return devices  # One view already fills a processor's matrix units, and more would only overflow its cache.
    fitting = 2 ** max(math.floor(math.log2(_CELLS_PER_BATCH * CELL**2 / math.prod(size))), 0)
    return max(fitting // devices, 1) * devices


def _padded(pixels: int) -> int:
    """Rounds up to 4, 5, 6 or 7 times a power of two cells, which wastes a tenth on average.

    Where a batch holds several views the steps are at least 8 cells, so that enough views share a shape to fill it.
    """
    cells, alone = pixels // CELL, jax.default_backend() == "cpu" and jax.local_device_count() == 1
    step = max(2 ** (cells.bit_length() - 3), 2 if alone else 8)
    return -(-cells // step) * step * CELL
