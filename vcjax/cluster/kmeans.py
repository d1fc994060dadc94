"""K-means (section 4.2).

>>> x = jnp.array([[0.0, 0.0], [0.0, 2.0], [9.0, 0.0], [9.0, 2.0]])
>>> result = fit(jax.random.key(0), x, 2)
>>> sorted(result.centers.tolist()), float(result.inertia)
([[0.0, 1.0], [9.0, 1.0]], 4.0)
"""

import dataclasses
import functools

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array

from vcjax import gradients
from vcjax.cluster import lloyd, minibatch, points, seeding, swap
from vcjax.cluster.lloyd import Clustering, Stats, assign, collect_stats, update
from vcjax.cluster.points import Centers, Points, Weights
from vcjax.cluster.sharding import on_any_mesh
from vcjax.errors import InputError

__all__ = ["Clustering", "Stats", "assign", "collect_stats", "fit", "init", "update"]

# A pass of this many multiplications takes milliseconds. Smaller problems get a longer search, larger ones a sample.
_CHEAP = 4e8
_MOST_PATIENCE = 15
_SMALL_TOLERANCE = 1e-5
_LARGE_TOLERANCE = 5e-4


def _cheap_rows(k: int, dim: int) -> int:
    return int(_CHEAP / ((k + 32) * (dim + 32)))  # 32 for the work beside the matrix product


def _sample_size(k: int, dim: int) -> int:
    return max(_cheap_rows(k, dim), 20 * k)


@points.refusing_wide_integers
@functools.partial(jax.jit, static_argnames=("k", "spherical"))
@on_any_mesh
def init(key: Array, x: ArrayLike, k: int, *, weights: ArrayLike | None = None, spherical: bool = False) -> Centers:
    """Greedy k-means++ seeds, from a sample if there are many points. `grad` flows to the rows that they are."""
    x, weights = points.checked(x, weights)
    weights = gradients.refused(weights, "`kmeans.init` only draws rows by their weights")
    x, weights = points.directions(x, weights) if spherical else (x, weights)
    k = points.checked_k(k, x)
    sample_key, key = jax.random.split(key)
    return seeding.seeds(key, *seeding.sample(sample_key, x, weights, _sample_size(k, x.shape[1])), k)


def _search(
    key: Array, x: Points, weights: Weights, k: int, spherical: bool, max_iterations: int, tolerance: float
) -> Clustering:
    """Lloyd's algorithm from seeds, then again after each swap of centres, until swaps stop helping."""
    patience = min(1 + 4 * _cheap_rows(k, x.shape[1]) // len(x), _MOST_PATIENCE)
    clean = points.widened(x, weights)  # Lloyd's algorithm gets `x` itself, to label the rows of no weight too.

    def attempt(state: tuple[Clustering, Centers, Array, Array]) -> tuple[Clustering, Centers, Array, Array]:
        best, start, failures, number = state
        start = points.normalize(start) if spherical else start
        found = lloyd.run(run_key, start, x, weights, spherical, max_iterations, tolerance)
        failures = jnp.where(found.inertia < (1 - 1e-3) * best.inertia, 0, failures + 1)
        best = jax.tree.map(functools.partial(jnp.where, found.inertia >= best.inertia), best, found)
        start = swap.propose(jax.random.fold_in(swap_key, number), best, clean, weights, jnp.minimum(failures / 3, 2.0))
        return best, start, failures, number + 1

    seed_key, run_key, swap_key = jax.random.split(key, 3)
    seeds = seeding.seeds(seed_key, clean, weights, k)
    start = lloyd.blank(seeds, len(x)), seeds, jnp.array(0), jnp.array(0)
    return jax.lax.while_loop(lambda state: (state[2] < patience) & (state[0].inertia > 0), attempt, start)[0]


@points.refusing_wide_integers
@functools.partial(jax.jit, static_argnames=("k", "restarts", "spherical"))
@on_any_mesh
def fit(
    key: Array,
    x: ArrayLike,
    k: int,
    *,
    weights: ArrayLike | None = None,
    spherical: bool = False,
    restarts: int | None = None,
    max_iterations: int = 100,
    tolerance: float | None = None,
) -> Clustering:
    """Clusters the rows of `x`: k-means++ seeds, Lloyd's algorithm, and swaps of centres to leave its local minima.

    A large problem does that on a sample, carries on with small batches, and ends with Lloyd's algorithm on all rows.
    It runs under `jit`, `vmap` and `grad`, which holds the labels fixed, and takes each centre for its points' mean.

    Args:
        key: A PRNG key.
        x: One point in each row. Integers and half precision are read as float32, a chunk at a time.
        k: The number of clusters, at most the number of rows. Static under `jit`.
        weights: How much each row counts, 0 or more.
        spherical: Whether to scale rows and centres to length 1. Zero rows then count for nothing. Static.
        restarts: How many runs to keep the best of. By default 1, or up to 4 if the problem is tiny. Static.
        max_iterations: The most passes in one run of Lloyd's algorithm.
        tolerance: A run stops when moving the centres would save less than this share of the inertia. By default
            1e-5, or 5e-4 for a large problem.
    """
    x, weights = points.checked(x, weights)
    found = _best_run(key, *jax.lax.stop_gradient((x, weights, tolerance)), k, spherical, restarts, max_iterations)
    settle, floats = functools.partial(lloyd.settle, spherical=spherical), (found.centers, found.inertia, found.mass)
    centers, inertia, mass = gradients.borrowed(settle, floats, found.centers, found.labels, x, weights)
    return dataclasses.replace(found, centers=centers, inertia=inertia, mass=mass)


def _best_run(
    key: Array,
    x: Points,
    weights: Weights,
    tolerance: float | None,
    k: int,
    spherical: bool,
    restarts: int | None,
    max_iterations: int,
) -> Clustering:
    x, weights = (points.normalize(x), points.directions(x, weights)[1]) if spherical else (x, weights)
    k = points.checked_k(k, x)
    size = _sample_size(k, x.shape[1])
    restarts = min(1 + _cheap_rows(k, x.shape[1]) // (32 * len(x)), 4) if restarts is None else restarts
    if restarts < 1:
        raise InputError(f"restarts must be at least 1, not {restarts}.")

    def small(key: Array) -> Clustering:
        enough = _SMALL_TOLERANCE if tolerance is None else tolerance
        return _search(key, x, weights, k, spherical, max_iterations, enough)

    def large(key: Array) -> Clustering:
        sample_key, key = jax.random.split(key)
        sample = seeding.sample(sample_key, x, weights, size)
        centers = _search(key, *sample, k, spherical, max_iterations, _LARGE_TOLERANCE).centers
        centers = minibatch.improve(centers, x, weights, spherical)
        enough = _LARGE_TOLERANCE if tolerance is None else tolerance
        return lloyd.run(key, centers, x, weights, spherical, max_iterations, enough)

    run = large if len(x) > 2 * size else small
    if restarts == 1:
        return run(key)
    runs = jax.lax.map(run, jax.random.split(key, restarts))
    return jax.tree.map(lambda field: field[jnp.argmin(runs.inertia)], runs)
