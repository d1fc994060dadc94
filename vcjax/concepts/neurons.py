"""vc-neurons: visual concepts as a layer of a network, learned online (section 4.3).

>>> x = jnp.repeat(jnp.eye(4, 16), 50, axis=0)
>>> centers = fit(jax.random.key(0), x, 4, steps=20)
>>> VCNeurons(4, hard=True).apply({"params": {"centers": centers}}, x).sum(axis=0).tolist()
[50.0, 50.0, 50.0, 50.0]
>>> bool(collect_stats(centers, x).collapsed), bool(collect_stats(centers, jnp.ones((50, 16))).collapsed)
(False, True)
"""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import optax
from flax import linen as nn
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float

from vcjax import gradients
from vcjax.cluster import kmeans, points
from vcjax.cluster.points import Centers, Points, Weights
from vcjax.cluster.sharding import on_any_mesh

__all__ = ["State", "Stats", "VCNeurons", "collect_stats", "fit", "init", "update"]

_CONCENTRATION = 30.0  # the authors' eta
_LEARNING_RATE = 0.1


def _logits(centers: Centers, units: Array, concentration: float) -> Float[Array, "*cells concepts"]:
    points.check_dimensions(centers, units)
    return concentration * points.dots(units, points.normalize(centers))


class VCNeurons(nn.Module):
    """Neurons that compete for each feature vector. The one parameter, `centers`, has a row for each.

    Attributes:
        concepts: The number of neurons.
        concentration: The paper's eta. The higher, the sharper the competition.
        hard: Whether the winner takes all. Gradients are still the softmax's, so that earlier layers can learn.
        repulsion: How strongly `loss` keeps features apart, when they are learned too. The paper's loss has 0, and is
            lowest when all features and concepts are one vector. Above 1/4, that collapse is no longer a minimum.
    """

    concepts: int
    concentration: float = _CONCENTRATION
    hard: bool = False
    repulsion: float = 1.0

    @nn.compact
    def logits(self, features: Float[Array, "*cells channels"]) -> Float[Array, "*cells concepts"]:
        """eta times the cosine between each feature and each concept."""
        channels = features.shape[-1]
        centers = self.param("centers", nn.initializers.normal(channels**-0.5), (self.concepts, channels))
        return _logits(centers, points.normalize(features), self.concentration)

    def __call__(self, features: Float[Array, "*cells channels"]) -> Float[Array, "*cells concepts"]:
        """The activations, q in Eq. 3. Each cell's sum to 1."""
        logits = self.logits(features)
        soft = jax.nn.softmax(logits)
        if not self.hard:
            return soft
        return jax.nn.one_hot(logits.argmax(axis=-1), self.concepts) + (soft - jax.lax.stop_gradient(soft))

    def loss(self, features: Float[Array, "*cells channels"], *, weights: ArrayLike | None = None) -> Float[Array, ""]:
        """Eq. 4, averaged over cells, plus `repulsion` times eta times the mean squared cosine between them.

        Add it to a network's own loss to learn both together. Give padded cells a weight of 0.
        """
        cells = features.reshape(-1, features.shape[-1])
        units, weights = points.directions(*points.checked(cells, None if weights is None else jnp.ravel(weights)))
        shares = weights / points.nonzero(weights.sum())
        logits = self.logits(units)
        fit = logits.max(axis=1) if self.hard else jax.nn.logsumexp(logits, axis=1)
        second_moment = points.dots(shares * units.T, units.T)
        return self.repulsion * self.concentration * jnp.sum(second_moment**2) - jnp.sum(shares * fit)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class State:
    """The neurons' unit weights, and the optimiser's memory."""

    centers: Centers
    optimizer: optax.OptState


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Stats:
    """Sums over features: each neuron's activation, Eq. 4 and its gradient, and the activations' entropy. They add."""

    mass: Float[Array, " k"]
    loss: Float[Array, ""]
    gradient: Centers
    entropy: Float[Array, ""]

    def __add__(self, other: "Stats") -> "Stats":
        return jax.tree.map(jnp.add, self, other)

    @property
    def distinct(self) -> Float[Array, ""]:
        """How many concepts are in effect told apart, from 1 to k: exp of the information in a feature's concept."""
        total = points.nonzero(self.mass.sum())
        return jnp.exp(jax.scipy.special.entr(self.mass / total).sum() - self.entropy / total)

    @property
    def collapsed(self) -> Bool[Array, ""]:
        """Whether all features get much the same activations: they have met, the concepts have, or one always wins."""
        return self.distinct < 1.5


def _optimizer(learning_rate: ArrayLike, channels: int) -> optax.GradientTransformation:
    # Adam moves every coordinate by about its rate. Scaled so, the rate is an angle, whatever the layer's width.
    return optax.adam(learning_rate / channels**0.5)


@functools.partial(jax.jit, static_argnames="k")
@on_any_mesh
def init(key: Array, x: ArrayLike, k: int, *, weights: ArrayLike | None = None) -> State:
    """Neurons at k-means++ seeds. From random weights, most would never win a feature."""
    centers = kmeans.init(key, x, k, weights=weights, spherical=True)
    return State(centers, _optimizer(_LEARNING_RATE, centers.shape[1]).init(centers))


@functools.partial(jax.jit, static_argnames="hard")
@on_any_mesh
def collect_stats(
    centers: Centers,
    x: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    concentration: float = _CONCENTRATION,
    hard: bool = False,
) -> Stats:
    """One batch's share of a gradient step on Eq. 4, and of the signs of collapse. Give padding a weight of 0."""

    # Written out: inside `shard_map`, `grad` would sum the gradient over devices, and the caller's `psum` again.
    def visit(x: Points, weights: Weights) -> tuple[Stats, None]:
        units, weights = points.directions(x, weights)
        logits = _logits(centers, units, concentration)
        activations = jax.nn.one_hot(logits.argmax(axis=1), len(centers)) if hard else jax.nn.softmax(logits)
        shares = weights[:, None] * activations
        entropy = jnp.sum(weights[:, None] * jax.scipy.special.entr(activations))
        pull = concentration * points.dots(shares.T, units.T)
        directions = points.normalize(centers)
        along = jnp.sum(pull * directions, axis=1, keepdims=True)
        lengths = points.nonzero(jnp.sum(centers * directions, axis=1, keepdims=True))
        return Stats(shares.sum(axis=0), -along.sum() - entropy, (along * directions - pull) / lengths, entropy), None

    return points.sweep(visit, *points.checked(x, weights))[0]


@jax.jit
def update(state: State, stats: Stats, *, learning_rate: float = _LEARNING_RATE) -> State:
    """One step of Adam, and back onto the sphere (Eq. 3). `learning_rate` is about the most radians a neuron turns."""
    gradient = stats.gradient / points.nonzero(stats.mass.sum())
    step, memory = _optimizer(learning_rate, gradient.shape[1]).update(gradient, state.optimizer)
    return State(points.normalize(state.centers + step), memory)


@functools.partial(jax.jit, static_argnames=("k", "hard", "steps", "batch_size"))
@on_any_mesh
def fit(
    key: Array,
    x: ArrayLike,
    k: int,
    *,
    weights: ArrayLike | None = None,
    concentration: float = _CONCENTRATION,
    hard: bool = False,
    steps: int = 300,
    batch_size: int = 1024,
    learning_rate: float = _LEARNING_RATE,
) -> Centers:
    """Trains `k` neurons on random batches of the rows of `x`, at a rate that falls to 0. Returns their weights.

    `grad` by `x` goes through every step. `weights` only choose the batches, so `grad` by those raises.
    """
    x, weights = points.checked(x, weights)
    weights = gradients.refused(weights, "`neurons.fit` only draws rows by their weights")
    init_key, batch_key = jax.random.split(key)
    schedule = optax.cosine_decay_schedule(learning_rate, steps)

    def step(state: State, batch: tuple[Array, Array]) -> tuple[State, None]:
        number, rows = batch
        stats = collect_stats(state.centers, x[rows], concentration=concentration, hard=hard)
        return update(state, stats, learning_rate=schedule(number)), None

    rows = jax.random.choice(batch_key, len(x), (steps, batch_size), p=weights)
    return jax.lax.scan(step, init(init_key, x, k, weights=weights), (jnp.arange(steps), rows))[0].centers
