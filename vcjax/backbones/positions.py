"""A vision transformer's position embeddings, for photos of other shapes than it was trained on."""

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from vcjax.backbones.precision import product


def resize_positions(
    positions: Float[Array, "grid grid width"], extents: Int[Array, "n 2"], rows: int, columns: int
) -> Float[Array, "n rows columns width"]:
    """Stretches the position embeddings over each photo's own cells, not over its padding."""
    down = _bicubic_weights(len(positions), extents[:, 0], rows)
    across = _bicubic_weights(len(positions), extents[:, 1], columns)
    return product("ncj,nrjd->nrcd", across, product("nri,ijd->nrjd", down, positions))


def _bicubic_weights(
    source: int, lengths: Int[Array, " n"], padded_length: int
) -> Float[Array, "n padded_length source"]:
    """PyTorch's bicubic resizing as matrices. `jax.image.resize` would need the lengths to be static."""
    steps = source / jnp.maximum(lengths, 1).astype(jnp.float32)
    centers = (jnp.arange(padded_length, dtype=jnp.float32) + 0.5) * steps[:, None] - 0.5
    taps = jnp.floor(centers)[..., None] + jnp.arange(-1, 3)
    distance = jnp.abs(taps - centers[..., None])
    a = -0.75  # Keys' kernel, with PyTorch's slope.
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    far = a * (((distance - 5) * distance + 8) * distance - 4)
    weights = jnp.where(distance <= 1, near, far)
    return (weights[..., None] * (jnp.clip(taps, 0, source - 1)[..., None] == jnp.arange(source))).sum(-2)
