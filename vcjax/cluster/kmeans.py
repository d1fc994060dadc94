"""K-means, from greedy k-means++ seeds."""

import dataclasses
import functools
import math

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float, Int

from vcjax.cluster import points
from vcjax.cluster.points import Centers, Points, Weights

__all__ = ["Clustering", "Stats", "assign", "collect_stats", "fit", "init", "update"]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Clustering:
    """What `fit` found. `labels`, `inertia` and `mass` (each cluster's weight) are those of `centers`."""

    centers: Centers
    labels: Int[Array, " n"]
    inertia: Float[Array, ""]
    mass: Float[Array, " k"]
    iterations: Int[Array, ""]
    converged: Bool[Array, ""]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Stats:
    """Each cluster's weight, summed offsets from its centre and summed squared distances. Batches add."""

    mass: Float[Array, " k"]
    offset: Centers
    inertia: Float[Array, " k"]

    def __add__(self, other: "Stats") -> "Stats":
        return jax.tree.map(jnp.add, self, other)


def _nearest(centers: Centers, x: Points) -> Int[Array, " n"]:
    origin = centers[jnp.argmin(jnp.sum((centers - centers.mean(0)) ** 2, axis=1))]
    centers = centers - origin
    return jnp.argmin(jnp.sum(centers**2, axis=1) - 2 * points.dots(x - origin, centers), axis=1)


def _sweep(centers: Centers, x: Points, weights: Weights) -> tuple[Stats, tuple[Array, Array]]:
    def visit(x: Points, weights: Weights) -> tuple[Stats, tuple[Array, Array]]:
        labels = _nearest(centers, x.astype(centers.dtype))
        offsets = points.widened(x, weights) - centers[labels]
        squared = jnp.sum(offsets**2, axis=1)
        add = functools.partial(jax.ops.segment_sum, segment_ids=labels, num_segments=len(centers))
        return Stats(add(weights), add(weights[:, None] * offsets), add(weights * squared)), (labels, squared)

    return points.sweep(visit, x, weights)


@jax.jit
def assign(centers: Centers, x: ArrayLike) -> tuple[Int[Array, " n"], Float[Array, " n"]]:
    """Each point's nearest centre, and its squared distance from it."""
    return _sweep(centers, *points.checked(x, None))[1]


@jax.jit
def collect_stats(centers: Centers, x: ArrayLike, *, weights: ArrayLike | None = None) -> Stats:
    """One batch's share of a Lloyd step. Give padding a weight of 0."""
    return _sweep(centers, *points.checked(x, weights))[0]


@functools.partial(jax.jit, static_argnames="spherical")
def update(key: Array, centers: Centers, stats: Stats, *, spherical: bool = False) -> Centers:
    """Moves each centre to its points' mean, and each empty one into a loose cluster, to split it."""
    empty = stats.mass == 0
    mass = jnp.where(empty, 1, stats.mass)
    centers = centers + stats.offset / mass[:, None]
    donors = jnp.argsort(-stats.inertia)[jnp.cumsum(empty) - 1]
    radius = jnp.sqrt(stats.inertia / mass)[donors, None]
    nudge = 0.1 * radius / centers.shape[1] * jax.random.normal(key, centers.shape, centers.dtype)
    centers = jnp.where(empty[:, None], centers[donors] + nudge, centers)
    return points.normalize(centers) if spherical else centers


@functools.partial(jax.jit, static_argnames=("k", "spherical"))
def init(key: Array, x: ArrayLike, k: int, *, weights: ArrayLike | None = None, spherical: bool = False) -> Centers:
    """Greedy k-means++ seeds."""
    x, weights = points.checked(x, weights)
    k = points.checked_k(k, x)
    key, sample_key, first_key = jax.random.split(key, 3)
    if len(x) > max(4096, 16 * k):
        x = x[jax.random.choice(sample_key, len(x), (max(4096, 16 * k),), p=weights)]
        weights = jnp.ones(len(x), weights.dtype)
    x = points.widened(x, weights)
    x = points.normalize(x) if spherical else x
    first = jax.random.choice(first_key, len(x), p=weights)
    moved = x - x[first]
    norms = jnp.sum(moved**2, axis=1)

    def step(closest: Array, key: Array) -> tuple[Array, Array]:
        trials = jax.random.choice(key, len(x), (2 + int(math.log(k)),), p=weights * closest)
        squared = jnp.clip(norms[:, None] + norms[trials] - 2 * points.dots(moved, moved[trials]), 0, closest[:, None])
        best = jnp.argmin(jnp.sum(weights[:, None] * squared, axis=0))
        return squared[:, best], trials[best]

    return x[jnp.append(first, jax.lax.scan(step, norms, jax.random.split(key, k - 1))[1])]


@functools.partial(jax.jit, static_argnames=("k", "restarts", "spherical"))
def fit(
    key: Array,
    x: ArrayLike,
    k: int,
    *,
    weights: ArrayLike | None = None,
    spherical: bool = False,
    restarts: int = 1,
    max_iterations: int = 100,
    tolerance: float = 3e-4,
) -> Clustering:
    """Clusters the rows of `x`, until a pass lowers the inertia by less than `tolerance` of itself."""
    x, weights = points.checked(x, weights)
    if spherical:
        x = points.normalize(x)
        weights = jnp.where(jnp.any(x != 0, axis=1), weights, 0)

    def measure(centers: Centers, iterations: Array, before: Array) -> tuple[Clustering, Stats]:
        stats, (labels, _) = _sweep(centers, x, weights)
        inertia = stats.inertia.sum()
        return Clustering(
            centers, labels, inertia, stats.mass, iterations, before - inertia <= tolerance * inertia
        ), stats

    def run(key: Array) -> Clustering:
        def step(state: tuple[Clustering, Stats]) -> tuple[Clustering, Stats]:
            last, stats = state
            centers = update(jax.random.fold_in(key, last.iterations), last.centers, stats, spherical=spherical)
            return measure(centers, last.iterations + 1, last.inertia)

        start = measure(init(key, x, k, weights=weights, spherical=spherical), jnp.array(0), jnp.array(jnp.inf))
        return jax.lax.while_loop(lambda s: ~s[0].converged & (s[0].iterations < max_iterations), step, start)[0]

    runs = jax.lax.map(run, jax.random.split(key, restarts))
    return jax.tree.map(lambda field: field[jnp.argmin(runs.inertia)], runs)
