"""Whether a view shows anything like the parts at all, where, and at what size.

The gate cannot say: concepts also stand for the training photos' backgrounds, and so explain a little of any scene.
The mean feature of the cells on parts stands for the object alone, and a thin strip of it is still like that mean.
A feature also tells how large its object is, however little of that is in view.
"""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from vcjax.arrays import AnyArray
from vcjax.concepts import unit
from vcjax.learned_votes.config import Config

MOST_CELLS = 30  # The best cells of a view that are averaged, unless the labels cover fewer.


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Looks:
    """What the labelled cells look like. Sizes are in octaves: 0 is the usual one, and -1 half of it.

    Attributes:
        means: The mean unit feature on each part, and last on all.
        cells: How many cells a label of each part has, and last a view.
        size_weights: With `size_bias`, a linear map from the head's features to the size of their object.
        size_range: The least and the greatest size of most labelled photos' objects.
    """

    means: Float[AnyArray, "parts+1 channels"]
    cells: Int[AnyArray, " parts+1"]
    size_weights: Float[AnyArray, " _channels"]
    size_bias: Float[AnyArray, ""]
    size_range: Float[AnyArray, " two"]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Glance:
    """How like the parts each cell is, where a typical cell on a part has 1; its object's size; and the usual range."""

    likeness: Float[AnyArray, "*n rows columns"]
    sizes: Float[AnyArray, "*n rows columns"]
    size_range: Float[AnyArray, "*n two"]


def glance(looks: Looks, values: Float[Array, "n rows columns channels"], features: Array) -> Glance:
    """`values` are the concepts' layer, and `features` all that the head reads."""
    sizes = jnp.matmul(features, looks.size_weights, precision="highest") + looks.size_bias
    return Glance(_likeness(looks, values)[:, -1], sizes, jnp.tile(looks.size_range, (len(values), 1)))


def doubt(config: Config, looks: Looks, values: Array, valid: Bool[Array, "n rows columns"]) -> Float[Array, " n"]:
    """From 0 for a view whose best cells are like all parts together, or very like one, to 1 for one without such."""
    alike = jax.lax.collapse(jnp.where(valid[:, None], _likeness(looks, values), -jnp.inf), 2)
    best = jax.lax.top_k(jax.lax.collapse(alike, 0, 2), min(MOST_CELLS, alike.shape[-1]))[0].reshape(
        *alike.shape[:2], -1
    )
    counted = (jnp.arange(best.shape[-1]) < looks.cells[:, None]) & jnp.isfinite(best)
    each = jnp.where(counted, best, 0).sum(-1) / counted.sum(-1).clip(1)
    likeness = jnp.maximum(each[:, -1], each[:, :-1].max(-1) - config.one_part_margin)
    return jnp.clip((config.present - likeness) / (config.present - config.absent), 0, 1)


def fit_ridge(features: np.ndarray, wanted: np.ndarray, weights: np.ndarray, ridge: float) -> tuple[np.ndarray, ...]:
    """The weights and the bias of a ridge regression from the rows of `features` to those of `wanted`."""
    weights = (weights / weights.sum()).astype(np.float32)
    mean = weights @ features
    weighted = (features - mean).T * weights
    slopes = np.linalg.solve(weighted @ (features - mean) + ridge * np.eye(len(mean)), weighted @ wanted)
    return slopes.astype(np.float32), np.asarray(weights @ wanted - mean @ slopes, np.float32)


def _likeness(looks: Looks, values: Array) -> Float[Array, "n parts+1 rows columns"]:
    means = looks.means / jnp.sum(looks.means**2, axis=-1, keepdims=True).clip(1e-6)
    return jnp.einsum("nrcd,pd->nprc", unit(values), means, precision="highest")
