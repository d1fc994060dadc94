"""Telling occluders from the object, having seen no occluder: they are the cells that no concept explains (Eq. 8)."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from vcjax.arrays import AnyArray
from vcjax.concepts import unit
from vcjax.learned_votes.config import Config

Features = Float[AnyArray, "n rows columns channels"]
Chosen = Bool[AnyArray, "n rows columns"]

_BLOCK = 8  # Cells step in blocks to the cells around them, so that the cost grows only as the area does.


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Gate:
    """Concepts, and how familiar a clear cell is to them.

    Attributes:
        centers: The sum of each concept's unit features.
        threshold: The familiarity at which a cell is half switched off.
        softness: The range of familiarity over which it goes from clear to hidden.
    """

    centers: Float[AnyArray, "concepts channels"]
    threshold: Float[AnyArray, ""]
    softness: Float[AnyArray, ""]


@functools.partial(jax.jit, static_argnames=("config", "num_folds"))
def fit_gate(
    config: Config,
    centers: Float[AnyArray, "concepts channels"],
    features: Features,
    valid: Chosen,
    on_parts: Chosen,
    folds: Int[AnyArray, " n"],
    *,
    num_folds: int,
) -> tuple[Gate, list[Gate]]:
    """The gate for new photos, and for each fold the one that has not seen it. It has no gradient.

    Concepts flatter the photos that they were learned from, the more so the fewer those are. So their centres are
    averaged afresh in folds, and each view is measured against the other folds.

    Args:
        config: The gate's fields.
        centers: The concepts, such as those of k-means.
        features: Views with nothing hidden.
        valid: Their cells that are not padding.
        on_parts: Their cells that lie on a part.
        folds: Each view's fold, which all views of a photo share.
        num_folds: How many there are.
    """

    def add(sums: Array, view: tuple[Array, ...]) -> tuple[Array, None]:
        cells, shown, fold = unit(view[0]).reshape(-1, centers.shape[1]), view[1].ravel(), view[2]
        # A one-hot product, since a GPU's scatter-add sums in any order.
        nearest = jax.nn.one_hot(_cosines(centers, cells).argmax(-1), len(centers)) * shown[:, None]
        return sums.at[fold].add(jnp.matmul(nearest.T, cells, precision="highest")), None

    def measure(view: tuple[Array, ...]) -> tuple[Array, Array]:
        cells, shown, fold = view
        # Chance is the same values, in the wrong channels.
        return _familiarity(config, others[fold], cells, shown), _cosines(others[fold], cells[..., ::-1]).max(-1)

    sums, _ = jax.lax.scan(add, jnp.zeros((num_folds, *centers.shape)), (features, valid, folds))
    others = sums.sum(0) - sums
    others = jnp.where(others.any((1, 2), keepdims=True), others, sums)  # A single photo has only itself.
    counted = valid & (on_parts | ~on_parts.any())
    familiar, chance = (jnp.where(counted, own, jnp.nan) for own in jax.lax.map(measure, (features, valid, folds)))
    least, typical = jnp.nanquantile(familiar, jnp.array([config.most_gated, 0.5]))
    chance = jnp.nanmean(chance)
    threshold = jnp.minimum((typical + chance + config.occluder_margin) / 2, least)
    softness = config.softness * jnp.maximum(typical - chance, 1e-3)
    return Gate(sums.sum(0), threshold, softness), [Gate(own, threshold, softness) for own in others]


def familiarity(config: Config, gate: Gate, features: Features, valid: Chosen) -> Float[Array, "n rows columns"]:
    """Each cell's best cosine to a concept, smoothed over the like cells around it. It is NaN in the padding."""
    return jnp.where(valid, jax.vmap(functools.partial(_familiarity, config, gate.centers))(features, valid), jnp.nan)


def occlusion(gate: Gate, familiar: Float[AnyArray, "*cells"]) -> Float[Array, "*cells"]:
    """How likely cells of some `familiarity` are to show an occluder, from 0 to 1. It is 0 in the padding."""
    return jnp.clip(0.5 + (gate.threshold - jnp.nan_to_num(familiar, nan=1e3)) / gate.softness, 0, 1)


def _cosines(centers: AnyArray, features: AnyArray) -> Array:
    return jnp.matmul(unit(features), unit(centers).T, precision="highest")


def _familiarity(config: Config, centers: AnyArray, features: AnyArray, valid: AnyArray) -> Array:
    """The expected best cosine after a short random walk, which steps to near cells with like features.

    Unlike a blur, it does not cross an occluder's edge, and so spares the thin strips of object between occluders.
    """
    reach = config.walk_reach
    shape, span = np.minimum(valid.shape, _BLOCK), np.minimum(valid.shape, _BLOCK + 2 * reach)
    counts = -(-np.array(valid.shape) // shape)
    corners = np.indices(tuple(counts)).reshape(2, -1).T * shape
    here = corners[:, None] + np.indices(tuple(shape)).reshape(2, -1).T
    around = (corners - reach).clip(0, valid.shape - span)[:, None] + np.indices(tuple(span)).reshape(2, -1).T
    values, features, valid = _cosines(centers, features).max(-1), unit(features), jnp.asarray(valid)

    def steps_of(block: tuple[Array, Array]) -> Array:
        here, around = block
        distances = jnp.sum((here[:, None] - around) ** 2, axis=-1)
        cosines = jnp.matmul(features.at[*here.T].get(mode="clip"), features[*around.T].T, precision="highest")
        logits = cosines / config.walk_temperature - distances / (2 * config.walk_deviation**2)
        logits = jnp.where(valid[*around.T] & (distances > 0) & (distances <= reach**2), logits, -1e9)
        # A cell is always most like itself. Staying is made only as likely as the best step, or nothing would move.
        best = logits.max(-1, keepdims=True).clip(-1e8)
        return jax.nn.softmax(jnp.where(distances == 0, best, logits))

    steps = jax.lax.map(steps_of, (here, around))
    for _ in range(config.walk_steps):
        reached = jnp.where(valid, values, 0)[around[..., 0], around[..., 1]]
        blocks = jnp.einsum("bha,ba->bh", steps, reached, precision="highest").reshape(*counts, *shape)
        values = blocks.swapaxes(1, 2).reshape(counts * shape)[: valid.shape[0], : valid.shape[1]]
    return values
