"""Telling photos from the padding below and to the right of them."""

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int


def valid_cells(extents: Int[Array, "n 2"], rows: int, columns: int) -> Bool[Array, "n rows columns"]:
    """Marks the top left (rows, columns) = `extents` of each grid."""
    in_rows = jnp.arange(rows) < extents[:, :1]
    in_columns = jnp.arange(columns) < extents[:, 1:]
    return in_rows[:, :, None] & in_columns[:, None, :]


def zero_padding(
    maps: Float[Array, "n rows columns channels"], extents: Int[Array, "n 2"]
) -> Float[Array, "n rows columns channels"]:
    # Select rather than multiply: the padding may hold NaN.
    return jnp.where(valid_cells(extents, *maps.shape[1:3])[..., None], maps, 0.0)
