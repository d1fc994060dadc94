"""Where k-means starts: a sample that stands for all points, and greedy k-means++ seeds."""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from vcjax.cluster import points
from vcjax.cluster.points import Centers, Points, Weights


def _draw(weights: Weights, uniform: Float[Array, "*draws"], method: str = "compare_all") -> Int[Array, "*draws"]:
    """Turns numbers in [0, 1) into rows, in proportion to their weights."""
    cumulative = jnp.cumsum(weights)
    return jnp.searchsorted(cumulative, (1 - uniform) * cumulative[-1], method=method)


def sample(key: Array, x: Points, weights: Weights, size: int) -> tuple[Points, Weights]:
    """At most `size` weighted points with about the same inertia as all, up to a factor, wherever the centres are.

    Half are drawn by squared distance from the mean (a lightweight coreset: Bachem, Lucic and Krause, 2018). A uniform
    sample would miss the few distant points that deserve a centre of their own.
    """
    if len(x) <= size:
        return points.widened(x, weights), weights
    rows = _draw(weights, jnp.arange(64) / 64)
    mean = points.widened(x[rows], weights[rows]).mean(axis=0)

    def visit(x: Points, weights: Weights) -> tuple[None, Array]:
        return None, jnp.sum((points.widened(x, weights) - mean) ** 2, axis=1)

    squared = points.sweep(visit, x, weights)[1]
    importance = 1 + squared / points.nonzero(jnp.sum(weights * squared) / points.nonzero(weights.sum()))
    # One draw from each equal stretch of the rows, so that few come up twice.
    rows = _draw(weights * importance, (jnp.arange(size) + jax.random.uniform(key, (size,))) / size, "scan")
    return points.widened(x[rows], weights[rows]), jnp.where(weights[rows] > 0, 1 / importance[rows], 0)


def seeds(key: Array, x: Points, weights: Weights, k: int) -> Centers:
    """Each seed is the best of a few points, drawn by squared distance from the seeds so far."""
    uniform = jax.random.uniform(key, (k, 2 + int(math.log(k))), x.dtype)
    first = _draw(weights, uniform[0, 0])
    moved = x - x[first]
    norms = jnp.sum(moved**2, axis=1)

    def step(closest: Array, uniform: Array) -> tuple[Array, Array]:
        trials = _draw(weights * closest, uniform)
        trials = jnp.where(weights[trials] > 0, trials, first)  # as when every point is a seed already
        squared = jnp.clip(norms[:, None] + norms[trials] - 2 * points.dots(moved, moved[trials]), 0, closest[:, None])
        best = jnp.argmin(jnp.sum(weights[:, None] * squared, axis=0))
        return squared[:, best].at[trials[best]].set(0), trials[best]

    return x[jnp.append(first, jax.lax.scan(step, norms, uniform[1:])[1])]
