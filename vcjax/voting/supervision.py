"""How far the head's votes are from their targets. All lengths are in cells."""

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float

from vcjax.geometry import boxes as box_ops
from vcjax.voting.head import CELLS, Votes, finer
from vcjax.voting.targets import Targets

_OBJECT_WEIGHT = 0.3
_COVER_WEIGHT = 4.0


def loss(votes: Votes, targets: Targets, valid: Bool[Array, "n rows columns"]) -> Float[Array, ""]:
    """Cross-entropy for where parts are, absolute error for their boxes and their objects', and Dice for masks."""
    fine = targets.heat.shape[3]
    valid = finer(valid, fine)[..., None]
    wanted = jax.tree.map(lambda maps: maps.swapaxes(2, 3).reshape(*valid.shape[:3], *maps.shape[5:]), targets)
    places = jnp.tile(CELLS.scaled(1 / fine).centers(*valid.shape[1:3]), 2)

    weights = wanted.heat_weights * valid
    finding = jnp.sum(optax.sigmoid_binary_cross_entropy(votes.logits, wanted.heat) * weights)

    fitting = jnp.sum(wanted.shape_weights * jnp.abs(votes.shapes - wanted.shapes))
    misframed = jnp.abs(votes.objects - places - wanted.objects) / jnp.tile(box_ops.sizes(wanted.objects).clip(1), 2)
    framing = jnp.sum(wanted.object_weights[..., None] * misframed)

    labels = jnp.maximum(jnp.sum(wanted.heat * weights), len(valid))
    total = (finding + fitting + _OBJECT_WEIGHT * framing) / labels
    if votes.covers is None:
        return total
    return total + _COVER_WEIGHT * _outlining(votes.covers, wanted.covers, wanted.cover_weights * valid)


def _outlining(logits: Array, covers: Array, weights: Array) -> Float[Array, ""]:
    """Cross-entropy over the masks' area, and each part's Dice loss."""

    def total(maps: Array) -> Array:
        return jnp.sum(maps * weights, axis=(0, 1, 2))

    shares, area = jax.nn.sigmoid(logits), total(covers)
    entropy = total(optax.sigmoid_binary_cross_entropy(logits, covers)).sum() / jnp.maximum(area.sum(), 100)
    dice = 1 - (2 * total(shares * covers) + 1) / (total(shares) + area + 1)
    return entropy + jnp.sum(dice * (area > 0)) / jnp.maximum(jnp.sum(area > 0), 1)
