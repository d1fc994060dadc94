"""K-means and EM on more vectors than memory holds.

The vectors come from `read`, a function that yields arrays of rows, of any lengths, and is called once for each pass:
`lambda: map(np.load, paths)` for a folder of files, or `lambda: [memmap]`. Only a sample and a batch are ever in
memory. Each batch is shared among this process's devices. These loops run in Python, not under `jit`.

>>> def read():
...     return (np.full((100, 2), corner) for corner in (0.0, 1.0, 0.0))
>>> centers = fit_kmeans(jax.random.key(0), read, 2)
>>> sorted(total_stats(kmeans.collect_stats, centers, read).mass.tolist())
[100.0, 200.0]
"""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import jax
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array
from numpy.typing import ArrayLike

from vcjax.cluster import kmeans, points, vmf
from vcjax.cluster.points import Centers
from vcjax.errors import InputError

__all__ = ["fit_kmeans", "fit_vmf", "total_stats"]

Reader = Callable[[], Iterable[ArrayLike]]
Stats = TypeVar("Stats")

_ROWS_PER_DEVICE = 16384
_SAMPLE_SIZE = 100_000


def _pieces(read: Reader, most: int) -> Iterator[np.ndarray]:
    """What `read` yields, checked, and cut into pieces of at most `most` rows."""
    if not callable(read):
        raise InputError("read must be a function that yields arrays, such as `lambda: [x]`: each pass calls it.")
    widths = set()
    for array in map(np.asarray, read()):
        points.require_narrow(array)
        widths.add(array.shape[1:])
        if array.ndim != 2 or len(widths) > 1:
            raise InputError(f"read() must yield arrays (points, dimensions) of one width, but one is {array.shape}.")
        yield from (array[start : start + most] for start in range(0, len(array), most))
    if not widths:
        raise InputError("read() yielded nothing. It must start from the beginning each time that it is called.")


def padded_batches(read: Reader, size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Rows and weights, all of one shape so that they compile once. The last batch ends in rows of weight 0."""
    waiting: list[np.ndarray] = []
    count = 0
    for piece in _pieces(read, size):
        room = size - count
        waiting, count = [*waiting, piece[:room].copy()], count + len(piece)  # the reader may reuse its buffer
        if count >= size:
            yield np.concatenate(waiting), np.ones(size, np.float32)
            waiting, count = [piece[room:].copy()], count - size
    if count:
        yield np.pad(np.concatenate(waiting), [(0, size - count), (0, 0)]), (np.arange(size) < count).astype(np.float32)


def _sample(key: Array, read: Reader, size: int) -> np.ndarray:
    """A uniform sample of the rows, in one pass: each takes a random place in it, with a falling probability."""
    random = np.random.default_rng(np.asarray(jax.random.bits(key, (4,))))
    sample, seen = np.empty((0, 0)), 0
    for rows, weights in padded_batches(read, _ROWS_PER_DEVICE):
        sample = sample if seen else np.empty((size, rows.shape[1]), rows.dtype)
        numbers = seen + np.arange(np.count_nonzero(weights))
        places = np.where(numbers < size, numbers, random.integers(numbers + 1))
        chosen = np.flatnonzero(places < size)
        sample[places[chosen]] = rows[chosen]
        seen += len(numbers)
    return sample[:seen]


def total_stats(collect_stats: Callable[..., Stats], parameters: Any, read: Reader) -> Stats:
    """Sums `collect_stats(parameters, batch, weights=...)` over one pass, in float64 NumPy arrays."""
    devices = jax.local_devices()
    sharding = NamedSharding(Mesh(np.array(devices), ("rows",), axis_types=(AxisType.Auto,)), PartitionSpec("rows"))
    parameters = jax.device_get(parameters)

    def add(total: Any, stats: Stats) -> Stats:
        stats = jax.tree.map(np.float64, jax.device_get(stats))
        if not all(np.isfinite(field).all() for field in jax.tree.leaves(stats)):
            raise InputError("Some of the vectors hold NaN or infinity.")
        return stats if total is None else jax.tree.map(np.add, total, stats)

    total = pending = None
    for batch in padded_batches(read, _ROWS_PER_DEVICE * len(devices)):
        rows, weights = jax.device_put(batch, sharding)
        # Each batch is waited for one turn late, so that the next is read while the devices work.
        done, pending = pending, collect_stats(parameters, rows, weights=weights)
        total = total if done is None else add(total, done)
    if pending is None:
        raise InputError("read() yielded no rows.")
    return add(total, pending)


@jax.jit
def _collect_spherical(centers: Centers, x: Array, *, weights: Array) -> kmeans.Stats:
    x, weights = points.directions(x, weights)
    return kmeans.collect_stats(centers, x, weights=weights)


def fit_kmeans(
    key: Array, read: Reader, k: int, *, spherical: bool = False, passes: int = 3, sample_size: int = _SAMPLE_SIZE
) -> Centers:
    """`kmeans.fit` on a sample, then `passes` Lloyd steps on everything. Sampling takes one more reading."""
    sample_key, fit_key, key = jax.random.split(key, 3)
    centers = kmeans.fit(fit_key, _sample(sample_key, read, sample_size), k, spherical=spherical).centers
    for step in range(passes):
        stats = total_stats(_collect_spherical if spherical else kmeans.collect_stats, centers, read)
        centers = kmeans.update(jax.random.fold_in(key, step), centers, stats, spherical=spherical)
    return centers


def fit_vmf(
    key: Array,
    read: Reader,
    k: int,
    *,
    concentration: vmf.Concentration = "per_component",
    max_concentration: float = vmf.MAX_CONCENTRATION,
    hard: bool = False,
    passes: int = 3,
    sample_size: int = _SAMPLE_SIZE,
) -> vmf.Mixture:
    """`vmf.fit` on a sample, then `passes` EM steps on everything. Sampling takes one more reading."""
    sample_key, key = jax.random.split(key)
    rule: dict[str, Any] = {"concentration": concentration, "max_concentration": max_concentration}
    mixture = vmf.fit(key, _sample(sample_key, read, sample_size), k, hard=hard, **rule)
    for _ in range(passes):
        stats = total_stats(functools.partial(vmf.collect_stats, hard=hard), mixture, read)
        mixture = vmf.update(mixture, stats, **rule)
    return mixture
