"""Gradient steps for a head: `init`, and then `step` on each batch."""

import dataclasses
import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, PRNGKeyArray

from vcjax.arrays import AnyArray
from vcjax.learned_votes.config import Config
from vcjax.learned_votes.head import Cells, Head, Statistics
from vcjax.learned_votes.losses import loss
from vcjax.learned_votes.targets import Targets

# The axes that Muon takes for a matrix's inputs and outputs. The other arrays are left to Adam.
_DENSE, _STACKED = optax.contrib.MuonDimensionNumbers(0, 1), optax.contrib.MuonDimensionNumbers((1, 2, 3), 4)
_MATRICES = {"embedding": _DENSE, "spreading": _DENSE, "kernels": _STACKED, "fine_kernels": _STACKED}


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Batch:
    """Views, how far each of their cells passes the gate, from 0 to 1, and their targets."""

    cells: Cells
    kept: Float[AnyArray, "n rows columns"]
    targets: Targets


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class State:
    """A head's Flax parameters, and its optimiser's state."""

    params: Any
    opt_state: Any


@functools.partial(jax.jit, static_argnames="head")
def init(key: PRNGKeyArray, head: Head, statistics: Statistics, cells: Cells) -> State:
    """Only the shapes of `cells` matter."""
    one = jax.tree.map(lambda maps: maps[:1, :1, :1], cells)
    params = head.init(key, statistics, one, jnp.ones((1, 1, 1)))["params"]
    return State(params, optimizer(head.config, 0.0).init(params))


@functools.partial(jax.jit, static_argnames="head")
@jax.default_matmul_precision("highest")
def step(
    key: PRNGKeyArray, head: Head, statistics: Statistics, state: State, batch: Batch, rate: float
) -> tuple[State, Float[Array, ""]]:
    """The next state, and the loss. Call it in a Python loop: in a scan, a CPU takes 25 times as long."""
    batch = augment(key, head.config, statistics, batch)

    def objective(params: Any) -> Array:
        return loss(head.config, head.apply({"params": params}, statistics, batch.cells, batch.kept), batch.targets)  # type: ignore[arg-type]

    value, gradient = jax.value_and_grad(objective)(state.params)
    updates, opt_state = optimizer(head.config, rate).update(gradient, state.opt_state, state.params)
    return State(optax.apply_updates(state.params, updates), opt_state), value


def augment(key: PRNGKeyArray, config: Config, statistics: Statistics, batch: Batch) -> Batch:
    """The batch in float32, with what an occluder does to it: some cells are lost, and the rest are tainted."""
    batch = jax.tree.map(lambda maps: jnp.asarray(maps, bool if maps.dtype == bool else jnp.float32), batch)
    cells, (n, rows, columns) = batch.cells, batch.kept.shape
    amounts, chances, shares, phases = jnp.split(jax.random.uniform(key, (n, 1, 1, 39)), [1, 2, 3], axis=-1)

    # Each cell gets some of a cell in the next view, and each view some of one more.
    others = jnp.roll(jnp.where(cells.valid[..., None], cells.features - statistics.mean, 0), 1, axis=0)
    shuffled = jax.lax.collapse(others, 1, 3)[:, np.random.default_rng(0).permutation(rows * columns)]
    noise = 1.2 * shuffled.reshape(others.shape) + 0.8 * others[:, rows // 4, columns // 4, None, None]
    features = cells.features + config.feature_noise * amounts * noise

    # Blobs about half as wide as the view: the troughs of a sum of 12 random waves.
    y, x = np.indices((rows, columns))[..., None] / math.sqrt(rows * columns) * 14
    down, across, phases = jnp.split(phases - 0.5, 3, axis=-1)
    waves = jnp.cos(down * y + across * x + 2 * np.pi * phases).sum(-1) / math.sqrt(6)
    lost = (jax.nn.sigmoid(1.7 * waves) < 0.15 + 0.7 * shares[..., 0]) & (chances[..., 0] < config.blanked)
    return Batch(dataclasses.replace(cells, features=features), batch.kept * ~lost, batch.targets)


def optimizer(config: Config, rate: optax.ScalarOrSchedule) -> optax.GradientTransformation:
    """Muon for the hidden layers, and Adam for the rest. Under occlusion, Adam alone needs many more steps.

    Muon moves as far along the features' rare directions as along the common ones. That makes boxes tighter, but learns
    a few objects' looks by heart, so a `plain_embedding` follows its gradient instead.
    """
    muon = optax.contrib.muon(
        rate,
        beta=0.9,
        weight_decay=config.weight_decay,
        muon_weight_dimension_numbers=lambda head: jax.tree.map_with_path(lambda at, _: _MATRICES.get(at[0].key), head),
        consistent_rms=0.2,
    )
    plain = optax.chain(
        optax.trace(0.9, nesterov=True),
        optax.stateless_with_tree_map(lambda way, _: 0.1 * way / jnp.sqrt(jnp.mean(way**2) + 1e-20)),
        optax.add_decayed_weights(config.weight_decay),
        optax.scale_by_learning_rate(rate),
    )
    plainly = ["embedding"] * config.plain_embedding
    each = optax.partition({True: plain, False: muon}, lambda head: {name: name in plainly for name in head})
    return optax.chain(optax.clip_by_global_norm(1.0), each)


def learning_rate(config: Config, index: int, steps: int) -> float:
    """A linear warm-up, and then half a cosine. It is no optax schedule, so that fits of any length share a `step`."""
    warm_up = int(config.warm_up * steps)
    if index < warm_up:
        return config.learning_rate * (index + 1) / warm_up
    return config.learning_rate * (1 + math.cos(math.pi * (index - warm_up) / (steps - warm_up))) / 2
