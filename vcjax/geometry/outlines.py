"""One instance's mask, as a small patch on a frame round its box."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from vcjax.geometry import boxes as box_ops
from vcjax.geometry.lattice import Lattice

SIDE = 64

_MARGIN = 0.3  # A box is less exact than its mask, and must not cut it.
_SHARPNESS = 20.0
_OUTSIDE = -8.0


def cut(
    logits: Float[Array, "rows columns"],
    votes: Float[Array, "rows columns 4"],
    lattice: Lattice,
    box: Float[Array, "4"],
) -> tuple[Float[Array, "side side"], Float[Array, "4"]]:
    """The logits of the instance in `box`, and the corners of the frame that they fill.

    Args:
        logits: Whether each position shows the part; -inf in the padding, which lies below and to the right.
        votes: The box that each position takes itself to be in. One that is centred in another box is another's.
        lattice: Where the positions are.
        box: The instance's corners.
    """
    center, size = box_ops.centers(box), box_ops.sizes(box)
    extent = size * (1 + 2 * _MARGIN) + lattice.stride
    apart = jnp.max(abs(box_ops.centers(votes) - center) / (size + lattice.stride), axis=-1)
    own = jnp.maximum(jnp.minimum(logits, _SHARPNESS * (0.5 + _MARGIN - apart)), _OUTSIDE)

    valid = logits > -jnp.inf
    x, y = lattice.to_cells(center[:, None] + extent[:, None] * ((jnp.arange(SIDE) + 0.5) / SIDE - 0.5))
    down, across = _linear(y, valid[:, 0]), _linear(x, valid[0])
    grid = jnp.einsum("yr,rc,xc->yx", down, jnp.where(valid, own, _OUTSIDE), across, precision="highest")
    return grid, box_ops.around(center, extent)


def fill(logits: Float[Array, "side side"]) -> Float[Array, ""]:
    """The share that an instance covers of the box that it was `cut` with."""
    margin = round(SIDE * _MARGIN / (1 + 2 * _MARGIN))
    return jax.nn.sigmoid(logits[margin:-margin, margin:-margin]).mean()


def bounds(logits: Float[Array, "side side"], frame: Float[Array, "4"]) -> Float[Array, "4"]:
    """The corners of the box round an instance's mask. It has no area if the mask is empty."""
    best = jnp.stack([logits.max(0), logits.max(1)])

    def margins(best: Array) -> Array:
        # The edge lies between two samples, or a slight change in the logits would move it by a whole one.
        first = (best > 0).argmax(1, keepdims=True)
        inner, outer = (jnp.take_along_axis(best, at, 1)[:, 0] for at in (first, (first - 1).clip(0)))
        return jnp.where(first[:, 0] > 0, first[:, 0] + 0.5 - inner / jnp.maximum(inner - outer, 1e-6), 0)

    shares = jnp.concatenate([margins(best), SIDE - margins(best[:, ::-1])]) * (best > 0).any() / SIDE
    return jnp.tile(frame[:2], 2) + shares * jnp.tile(box_ops.sizes(frame), 2)


def _linear(places: Float[Array, " side"], valid: Array) -> Float[Array, "side positions"]:
    """The weights that interpolate between the valid positions along an axis."""
    return (1 - abs(places.clip(0, valid.sum() - 1)[:, None] - jnp.arange(len(valid)))).clip(0)
