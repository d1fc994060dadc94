"""Weighted points: checking them, measuring them, and visiting them a chunk at a time."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Int

from vcjax.errors import InputError

Points = Float[Array, "n dim"]
Weights = Float[Array, " n"]
Centers = Float[Array, "k dim"]
Total = TypeVar("Total")

# On a CPU a chunk and its distances should stay in cache. An accelerator needs more rows to be kept busy.
_CPU_CHUNK, _ACCELERATOR_CHUNK = 2048, 32768


def refusing_wide_integers(compiled: Any) -> Any:
    """Goes outside `jit`, which wraps NumPy's 64-bit integers round to 32 bits before the function sees them."""

    @functools.wraps(compiled)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        for value in (*args, *kwargs.values()):
            require_narrow(value)
        return compiled(*args, **kwargs)

    vars(wrapper).update(lower=compiled.lower, trace=compiled.trace, eval_shape=compiled.eval_shape)
    return wrapper


def require_narrow(values: Any) -> None:
    if isinstance(values, np.ndarray) and values.dtype.kind in "iu" and values.itemsize == 8 and values.size:
        limits = np.iinfo(jax.dtypes.canonicalize_dtype(values.dtype))
        if values.min() < limits.min or values.max() > limits.max:
            raise InputError(
                f"Integers from {values.min()} to {values.max()} do not fit JAX's {limits.dtype}. Convert them to "
                "floats, and subtract their mean first if they differ only in their last digits."
            )


def checked(x: ArrayLike, weights: ArrayLike | None) -> tuple[Points, Weights]:
    """The points, in the type that they are stored in, and a weight for each."""
    x = jnp.asarray(x)
    if x.ndim != 2 or x.shape[1] == 0:
        raise InputError(f"x must have shape (points, dimensions), not {x.shape}.")
    dtype = working_dtype(x)
    weights = jnp.ones_like(x, dtype, shape=len(x)) if weights is None else jnp.asarray(weights, dtype)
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
    x = moderated(x.astype(working_dtype(x)))
    return x * inverse_lengths(x)[..., None]


def moderated(x: Float[Array, "... dim"]) -> Float[Array, "... dim"]:
    """The same directions. A vector whose square would leave float32's range is scaled, exactly, by a power of 2."""
    squared = jnp.sum(jax.lax.stop_gradient(x) ** 2, axis=-1, keepdims=True)
    # Choosing among factors instead would let XLA square a constant factor first, and overflow.
    return jnp.where(squared > 2.0**80, x * 2.0**-84, jnp.where(squared < 2.0**-80, x * 2.0**84, x))


def inverse_lengths(x: Float[Array, "*batch dim"]) -> Float[Array, "*batch"]:
    """What scales each `moderated` vector to length 1; 0 for a zero vector."""
    squared = jnp.sum(x * x, axis=-1)
    return jnp.where(squared == 0, 0, jax.lax.rsqrt(nonzero(squared)))


def directions(x: Points, weights: Weights) -> tuple[Points, Weights]:
    """The points as unit vectors. Zero vectors have no direction, and lose their weight."""
    x = normalize(widened(x, weights))
    return x, jnp.where(jnp.sum(x * x, axis=1) == 0, 0, weights)


def nonzero(divisor: Array) -> Array:
    """Makes a division safe where both sides are 0, and its gradient too."""
    return jnp.where(divisor == 0, 1, divisor)


def dots(a: Float[Array, "*n dim"], b: Float[Array, "k dim"]) -> Float[Array, "*n k"]:
    """Dot products in full precision: by default GPUs round float32 to TF32 here, and TPUs to bfloat16."""
    return jnp.matmul(a, b.T, precision="highest")


def middle(centers: Centers) -> Float[Array, " dim"]:
    """An origin among the centres. About a distant one, distances by matrix product would lose all their digits."""
    return centers[jnp.argmin(jnp.sum((centers - centers.mean(axis=0)) ** 2, axis=1))]


def squared_distances(x: Points, centers: Centers) -> Float[Array, "n k"]:
    origin = middle(centers)
    x, centers = x - origin, centers - origin
    return jnp.maximum(jnp.sum(x**2, axis=1)[:, None] + jnp.sum(centers**2, axis=1) - 2 * dots(x, centers), 0)


def argmin(scores: Float[Array, "n k"]) -> Array:
    """The first lowest column of each row. XLA vectorises these two reductions on a CPU, but not `jnp.argmin`."""
    k = scores.shape[1]
    columns = jnp.where(scores == scores.min(axis=1, keepdims=True), jnp.arange(k, dtype=scores.dtype), k - 1)
    return columns.min(axis=1).astype(jnp.int32)


def totals(values: Float[Array, "n *each"], labels: Int[Array, " n"], k: int) -> Float[Array, "k *each"]:
    """The sum of each label's rows. A GPU's scatter-add sums in any order, so there it is a product, which repeats."""
    if jax.default_backend() == "cpu":
        return jax.ops.segment_sum(values, labels, k)

    def visit(rows: Points, once: Weights, labels: Array) -> tuple[Array, None]:
        return dots(jnp.where(labels == jnp.arange(k)[:, None], once, 0), rows.T), None

    rows = values.reshape(len(values), math.prod(values.shape[1:]))
    return sweep(visit, rows, jnp.ones(len(rows), rows.dtype), labels)[0].reshape(k, *values.shape[1:])


def sweep(visit: Callable[..., tuple[Total, Any]], x: Points, weights: Weights, *more: Array) -> tuple[Total, Any]:
    """Calls `visit(x, weights, *more) -> (total, per_row)` on chunks of rows. Sums the totals and joins the rest."""
    n, size = len(x), _CPU_CHUNK if jax.default_backend() == "cpu" else _ACCELERATOR_CHUNK
    if n <= size:
        return visit(x, weights, *more)
    chunks = -(-n // size)
    size = -(-n // chunks)
    overlap = chunks * size - n

    def take(array: Array, chunk: Array) -> Array:
        if overlap:
            return jax.lax.dynamic_slice_in_dim(array, jnp.maximum(chunk * size - overlap, 0), size)
        # A chunk of every so-manyth row has an equal part on each device, if the rows are sharded.
        return array.reshape(size, chunks, *array.shape[1:])[:, chunk]

    def join(rows: Array) -> Array:
        if overlap:
            return jnp.concatenate([rows[0, : size - overlap], rows[1:].reshape(-1, *rows.shape[2:])])
        return rows.swapaxes(0, 1).reshape(n, *rows.shape[2:])

    def visit_chunk(chunk: Array) -> tuple[Total, Any]:
        once = (chunk > 0) | (jnp.arange(size) < size - overlap)
        return visit(take(x, chunk), jnp.where(once, take(weights, chunk), 0), *(take(a, chunk) for a in more))

    def step(total: Total, chunk: Array) -> tuple[Total, Any]:
        part, rows = visit_chunk(chunk)
        return jax.tree.map(jnp.add, total, part), rows

    nothing = jax.tree.map(jnp.zeros_like, jax.eval_shape(visit_chunk, jnp.array(0))[0])
    total, rows = jax.lax.scan(step, nothing, jnp.arange(chunks))
    return total, jax.tree.map(join, rows)
