"""Lloyd's algorithm: give each point to its nearest centre, and move each centre to its points' mean."""

import dataclasses
import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float, Int

from vcjax.cluster import points
from vcjax.cluster.points import Centers, Points, Weights
from vcjax.cluster.sharding import on_any_mesh

Labels = Int[Array, " n"]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Clustering:
    """What k-means found. The labels, inertia and mass are those of these very centres.

    Attributes:
        centers: One in each row.
        labels: Each point's nearest centre.
        inertia: The weighted sum of squared distances from points to their centres. NaN if a point is not finite.
        mass: The weight in each cluster. Some are 0 if there are fewer distinct points than clusters.
        iterations: The passes over all points in the last run of Lloyd's algorithm.
        converged: Whether that run met its tolerance.
    """

    centers: Centers
    labels: Labels
    inertia: Float[Array, ""]
    mass: Float[Array, " k"]
    iterations: Int[Array, ""]
    converged: Bool[Array, ""]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Stats:
    """Each cluster's weight, summed offsets from its centre and summed squared distances. Batches add, with `+`.

    Offsets rather than points are summed, so that float32 is enough for millions of points, far from the origin.
    """

    mass: Float[Array, " k"]
    offset: Centers
    inertia: Float[Array, " k"]

    def __add__(self, other: "Stats") -> "Stats":
        return jax.tree.map(jnp.add, self, other)


def _labeller(centers: Centers) -> Callable[[Points], Labels]:
    """A function that finds nearest centres, with what depends on the centres alone worked out once."""
    centers = jax.lax.stop_gradient(centers)
    origin = points.middle(centers)
    moved = centers - origin
    norms = jnp.sum(moved**2, axis=1)
    # A matrix product cannot tell apart two centres that are close together and far from the origin.
    gaps = jnp.where(jnp.eye(len(centers), dtype=bool), jnp.inf, points.squared_distances(centers, centers))
    crowded = jnp.any(gaps.min(axis=1) < 1000 * jnp.finfo(norms.dtype).eps * norms)

    def nearest(x: Points) -> Labels:
        x = jax.lax.stop_gradient(x)
        labels = points.argmin(norms / 2 - points.dots(x - origin, moved))

        def compare(label: Array, state: tuple[Labels, Array]) -> tuple[Labels, Array]:
            squared = jnp.sum((x - centers[label]) ** 2, axis=1)
            return jnp.where(squared < state[1], label.astype(labels.dtype), state[0]), jnp.minimum(squared, state[1])

        # A loop of no turns, not `cond`, which under `vmap` would always take the slow way too.
        start = labels, jnp.full_like(labels, jnp.inf, norms.dtype)
        return jax.lax.fori_loop(0, crowded * len(centers), compare, start)[0]

    return nearest


def _measure(centers: Centers, x: Points, weights: Weights) -> tuple[Stats, tuple[Labels, Array]]:
    points.check_dimensions(centers, x)
    centers = centers.astype(weights.dtype)
    nearest = _labeller(centers)

    def visit(x: Points, weights: Weights) -> tuple[Stats, tuple[Labels, Array]]:
        labels = nearest(x.astype(centers.dtype))
        offsets = points.widened(x, weights) - centers[labels]
        squared = jnp.sum(offsets**2, axis=1)
        add = functools.partial(points.totals, labels=labels, k=len(centers))
        return Stats(add(weights), add(weights[:, None] * offsets), add(weights * squared)), (labels, squared)

    return points.sweep(visit, x, weights)


@points.refusing_wide_integers
@jax.jit
@on_any_mesh
def assign(centers: Centers, x: ArrayLike) -> tuple[Labels, Float[Array, " n"]]:
    """Each point's nearest centre, and its squared distance from it."""
    return _measure(centers, *points.checked(x, None))[1]


@points.refusing_wide_integers
@jax.jit
@on_any_mesh
def collect_stats(centers: Centers, x: ArrayLike, *, weights: ArrayLike | None = None) -> Stats:
    """One batch's share of a Lloyd step. Give padding a weight of 0."""
    return _measure(centers, *points.checked(x, weights))[0]


def _splits(centers: Centers, stats: Stats) -> tuple[Int[Array, " k"], Bool[Array, " k"]]:
    """For each empty cluster another one to split, loosest first, and whether that holds two distinct points."""
    rounding = (4 * jnp.finfo(centers.dtype).eps) ** 2 * stats.mass * jnp.sum(centers**2, axis=1)
    empty, spread = stats.mass == 0, stats.inertia - rounding
    donors = jnp.argsort(-spread)[jnp.cumsum(empty) - 1]
    return donors, empty & (spread[donors] > 0)


@functools.partial(jax.jit, static_argnames="spherical")
def update(key: Array, centers: Centers, stats: Stats, *, spherical: bool = False) -> Centers:
    """Moves each centre to its points' mean, and each empty one into a loose cluster, to split it.

    With `spherical`, the centres are then scaled to length 1; the statistics should be those of unit vectors.
    """
    mass = points.nonzero(stats.mass)
    means = centers + stats.offset / mass[:, None]
    donors, splitting = _splits(means, stats)
    radius = jnp.sqrt(jnp.where(splitting, (stats.inertia / mass)[donors], 0))
    nudges = 0.1 * radius[:, None] * points.normalize(jax.random.uniform(key, means.shape, means.dtype) - 0.5)
    nudges = jax.lax.stop_gradient(nudges)
    means = jnp.where(splitting[:, None], means[donors] + nudges, means.at[donors].add(-nudges))
    if not spherical:
        return means
    return points.normalize(jnp.where(jnp.any(means != 0, axis=1, keepdims=True), means, centers))


def settle(
    centers: Centers, labels: Labels, x: Points, weights: Weights, *, spherical: bool
) -> tuple[Centers, Float[Array, ""], Float[Array, " k"]]:
    """The centres, inertia and mass that these labels lead to. An empty cluster keeps its centre."""
    x, weights = points.directions(x, weights) if spherical else (points.widened(x, weights), weights)
    weights = jnp.where(weights > 0, weights, 0)  # Padding has no place, so its weight has no gradient either.
    mass = points.totals(weights, labels, len(centers))
    offsets = points.totals(weights[:, None] * (x - centers[labels]), labels, len(centers))
    means = centers + offsets / points.nonzero(mass)[:, None]
    means = points.normalize(means) if spherical else means
    return means, jnp.sum(weights[:, None] * (x - means[labels]) ** 2), mass


def blank(centers: Centers, n: int) -> Clustering:
    """Centres that have yet to meet the points: the start of a loop."""
    inertia, mass = jnp.array(jnp.inf, centers.dtype), jnp.zeros(len(centers), centers.dtype)
    return Clustering(centers, jnp.zeros(n, jnp.int32), inertia, mass, jnp.array(0), jnp.array(False))


def run(
    key: Array, centers: Centers, x: Points, weights: Weights, spherical: bool, max_iterations: int, tolerance: float
) -> Clustering:
    """Iterates until moving the centres again would save less than `tolerance` of the inertia."""

    def step(state: tuple[Clustering, Centers]) -> tuple[Clustering, Centers]:
        last, centers = state
        stats, (labels, _) = _measure(centers, x, weights)
        moved = update(key, centers, stats, spherical=spherical)
        inertia, saving = stats.inertia.sum(), jnp.sum(stats.mass[:, None] * (moved - centers) ** 2)
        converged = (saving <= tolerance * inertia) & ~_splits(centers, stats)[1].any()
        return Clustering(centers, labels, inertia, stats.mass, last.iterations + 1, converged), moved

    def unfinished(state: tuple[Clustering, Centers]) -> Array:
        last = state[0]
        return ~last.converged & (last.iterations < jnp.maximum(max_iterations, 1)) & ~jnp.isnan(last.inertia)

    return jax.lax.while_loop(unfinished, step, (blank(centers, len(x)), centers))[0]
