"""What the head is trained to say, and how its answers become boxes. All lengths are in cells."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, Int

from vcjax.geometry import Lattice
from vcjax.geometry import boxes as box
from vcjax.voting.head import Votes

# The typical (width, height) of each part, and last of the object.
Sizes = Float[Array, "parts+1 2"]

_CELLS = Lattice(stride=1, receptive_field=1)


class Labels(NamedTuple):
    """The truth about a batch of views.

    Attributes:
        boxes: The corners of their parts.
        parts: Which part each box is, or -1 for padding.
        labelled: Which parts somebody looked for.
        ignored: The cells that give no negatives.
        objects: The corners of each view's object; all zero if it has none.
    """

    boxes: Float[Array, "n boxes 4"]
    parts: Int[Array, "n boxes"]
    labelled: Bool[Array, "n parts"]
    ignored: Bool[Array, "n rows columns"]
    objects: Float[Array, "n 4"]


def decode(
    votes: Votes, sizes: Sizes
) -> tuple[Float[Array, "n rows columns parts 4"], Float[Array, "n rows columns 4"]]:
    """The corners of each part's box and of the object's, as seen from each cell."""
    cells = _CELLS.centers(*votes.logits.shape[1:3])
    parts = box.around(cells[:, :, None] + votes.parts[..., :2], sizes[:-1] * jnp.exp(votes.parts[..., 2:]))
    objects = box.around(cells + votes.objects[..., :2] * sizes[-1], sizes[-1] * jnp.exp(votes.objects[..., 2:]))
    return parts, objects


def loss(votes: Votes, labels: Labels, valid: Bool[Array, "n rows columns"], sizes: Sizes) -> Float[Array, ""]:
    cells = _CELLS.centers(*valid.shape[1:])
    extents = jnp.maximum(box.sizes(labels.boxes), 0.1)[:, None, None]
    offsets = box.centers(labels.boxes)[:, None, None] - cells[:, :, None]
    spread = jnp.clip(0.16 * extents, 0.5, 2.0)
    closeness = jnp.exp(-0.5 * jnp.sum((offsets / spread) ** 2, -1)) * valid[..., None]
    closeness /= jnp.maximum(closeness.max((1, 2), keepdims=True), 0.3)
    of_part = jax.nn.one_hot(labels.parts, votes.logits.shape[-1])
    heat = jnp.max(closeness[..., None] * of_part[:, None, None], axis=-2)

    known = valid[..., None] & (labels.labelled[:, None, None] & ~labels.ignored[..., None] | (heat > 0.05))
    finding = jnp.sum(optax.sigmoid_binary_cross_entropy(votes.logits, heat) * known)

    owned = (
        closeness * (closeness >= jnp.einsum("nrcp,nbp->nrcb", heat, of_part) - 1e-3) * of_part.sum(-1)[:, None, None]
    )
    coded = jnp.einsum("nrcpk,nbp->nrcbk", votes.parts, of_part)
    misplaced = jnp.abs(coded[..., :2] - offsets) / jnp.maximum(extents, 1)
    missized = jnp.abs(coded[..., 2:] - jnp.log(extents / jnp.asarray(sizes)[labels.parts][:, None, None]))
    fitting = jnp.sum(owned * jnp.sum(2 * misplaced + missized, -1))

    extent = box.sizes(labels.objects)[:, None, None]
    misplaced = jnp.abs(votes.objects[..., :2] - (box.centers(labels.objects)[:, None, None] - cells) / sizes[-1])
    missized = jnp.abs(votes.objects[..., 2:] - jnp.log(jnp.maximum(extent, 0.1) / sizes[-1]))
    framing = jnp.sum(heat.max(-1) * (extent[..., 0] > 0) * jnp.sum(misplaced + missized, -1))
    return (finding + fitting + 0.3 * framing) / jnp.maximum(heat.sum(), 1)
