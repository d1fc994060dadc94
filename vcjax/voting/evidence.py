"""What a concept's response says about a part (section 5.1.2). Histograms span squared distances from 0 to 2."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from vcjax import gradients
from vcjax.voting import offsets

__all__ = ["count", "distribution", "log_ratio"]

# No unit feature is farther from the mean of a cluster that it resembles at all.
LARGEST_DISTANCE = 2.0


def bin_of(distances: Float[Array, "*shape"], bins: int) -> Int[Array, "*shape"]:
    distances = gradients.refused(distances, "The paper's voting reads distances from the bins of a histogram")
    return jnp.clip(distances * (bins / LARGEST_DISTANCE), 0, bins - 1).astype(jnp.int32)


def count(
    distances: Float[Array, "rows columns concepts"],
    valid: Bool[Array, "rows columns"],
    cells: Int[Array, "points 2"],
    parts: Int[Array, " points"],
    neighbourhoods: Bool[Array, "parts concepts side side"],
    *,
    bins: int,
) -> Float[Array, "parts concepts bins"]:
    """Histograms of the least distance in each point's neighbourhood: Eq. 5 for positives, Eq. 6 for negatives.

    Counts of several photos add. `cells` are (row, column). A point whose part is -1 is padding.
    """
    num_parts, num_concepts, side, _ = neighbourhoods.shape
    padded, kept = offsets.pad(distances, valid, side // 2), jnp.moveaxis(neighbourhoods, 1, -1)

    def least(point: tuple[Array, Array]) -> Array:
        cell, part = point
        return jnp.where(kept[part], offsets.window(padded, cell, side // 2), jnp.inf).min(axis=(0, 1))

    found = bin_of(jax.lax.map(least, (cells, parts)), bins)
    counts = jnp.zeros((num_parts, num_concepts, bins))
    return counts.at[parts[:, None], jnp.arange(num_concepts), found].add((parts >= 0)[:, None] * 1.0)


def distribution(counts: Float[Array, "*pairs bins"]) -> Float[Array, "*pairs bins"]:
    """F+ or F-, as the mass in each bin."""
    return counts / jnp.maximum(counts.sum(axis=-1, keepdims=True), 1e-12)


def log_ratio(
    target: Float[Array, "*pairs bins"], reference: Float[Array, "*pairs bins"], *, epsilon: float
) -> Float[Array, "*pairs bins"]:
    """Eq. 7."""
    return jnp.log(target + epsilon) - jnp.log(reference + epsilon)


def firing(target: Float[Array, "*pairs bins"], *, miss_rate: float) -> Bool[Array, "*pairs bins"]:
    """The bins in which a concept fires: the fewest, from distance 0, that miss at most `miss_rate` of the parts."""
    return jnp.cumsum(target, axis=-1) - target < 1 - miss_rate - 1e-6


def supporting(
    fires: Bool[Array, "parts concepts bins"], reference: Float[Array, "parts concepts bins"], count: int
) -> Int[Array, "parts count"]:
    """Each part's `count` concepts that fire least often where it is absent, best first."""
    return jnp.argsort(jnp.sum(reference * fires, axis=-1), axis=-1)[:, :count]
