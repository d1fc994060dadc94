"""A map of where the part is: ridge regression from a cell's features to the share of it that a box covers."""

import dataclasses

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from vcjax.probe.cells import Cells, coverage

# The penalty grows more slowly than the data, so that more answers allow a more detailed model.
_PENALTY, _PENALTY_GROWTH = 3.0, 0.6
_USUAL_SHARE = 0.15  # Of a photo, that its part covers.


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class RidgeStats:
    """The normal equations. Those of separate photos add, with `+`."""

    photos: Float[Array, ""]
    gram: Float[Array, "channels channels"]
    moment: Float[Array, " channels"]

    def __add__(self, other: "RidgeStats") -> "RidgeStats":
        return jax.tree.map(jnp.add, self, other)


@jax.jit
def collect_stats(cells: Cells, boxes: Float[Array, "boxes 4"]) -> RidgeStats:
    """The statistics of one photo. Boxes of no area are padding, and with only those the part is absent."""
    values = cells.values.astype(jnp.float32)
    target = coverage(cells, boxes).max(0)
    share = target.sum() / cells.valid.sum()
    # Unweighted, a close-up would outvote several photos on which the part is small.
    weight = jnp.where(share > 0, jnp.sqrt(_USUAL_SHARE / share.clip(0.01)), 1)
    gram, moment = (jnp.matmul(values.T, other, precision="highest") for other in (values, target))
    return RidgeStats(jnp.float32(1), weight * gram, weight * moment)


@jax.jit
def solve(stats: RidgeStats) -> Float[Array, " channels"]:
    penalty = _PENALTY * jnp.maximum(stats.photos, 1) ** _PENALTY_GROWTH
    return jax.scipy.linalg.solve(stats.gram + penalty * jnp.eye(len(stats.gram)), stats.moment, assume_a="pos")
