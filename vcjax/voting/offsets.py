"""Where a concept lies relative to a part (section 5.1.1).

An offset leads from the concept's cell to the part's cell. Maps of offsets are square, with no offset at the centre.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from vcjax import gradients
from vcjax.geometry.peaks import gaussian

__all__ = ["count", "frequencies", "neighbourhoods"]


def pad(
    distances: Float[Array, "rows columns concepts"], valid: Bool[Array, "rows columns"], radius: int
) -> Float[Array, "padded_rows padded_columns concepts"]:
    """Surrounds a map with cells that match no concept, so that a window never shifts or wraps at its edge."""
    distances = jnp.where(valid[..., None], distances, jnp.inf)
    return jnp.pad(distances, ((radius, radius), (radius, radius), (0, 0)), constant_values=jnp.inf)


def window(
    padded: Float[Array, "padded_rows padded_columns concepts"], cell: Int[Array, " 2"], radius: int
) -> Float[Array, "side side concepts"]:
    """The distances from which each offset leads to the (row, column) `cell`."""
    side = 2 * radius + 1
    return jax.lax.dynamic_slice(padded, (cell[0], cell[1], 0), (side, side, padded.shape[-1]))[::-1, ::-1]


def within(reach: float) -> Bool[Array, "side side"]:
    """The offsets no longer than `reach` cells: the paper's neighbourhood N(q)."""
    steps = jnp.arange(-int(reach), int(reach) + 1)
    return steps[:, None] ** 2 + steps**2 <= reach**2


def count(
    distances: Float[Array, "rows columns concepts"],
    valid: Bool[Array, "rows columns"],
    cells: Int[Array, "points 2"],
    parts: Int[Array, " points"],
    *,
    num_parts: int,
    reach: float,
) -> Float[Array, "parts concepts side side"]:
    """Counts the offset of p*, each concept's best cell near each labelled point. Counts of several photos add.

    `cells` are (row, column). A point whose part is -1 is padding.
    """
    distances = gradients.refused(distances, "`offsets.count` only counts where distances are least")
    radius, near = int(reach), within(reach)
    padded, concepts = pad(distances, valid, radius), jnp.arange(distances.shape[-1])

    def best_offsets(cell: Array) -> Array:
        return jnp.where(near[..., None], window(padded, cell, radius), jnp.inf).reshape(near.size, -1).argmin(axis=0)

    counts = jnp.zeros((num_parts, len(concepts), near.size))
    counts = counts.at[parts[:, None], concepts, jax.lax.map(best_offsets, cells)].add((parts >= 0)[:, None] * 1.0)
    return counts.reshape(num_parts, len(concepts), *near.shape)


def frequencies(counts: Float[Array, "*pairs side side"], *, blur: float = 0) -> Float[Array, "*pairs side side"]:
    """The frequency maps Fr, which sum to 1. `blur` is a Gaussian's deviation, in cells."""
    if blur:
        kernel = gaussian(counts.shape[-1], blur)
        counts = jnp.einsum("ai,...ij,jb->...ab", kernel, counts, kernel, precision="highest")
    return counts / jnp.maximum(counts.sum(axis=(-2, -1), keepdims=True), 1e-12)


def neighbourhoods(frequency: Float[Array, "*pairs side side"]) -> Bool[Array, "*pairs side side"]:
    """N_{v,s}: the offsets that are more frequent than the average one."""
    return frequency > frequency.mean(axis=(-2, -1), keepdims=True)
