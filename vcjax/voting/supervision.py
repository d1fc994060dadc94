"""What the head is trained to say. All lengths are in cells."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, Int

from vcjax.arrays import AnyArray
from vcjax.geometry import boxes as box_ops
from vcjax.voting.head import CELLS, Sizes, Votes

_SPREAD = 0.16  # Of the Gaussian on a part's centre, over its size. Twice that far off, a box has an IoU of one half.
_LEAST_SPREAD, _MOST_SPREAD = 0.5, 2.0
_SMALLEST_BOX = 0.1
_OBJECT_WEIGHT = 0.3


class Labels(NamedTuple):
    """The truth about a batch of views.

    Attributes:
        boxes: The corners of their parts.
        parts: Which part each box is, or -1 for padding.
        labelled: Which parts somebody looked for.
        ignored: The cells that give no negatives.
        objects: The corners of each view's object; all zero if it has none.
    """

    boxes: Float[AnyArray, "n boxes 4"]
    parts: Int[AnyArray, "n boxes"]
    labelled: Bool[AnyArray, "n parts"]
    ignored: Bool[AnyArray, "n rows columns"]
    objects: Float[AnyArray, "n 4"]


def on_parts(labels: Labels) -> Bool[Array, "n rows columns"]:
    """The cells that lie well inside a part's box, or next to its centre."""
    radii = jnp.maximum(0.4 * box_ops.sizes(labels.boxes), 1)[:, None, None]
    inside = jnp.sum((_offsets(labels) / radii) ** 2, axis=-1) <= 1
    return jnp.any(inside & (labels.parts >= 0)[:, None, None], axis=-1)


def targets(labels: Labels) -> tuple[Float[Array, "n rows columns parts"], Float[Array, "n rows columns boxes"]]:
    """A Gaussian on each part's centre; and each box's own, in the cells where no other of its part is higher."""
    exponents = jnp.sum((_offsets(labels) / _spread(box_ops.sizes(labels.boxes))[:, None, None]) ** 2, axis=-1)
    own = jnp.exp(-0.5 * exponents)
    # A small box between cells must still peak at 1. One that lies outside the window must not.
    own /= jnp.maximum(own.max((1, 2), keepdims=True), jnp.exp(-0.25 / _LEAST_SPREAD**2))
    of_part = jax.nn.one_hot(labels.parts, labels.labelled.shape[-1])[:, None, None]
    heat = jnp.max(own[..., None] * of_part, axis=-2)
    rival = jnp.max(heat[..., None, :] * of_part, axis=-1)
    return heat, jnp.where((own > 0.999 * rival) & of_part.any(-1), own, 0)


def loss(votes: Votes, labels: Labels, valid: Bool[Array, "n rows columns"], sizes: Sizes) -> Float[Array, ""]:
    """Cross-entropy for where the parts are, and absolute error for their boxes and the object's."""
    heat, own = (maps * valid[..., None] for maps in targets(labels))
    # Each part counts alike, however many cells its Gaussian covers.
    weights = 1 / (2 * jnp.pi * _spread(sizes[:-1]).prod(-1))
    own *= weights[labels.parts][:, None, None]

    looked_for = labels.labelled[:, None, None] & ~labels.ignored[..., None]
    known = valid[..., None] & (looked_for | (heat > 0.05))
    finding = jnp.sum(optax.sigmoid_binary_cross_entropy(votes.logits, heat) * known * weights)

    of_part = jax.nn.one_hot(labels.parts, len(weights))
    offsets, log_sizes = (jnp.einsum("nrcpx,nbp->nrcbx", maps, of_part) for maps in (votes.offsets, votes.log_sizes))
    extents = jnp.maximum(box_ops.sizes(labels.boxes), _SMALLEST_BOX)[:, None, None]
    misplaced = jnp.abs(offsets - _offsets(labels)) / jnp.maximum(extents, 1)
    missized = jnp.abs(log_sizes - jnp.log(extents / sizes[labels.parts][:, None, None]))
    fitting = jnp.sum(own * jnp.sum(2 * misplaced + missized, axis=-1))

    misframed = jnp.abs(votes.objects(sizes) - labels.objects[:, None, None]) / jnp.tile(sizes[-1], 2)
    framing = jnp.sum(own.sum(-1) * misframed.sum(-1) * labels.objects.any(-1)[:, None, None])
    return (finding + fitting + _OBJECT_WEIGHT * framing) / jnp.maximum(jnp.sum(labels.parts >= 0), len(valid))


def _offsets(labels: Labels) -> Float[Array, "n rows columns boxes 2"]:
    return box_ops.centers(labels.boxes)[:, None, None] - CELLS.centers(*labels.ignored.shape[1:])[:, :, None]


def _spread(sizes: Array) -> Array:
    return jnp.clip(_SPREAD * sizes, _LEAST_SPREAD, _MOST_SPREAD)
