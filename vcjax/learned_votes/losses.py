"""How far the head's votes are from their targets."""

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from vcjax.arrays import AnyArray
from vcjax.geometry import boxes as box_ops
from vcjax.learned_votes.config import Config
from vcjax.learned_votes.head import Votes, positions
from vcjax.learned_votes.targets import Targets


def loss(config: Config, votes: Votes, targets: Targets) -> Float[Array, ""]:
    """A batch's loss: cross-entropy for where parts are, absolute error for boxes, and Dice besides for masks."""
    heatmap_loss = jnp.sum(optax.sigmoid_binary_cross_entropy(votes.logits, targets.heatmaps) * targets.heatmap_weights)
    box_loss = jnp.sum(abs(votes.box_codes - targets.box_codes) * targets.box_weights)
    places = jnp.tile(positions(votes.logits.shape[1:3], config.subdivisions), 2)
    # A near edge is in sight, and tells one object from the next. A far one is a guess. The tolerance follows the vote
    # and not the target, or a part that is unsure which way its object lies would take both edges for near.
    edges = votes.objects - places
    slack = config.edge_tolerance * jnp.tile(box_ops.sizes(targets.objects).clip(1), 2)
    errors = abs(edges - targets.objects) / (jax.lax.stop_gradient(abs(edges)) + slack)
    object_loss = jnp.sum(errors * targets.object_weights[..., None])

    labels = jnp.maximum(jnp.sum(targets.heatmaps * targets.heatmap_weights), len(votes.logits))
    total = (heatmap_loss + box_loss + config.object_weight * object_loss) / labels
    if votes.mask_logits is None:
        return total
    return total + config.mask_weight * _mask_loss(votes.mask_logits, targets.masks, targets.mask_weights)


def _mask_loss(logits: Array, masks: AnyArray, weights: AnyArray) -> Float[Array, ""]:
    """Cross-entropy over the masks' area, and each part's Dice loss."""

    def total(maps: AnyArray) -> Array:
        return jnp.sum(maps * weights, axis=(0, 1, 2))

    shares, area = jax.nn.sigmoid(logits), total(masks)
    entropy = total(optax.sigmoid_binary_cross_entropy(logits, masks)).sum() / jnp.maximum(area.sum(), 100)
    dice = 1 - (2 * total(shares * masks) + 1) / (total(shares) + area + 1)
    return entropy + jnp.sum(dice * (area > 0)) / jnp.maximum(jnp.sum(area > 0), 1)
