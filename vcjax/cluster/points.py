"""Weighted points: checking them, and visiting them a chunk at a time."""

import operator
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from vcjax.errors import InputError

Points = Float[Array, "n dim"]
Weights = Float[Array, " n"]
Centers = Float[Array, "k dim"]
Total = TypeVar("Total")

CHUNK = 2048


def checked(x: ArrayLike, weights: ArrayLike | None) -> tuple[Points, Weights]:
    """The points, in the type that they are stored in, and a weight for each."""
    x = jnp.asarray(x)
    if x.ndim != 2 or x.shape[1] == 0:
        raise InputError(f"x must have shape (points, dimensions), not {x.shape}.")
    dtype = working_dtype(x)
    weights = jnp.ones(len(x), dtype) if weights is None else jnp.asarray(weights, dtype)
    if weights.shape != (len(x),):
        raise InputError(f"weights must have shape ({len(x)},), one for each point, not {weights.shape}.")
    return x, weights


def checked_k(k: int, x: Points) -> int:
    k = operator.index(k)
    if not 1 <= k <= len(x):
        raise InputError(f"Cannot make {k} clusters of {len(x)} points: k must be from 1 to the number of points.")
    return k


def check_dimensions(centers: Centers, x: Array) -> None:
    if centers.ndim != 2 or x.shape[-1:] != centers.shape[1:]:
        raise InputError(f"The centres have shape {centers.shape}, which does not suit vectors of shape {x.shape}.")


def working_dtype(x: Array) -> jnp.dtype:
    """Integers and half-precision floats are worked on as float32, in which their squares do not overflow."""
    return jnp.dtype(jnp.float64 if x.dtype == jnp.float64 else jnp.float32)


def widened(x: Points, weights: Weights) -> Points:
    """The points in their working type. Those of no weight become zero: padding may hold NaN."""
    return jnp.where(weights[:, None] > 0, x.astype(working_dtype(x)), 0)


def normalize(x: Float[Array, "... dim"]) -> Float[Array, "... dim"]:
    """Unit vectors along the last axis. A zero vector stays zero, and has a zero gradient."""
    x = x.astype(working_dtype(x))
    squared = jnp.sum(x * x, axis=-1, keepdims=True)
    return jnp.where(squared == 0, 0, x * jax.lax.rsqrt(jnp.where(squared == 0, 1, squared)))


def directions(x: Points, weights: Weights) -> tuple[Points, Weights]:
    """The points as unit vectors. Zero vectors have no direction, and lose their weight."""
    x = widened(x, weights)
    return normalize(x), jnp.where(jnp.sum(x * x, axis=1) == 0, 0, weights)


def nonzero(divisor: Array) -> Array:
    """Makes a division safe where both sides are 0, and its gradient too."""
    return jnp.where(divisor == 0, 1, divisor)


def dots(a: Float[Array, "*n dim"], b: Float[Array, "k dim"]) -> Float[Array, "*n k"]:
    """Dot products in full precision: by default GPUs round float32 to TF32 here, and TPUs to bfloat16."""
    return jnp.matmul(a, b.T, precision="highest")


def squared_distances(x: Points, centers: Centers) -> Float[Array, "n k"]:
    """By one matrix product, taken about a point among the centres: far from the origin it would lose all digits."""
    origin = centers[jnp.argmin(jnp.sum((centers - centers.mean(axis=0)) ** 2, axis=1))]
    x, centers = x - origin, centers - origin
    return jnp.maximum(jnp.sum(x**2, axis=1)[:, None] + jnp.sum(centers**2, axis=1) - 2 * dots(x, centers), 0)


def sweep(visit: Callable[..., tuple[Total, Any]], *arrays: Array) -> tuple[Total, Any]:
    """Calls `visit(*rows) -> (total, per_row)` on each chunk of rows. Sums the totals and joins the rest."""
    n = len(arrays[0])
    if n <= CHUNK:
        return visit(*arrays)
    chunks = (n - 1) // CHUNK
    head = n - chunks * CHUNK

    def step(total: Total, start: Array) -> tuple[Total, Any]:
        more, rows = visit(*(jax.lax.dynamic_slice_in_dim(a, start, CHUNK) for a in arrays))
        return jax.tree.map(jnp.add, total, more), rows

    total, first = visit(*(a[:head] for a in arrays))
    total, rest = jax.lax.scan(step, total, head + CHUNK * jnp.arange(chunks))
    return total, jax.tree.map(lambda a, b: jnp.concatenate([a, b.reshape(-1, *b.shape[2:])]), first, rest)
