"""Mixtures of von Mises-Fisher distributions, fitted by EM (section 4.3).

Rows are scaled to length 1 first. A zero row has no direction, and counts for nothing in a fit.

>>> truth = Mixture(means=jnp.eye(2, 64), concentrations=jnp.array([100.0, 400.0]), log_weights=jnp.zeros(2))
>>> x = truth.sample(jax.random.key(0), 2000)
>>> mixture = fit(jax.random.key(1), x, 2)
>>> mixture.concentrations.sort().round(-2).tolist()
[100.0, 400.0]
>>> jax.grad(lambda mixture: mixture.log_prob(x).mean())(mixture).means.shape
(2, 64)
"""

import dataclasses
import functools
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float, Int

from vcjax import gradients
from vcjax.cluster import kmeans, points, sphere
from vcjax.cluster.points import Centers, Points, Weights
from vcjax.cluster.sharding import on_any_mesh
from vcjax.cluster.sphere import log_normalizer
from vcjax.errors import InputError

__all__ = ["Info", "Mixture", "Stats", "collect_stats", "fit", "init", "log_normalizer", "refine", "update"]

Concentration = float | Literal["shared", "per_component"]

MAX_CONCENTRATION = 1e5


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Mixture:
    """A mixture on the unit sphere. It can be differentiated and handed to optax as it is.

    No gradient step can make it invalid: the methods normalise `means` and `log_weights`, and a negative
    concentration is that of the opposite mean.
    """

    means: Centers
    concentrations: Float[Array, " k"]
    log_weights: Float[Array, " k"]

    def log_prob(self, x: ArrayLike) -> Float[Array, "*batch"]:
        """The log density of each vector along the last axis of `x`, on the surface of the sphere."""
        return jax.nn.logsumexp(self.log_joint(x), axis=-1)

    def responsibilities(self, x: ArrayLike) -> Float[Array, "*batch k"]:
        """The probability that each component made each vector: q in Eq. 3."""
        return jax.nn.softmax(self.log_joint(x))

    def log_joint(self, x: ArrayLike) -> Float[Array, "*batch k"]:
        """log P(vector, component): logits for a softmax, a cross-entropy or an argmax."""
        points.require_narrow(x)
        x = jnp.asarray(x)
        points.check_dimensions(self.means, x)
        scaled_means, biases = _linear_form(self)
        return points.dots(points.normalize(x), scaled_means) + biases

    @functools.partial(jax.jit, static_argnames="n")
    def sample(self, key: Array, n: int) -> Float[Array, "n dim"]:
        """Draws `n` unit vectors. `grad` holds each one's component and noise fixed, so it is zero by `log_weights`."""
        component_key, key = jax.random.split(key)
        components = jax.random.categorical(component_key, self.log_weights, shape=(n,))
        means = points.normalize(self.means)
        return sphere.sample(key, means[components], self.concentrations[components].astype(means.dtype))


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Stats:
    """Each component's weight and summed unit vectors, and the summed log-likelihood. Batches add, with `+`.

    In hard EM the likelihood is that of each point together with its component, which is what hard EM raises.
    """

    mass: Float[Array, " k"]
    resultant: Centers
    log_likelihood: Float[Array, ""]

    def __add__(self, other: "Stats") -> "Stats":
        return jax.tree.map(jnp.add, self, other)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Info:
    """How EM ended. `log_likelihood` is that of the mixture returned, for each unit of weight."""

    log_likelihood: Float[Array, ""]
    iterations: Int[Array, ""]
    converged: Bool[Array, ""]


def _linear_form(mixture: Mixture) -> tuple[Centers, Float[Array, " k"]]:
    """The weights and biases of the softmax layer that the mixture is."""
    k, dim = mixture.means.shape
    for name in ("concentrations", "log_weights"):
        if (shape := jnp.shape(getattr(mixture, name))) != (k,):
            raise InputError(f"{name} must have shape ({k},), one for each mean, not {shape}.")
    biases = jax.nn.log_softmax(mixture.log_weights) + log_normalizer(mixture.concentrations, dim)
    return mixture.concentrations[:, None] * points.normalize(mixture.means), biases


@points.refusing_wide_integers
@functools.partial(jax.jit, static_argnames="hard")
@on_any_mesh
def collect_stats(mixture: Mixture, x: ArrayLike, *, weights: ArrayLike | None = None, hard: bool = False) -> Stats:
    """One batch's share of an E-step. Give padding a weight of 0. With `hard`, a point has one component only."""
    x, weights = points.checked(x, weights)
    points.check_dimensions(mixture.means, x)
    scaled_means, biases = _linear_form(mixture)

    def visit(x: Points, weights: Weights) -> tuple[Stats, None]:
        # Scaling the logits rather than the points, and keeping components in rows, spares two copies of the chunk.
        x = points.moderated(points.widened(x, weights))
        scales = points.inverse_lengths(x)
        weights = jnp.where(scales == 0, 0, weights)
        logits = points.dots(scaled_means, x) * scales + biases[:, None]
        # The gradient of `max` is NaN where XLA computes the logits twice, and rounds the two differently.
        best = jax.lax.stop_gradient(logits).max(axis=0)
        if hard:
            labels = logits.argmax(axis=0)
            best = gradients.borrowed(lambda logits, row: logits[row, jnp.arange(len(row))], best, logits, labels)
            add = functools.partial(points.totals, labels=labels, k=len(biases))
            return Stats(add(weights), add((weights * scales)[:, None] * x), jnp.sum(weights * best)), None
        odds = jnp.exp(logits - best)
        total = odds.sum(axis=0)
        mass = jnp.sum(odds * (weights / total), axis=1)
        resultant = jnp.matmul(odds * (weights * scales / total), x, precision="highest")
        return Stats(mass, resultant, jnp.sum(weights * (best + jnp.log(total)))), None

    return points.sweep(visit, x, weights)[0]


@functools.partial(jax.jit, static_argnames="concentration")
def update(
    mixture: Mixture,
    stats: Stats,
    *,
    concentration: Concentration = "per_component",
    max_concentration: float = MAX_CONCENTRATION,
) -> Mixture:
    """The M-step (Eq. 3, for a batch). A component that drew no weight keeps its mean. See `fit` for the options."""
    shares = stats.mass / points.nonzero(stats.mass.sum())
    alive = shares > 1e-12
    average = stats.resultant / jnp.where(alive, stats.mass, 1)[:, None]
    means = points.normalize(average)
    cosines = jnp.sum(means * average, axis=1)
    means = jnp.where((alive & (cosines != 0))[:, None], means, mixture.means)

    dim = means.shape[1]
    if concentration == "per_component":
        kappa = jnp.where(alive, sphere.concentration(cosines, dim, max_concentration), mixture.concentrations)
    elif concentration == "shared":
        kappa = sphere.concentration(jnp.sum(shares * cosines), dim, max_concentration)
    elif isinstance(concentration, str) or not 0 <= concentration < jnp.inf:
        raise InputError(f'concentration must be "per_component", "shared" or 0 or more, not {concentration!r}.')
    else:
        kappa = jnp.asarray(concentration, means.dtype)
    # A weight of exactly 0 would put infinities into the user's optimiser.
    return Mixture(means, jnp.broadcast_to(kappa, shares.shape), jnp.log(jnp.maximum(shares, 1e-30)))


@functools.partial(jax.jit, static_argnames="concentration")
def from_clustering(
    clustering: kmeans.Clustering, *, concentration: Concentration, max_concentration: float
) -> Mixture:
    """The mixture that a spherical clustering stands for, with one concentration for all components."""
    # Between unit vectors, cosine = 1 - squared distance / 2.
    cosine = 1 - clustering.inertia / points.nonzero(2 * clustering.mass.sum())
    stats = Stats(clustering.mass, cosine * clustering.mass[:, None] * clustering.centers, jnp.zeros(()))
    blank = Mixture(clustering.centers, jnp.zeros_like(stats.mass), jnp.zeros_like(stats.mass))
    concentration = "shared" if concentration == "per_component" else concentration
    return update(blank, stats, concentration=concentration, max_concentration=max_concentration)


def init(
    key: Array,
    x: ArrayLike,
    k: int,
    *,
    weights: ArrayLike | None = None,
    concentration: Concentration = "per_component",
    max_concentration: float = MAX_CONCENTRATION,
) -> Mixture:
    """A start for EM: spherical k-means from k-means++ seeds, with one concentration for all components.

    In many dimensions a lone seed is too poor a mean: EM would freeze about it within a step or two.
    """
    if np.shape(x)[1:] == (1,):
        raise InputError("A direction needs at least 2 dimensions, and x has 1.")
    clustering = kmeans.fit(key, x, k, weights=weights, spherical=True, restarts=1)
    return from_clustering(clustering, concentration=concentration, max_concentration=max_concentration)


def refine(
    mixture: Mixture,
    x: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    concentration: Concentration = "per_component",
    max_concentration: float = MAX_CONCENTRATION,
    hard: bool = False,
    max_iterations: int = 150,
    tolerance: float = 1e-3,
) -> tuple[Mixture, Info]:
    """Runs EM from `mixture`, and says how it ended. See `fit` for the options."""
    inputs, static = (mixture, x, weights, max_concentration), {"concentration": concentration, "hard": hard}
    fitted, info = _converge(*inputs, max_iterations, tolerance, **static)
    most = None if isinstance(max_iterations, jax.core.Tracer) else max_iterations
    replay = functools.partial(_replay, most=most, **static)
    fitted, score = gradients.borrowed(replay, (fitted, info.log_likelihood), *inputs, info.iterations)
    return fitted, dataclasses.replace(info, log_likelihood=score)


@points.refusing_wide_integers
@functools.partial(jax.jit, static_argnames=("concentration", "hard"))
@on_any_mesh
def _converge(
    mixture: Mixture,
    x: ArrayLike,
    weights: ArrayLike | None,
    max_concentration: float,
    max_iterations: int,
    tolerance: float,
    *,
    concentration: Concentration,
    hard: bool,
) -> tuple[Mixture, Info]:
    x, weights = points.checked(x, weights)
    mixture, x, weights, max_concentration = jax.lax.stop_gradient((mixture, x, weights, max_concentration))

    def measure(mixture: Mixture, iterations: Array, before: Array) -> tuple[Mixture, Info, Stats]:
        stats = collect_stats(mixture, x, weights=weights, hard=hard)
        score = stats.log_likelihood / points.nonzero(stats.mass.sum())
        return mixture, Info(score, iterations, score - before <= tolerance), stats

    def step(state: tuple[Mixture, Info, Stats]) -> tuple[Mixture, Info, Stats]:
        mixture, info, stats = state
        mixture = update(mixture, stats, concentration=concentration, max_concentration=max_concentration)
        # The start may break the rule for concentrations, and then the first step can lose likelihood.
        return measure(mixture, info.iterations + 1, jnp.where(info.iterations == 0, -jnp.inf, info.log_likelihood))

    def unfinished(state: tuple[Mixture, Info, Stats]) -> Array:
        info = state[1]
        return ~info.converged & (info.iterations < max_iterations) & ~jnp.isnan(info.log_likelihood)

    mixture = jax.tree.map(lambda field: field.astype(weights.dtype), mixture)
    return jax.lax.while_loop(unfinished, step, measure(mixture, jnp.array(0), jnp.array(-jnp.inf)))[:2]


@jax.custom_batching.custom_vmap
def _longest(iterations: Array) -> Array:
    """The most of any run under `vmap`, where a `cond` on a run's own number would take both branches."""
    return iterations


_longest.def_vmap(lambda size, batched, iterations: (_longest(iterations.max(axis=0)), False))


@functools.partial(jax.jit, static_argnames=("most", "concentration", "hard"))
@on_any_mesh
def _replay(
    mixture: Mixture,
    x: ArrayLike,
    weights: ArrayLike | None,
    max_concentration: float,
    iterations: Array,
    *,
    most: int | None,
    concentration: Concentration,
    hard: bool,
) -> tuple[Mixture, Array]:
    """The steps that `_converge` took, in a loop of known length, which `grad` can reverse.

    Differentiating the fixed point instead would be wrong wherever EM stops short of it.
    """
    if most is None:
        raise InputError("`grad` goes through each step of EM, so `max_iterations` must be static under your `jit`.")
    x, weights = points.checked(x, weights)

    longest = _longest(iterations)

    def step(number: int, mixture: Mixture) -> Mixture:
        stats = collect_stats(mixture, x, weights=weights, hard=hard)
        moved = update(mixture, stats, concentration=concentration, max_concentration=max_concentration)
        return jax.tree.map(functools.partial(jnp.where, number < iterations), moved, mixture)

    @jax.checkpoint  # Each step keeps its mixture, and not a responsibility for each point.
    def turn(number: int, mixture: Mixture) -> Mixture:
        return jax.lax.cond(number < longest, step, lambda _, mixture: mixture, number, mixture)

    mixture = jax.lax.fori_loop(0, most, turn, jax.tree.map(lambda field: field.astype(weights.dtype), mixture))
    stats = collect_stats(mixture, x, weights=weights, hard=hard)
    return mixture, stats.log_likelihood / points.nonzero(stats.mass.sum())


def fit(
    key: Array,
    x: ArrayLike,
    k: int,
    *,
    weights: ArrayLike | None = None,
    concentration: Concentration = "per_component",
    max_concentration: float = MAX_CONCENTRATION,
    hard: bool = False,
    max_iterations: int = 150,
    tolerance: float = 1e-3,
) -> Mixture:
    """Fits `k` components to the rows of `x`: `init`, then `refine`.

    It runs under `jit`, `vmap` and `grad`, which goes through the start and each step of EM that was taken.

    Args:
        key: A PRNG key.
        x: One vector in each row.
        k: The number of components, at most the number of rows. Static under `jit`.
        weights: How much each row counts, 0 or more.
        concentration: "per_component" learns one for each, and "shared" one for all. A number fixes them, as the
            paper does (at 30). Static under `jit`.
        max_concentration: The cap on a learned concentration. Without one, a component on a single point would have
            infinite likelihood.
        hard: Whether each point belongs to its most likely component alone.
        max_iterations: The most EM steps to take. Static under `grad`, which keeps room for a mixture at each.
        tolerance: EM stops when a step raises the mean log-likelihood by no more than this.
    """
    mixture = init(key, x, k, weights=weights, concentration=concentration, max_concentration=max_concentration)
    return refine(
        mixture,
        x,
        weights=weights,
        concentration=concentration,
        max_concentration=max_concentration,
        hard=hard,
        max_iterations=max_iterations,
        tolerance=tolerance,
    )[0]
