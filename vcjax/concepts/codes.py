"""Sparse binary codes: which concepts fire in which cells (section 6).

Everything starts from `Dictionary.distances`, so a threshold is a squared distance to a centre that is shorter than 1.
Codes are bits: to `grad` they are constants, as any mask is.

>>> distances = jnp.array([[0.2, 0.6, 1.1], [0.9, 0.8, 1.3]])
>>> thresholded(distances, 0.7).astype(int).tolist()
[[1, 1, 0], [0, 0, 0]]
>>> one_hot(distances, 0.7).astype(int).tolist()
[[1, 0, 0], [0, 0, 0]]
"""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float

from vcjax import gradients
from vcjax.errors import InputError

__all__ = ["FiringCurve", "firing_curve", "hamming", "mismatch", "one_hot", "pooled", "thresholded"]

Codes = Bool[Array, "n rows columns concepts"]

# Two unit vectors are at most 4 apart, squared. Even steps in the plain distance resolve tight concepts too.
_STEPS = 400


def thresholded(distances: Float[Array, "*cells concepts"], threshold: ArrayLike) -> Bool[Array, "*cells concepts"]:
    """Fires every concept that is nearer than `threshold`: none, one or many in a cell."""
    return jnp.less(distances, threshold)


def one_hot(
    distances: Float[Array, "*cells concepts"], threshold: ArrayLike = np.inf
) -> Bool[Array, "*cells concepts"]:
    """Fires only the nearest concept, as a hard-max does, and only if it is nearer than `threshold`."""
    nearest = jax.nn.one_hot(jnp.argmin(distances, axis=-1), distances.shape[-1], dtype=bool)
    return nearest & thresholded(distances, threshold)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class FiringCurve:
    """How many concepts fire in a cell, as the threshold rises (Fig. 16). The curves of separate batches add.

    Attributes:
        cells: At each of `thresholds`, the number of cells in which 0, 1, 2, and 3 or more concepts fire.
        firings: At each, the number of firings in all.
    """

    cells: Float[Array, "thresholds 4"]
    firings: Float[Array, " thresholds"]

    def __add__(self, other: "FiringCurve") -> "FiringCurve":
        return FiringCurve(self.cells + other.cells, self.firings + other.firings)

    @property
    def thresholds(self) -> Float[np.ndarray, " thresholds"]:
        return np.linspace(0, 2, _STEPS + 1, dtype=np.float32) ** 2

    @property
    def shares(self) -> Float[Array, "thresholds 4"]:
        """`cells`, as shares of all cells."""
        return self.cells / self.cells.sum(axis=-1, keepdims=True)

    @property
    def mean_firings(self) -> Float[Array, " thresholds"]:
        """The mean number of concepts that fire in a cell."""
        return self.firings / self.cells.sum(axis=-1)

    @jax.jit
    def threshold(self, *, coverage: float = 0.8) -> Float[Array, ""]:
        """The lowest threshold at which some concept fires in a `coverage` share of the cells: the paper's T_m."""
        return jnp.take(self.thresholds, jnp.argmax(1 - self.shares[:, 0] >= coverage))


@jax.jit
def firing_curve(distances: Float[Array, "*cells concepts"], *, valid: ArrayLike = True) -> FiringCurve:
    """Counts firings at every threshold at once. Cells that are not `valid` count for nothing."""
    distances = gradients.refused(distances, "`firing_curve` only counts distances")
    valid = jnp.broadcast_to(valid, distances.shape[:-1]).reshape(-1, 1)
    distances = distances.reshape(len(valid), distances.shape[-1]).astype(jnp.float32)
    # The index of the first threshold at which each concept fires; past the last for those that never do.
    first = jnp.where(valid, jnp.minimum(jnp.sqrt(distances) * (_STEPS / 2), _STEPS), _STEPS).astype(int) + 1

    def fired(first: Array) -> Array:
        return jnp.cumsum(jnp.bincount(first.ravel(), length=_STEPS + 2))[:-1].astype(jnp.float32)

    earliest = -jax.lax.top_k(-jnp.pad(first, ((0, 0), (0, 2)), constant_values=_STEPS + 1).astype(float), 3)[0]
    at_least = jax.vmap(fired, 1, 1)(earliest.astype(int))
    return FiringCurve(-jnp.diff(at_least, axis=1, prepend=valid.sum(), append=0), fired(first))


@functools.partial(jax.jit, static_argnames="shape")
def pooled(codes: Bool[Array, "*n rows columns concepts"], shape: tuple[int, int]) -> Bool[Array, "*n _ _ concepts"]:
    """Codes on a grid of `shape`, (rows, columns), so that photos compare. A bin fires if a cell under it does."""

    def overlaps(bins: int, cells: int) -> np.ndarray:
        start, cell = np.arange(bins)[:, None], np.arange(cells)
        return ((cell * bins < (start + 1) * cells) & ((cell + 1) * bins > start * cells)).astype(np.float32)

    rows, columns = map(overlaps, shape, codes.shape[-3:-1])
    return jnp.einsum("ir,jc,...rcv->...ijv", rows, columns, codes.astype(jnp.float32)) > 0


@jax.jit
def hamming(a: Codes, b: Codes) -> Float[Array, "n m"]:
    """The number of bits that differ, between each code of `a` and each of `b`."""
    _check_pair(a, b)
    return _firings(a)[:, None] + _firings(b) - 2 * _shared(a, b)


@functools.partial(jax.jit, static_argnames="tolerance")
def mismatch(a: Codes, b: Codes, *, tolerance: int = 1) -> Float[Array, "n m"]:
    """The share of two codes' firings that the other code lacks within `tolerance` cells, for each pair: 0 to 1.

    Unlike `hamming`, it forgives small shifts, and does not take two codes to be alike for being sparse.
    """
    _check_pair(a, b)
    if tolerance < 0:
        raise InputError(f"tolerance must be 0 or more cells, not {tolerance}.")
    total = _firings(a)[:, None] + _firings(b)
    matched = _shared(a, _spread(b, tolerance)) + _shared(_spread(a, tolerance), b)
    return (total - matched) / jnp.maximum(total, 1)


def check(codes: Codes) -> None:
    if codes.ndim != 4:
        raise InputError(f"Codes must have shape (n, rows, columns, concepts), not {codes.shape}.")


def _check_pair(a: Codes, b: Codes) -> None:
    check(a)
    if a.shape[1:] != b.shape[1:]:
        raise InputError(f"Codes of shapes {a.shape} and {b.shape} do not compare. Put them on one grid with `pooled`.")


def _firings(codes: Codes) -> Float[Array, " n"]:
    return codes.sum(axis=(1, 2, 3), dtype=jnp.float32)


def _shared(a: Codes, b: Codes) -> Float[Array, "n m"]:
    return a.reshape(len(a), -1).astype(jnp.float32) @ b.reshape(len(b), -1).astype(jnp.float32).T


def _spread(codes: Codes, radius: int) -> Codes:
    side = 2 * radius + 1
    for window in ((1, side, 1, 1), (1, 1, side, 1)):
        codes = jax.lax.reduce_window(codes.astype(bool), False, jax.lax.bitwise_or, window, (1, 1, 1, 1), "SAME")
    return codes
