"""A vision transformer's position embeddings, for photos of other shapes than it was trained on."""

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from vcjax.backbones.precision import product


def resize_positions(
    positions: Float[Array, "grid grid width"],
    extents: Int[Array, "n 2"],
    rows: int,
    columns: int,
    *,
    antialias: bool = False,
) -> Float[Array, "n rows columns width"]:
    """Stretches the position embeddings over each photo's own cells, not over its padding."""
    down = _bicubic_weights(len(positions), extents[:, 0], rows, antialias)
    across = _bicubic_weights(len(positions), extents[:, 1], columns, antialias)
    return product("ncj,nrjd->nrcd", across, product("nri,ijd->nrjd", down, positions))


def _bicubic_weights(
    source: int, lengths: Int[Array, " n"], padded_length: int, antialias: bool
) -> Float[Array, "n padded_length source"]:
    """PyTorch's bicubic resizing as matrices. `jax.image.resize` would need the lengths to be static."""
    steps = source / jnp.maximum(lengths, 1).astype(jnp.float32)
    centers = (jnp.arange(padded_length, dtype=jnp.float32) + 0.5) * steps[:, None] - 0.5
    if antialias:  # The kernel widens with the step, and what falls outside is left out.
        weights = _keys((jnp.arange(source) - centers[..., None]) / jnp.maximum(steps, 1)[:, None, None], -0.5)
        totals = weights.sum(-1, keepdims=True)
        return weights / jnp.where(totals > 0, totals, 1)
    taps = jnp.floor(centers)[..., None] + jnp.arange(-1, 3)
    weights = _keys(taps - centers[..., None], -0.75)
    return (weights[..., None] * (jnp.clip(taps, 0, source - 1)[..., None] == jnp.arange(source))).sum(-2)


def _keys(offsets: Array, slope: float) -> Array:
    """Keys's cubic kernel."""
    distance = jnp.minimum(jnp.abs(offsets), 2)
    near = ((slope + 2) * distance - (slope + 3)) * distance**2 + 1
    return jnp.where(distance <= 1, near, slope * (((distance - 5) * distance + 8) * distance - 4))
