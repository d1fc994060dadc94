"""Combining the evidence of a part's supporting concepts (section 5.2)."""

import dataclasses

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from vcjax.voting import evidence, offsets

__all__ = ["Voters", "ballots", "elect", "scores"]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Voters:
    """Each part's supporting concepts, and the two terms of their votes in Eq. 8.

    Attributes:
        concepts: Which concepts they are.
        appearance: The weighted log-likelihood ratio of each bin of distance; -inf where the concept does not fire.
        spatial: The weighted log frequency of each offset; -inf outside the neighbourhood.
    """

    concepts: Int[Array, "parts voters"]
    appearance: Float[Array, "parts voters bins"]
    spatial: Float[Array, "parts voters side side"]


def elect(
    frequency: Float[Array, "parts concepts side side"],
    target: Float[Array, "parts concepts bins"],
    reference: Float[Array, "parts concepts bins"],
    *,
    count: int = 45,
    concepts: Int[Array, "parts voters"] | None = None,
    beta: float = 0.7,
    miss_rate: float = 0.05,
    epsilon: float = 1e-7,
) -> Voters:
    """Each part's voters, from the pairs' Fr, F+ and F-. U is a uniform offset's frequency.

    They are the given `concepts`, or else the `count` that fire least often where the part is absent.
    """
    fires = evidence.firing(target, miss_rate=miss_rate)
    concepts = evidence.supporting(fires, reference, count) if concepts is None else concepts
    appearance = jnp.where(fires, (1 - beta) * evidence.log_ratio(target, reference, epsilon=epsilon), -jnp.inf)
    near = offsets.neighbourhoods(frequency)
    relative = jnp.where(near, frequency * frequency[0, 0].size, 1)  # The gradient of log 0 is NaN, even unused.
    spatial = jnp.where(near, beta * jnp.log(relative), -jnp.inf)
    chosen = jnp.arange(len(concepts))[:, None], concepts
    return Voters(concepts, appearance[chosen], spatial[chosen])


def scores(
    voters: Voters, distances: Float[Array, "rows columns concepts"], valid: Bool[Array, "rows columns"]
) -> Float[Array, "rows columns parts"]:
    """Eq. 9: each concept casts its best vote for a cell, or is switched off if that is below zero.

    It has gradients by `voters`. It is a step function of `distances`, so `grad` by those raises.
    """
    side = voters.spatial.shape[-1]
    padded = _appearance(voters, distances, valid)
    spatial = jnp.moveaxis(voters.spatial, (0, 1), (2, 3))
    rows, columns = valid.shape

    def row_of_offsets(row: int, best: Array) -> Array:
        band = jax.lax.dynamic_slice_in_dim(padded, side - 1 - row, rows)
        for column in range(side):
            best = jnp.maximum(best, band[:, side - 1 - column :][:, :columns] + spatial[row, column])  # Eq. 8.
        return best

    return jax.lax.fori_loop(0, side, row_of_offsets, jnp.zeros((rows, columns, *voters.concepts.shape))).sum(axis=-1)


def ballots(
    voters: Voters,
    distances: Float[Array, "rows columns concepts"],
    valid: Bool[Array, "rows columns"],
    part: Int[Array, ""],
    cell: Int[Array, " 2"],
) -> tuple[Float[Array, " voters"], Int[Array, "voters 2"]]:
    """The terms of one score: each voter's vote and the cell that it came from. Cells are (row, column).

    A voter that is switched off has a vote of 0, and the cell where it was most expected, which may be off the map.
    """
    side = voters.spatial.shape[-1]
    spatial = voters.spatial[part].reshape(-1, side * side).T
    near = offsets.window(offsets.pad(distances, valid, side // 2), cell, side // 2)
    near = near.reshape(side * side, -1)[:, voters.concepts[part]]
    bins = evidence.bin_of(near, voters.appearance.shape[-1])
    seen = jnp.where(near < jnp.inf, voters.appearance[part][jnp.arange(near.shape[1]), bins], -jnp.inf)
    votes = jnp.maximum((seen + spatial).max(axis=0), 0)
    offset = jnp.where(votes > 0, (seen + spatial).argmax(axis=0), spatial.argmax(axis=0))
    return votes, cell + side // 2 - jnp.stack(jnp.divmod(offset, side), axis=-1)


def _appearance(voters: Voters, distances: Array, valid: Array) -> Float[Array, "_rows _columns parts voters"]:
    """The first term of Eq. 8 at each cell, in a border of cells that cast no vote."""
    radius = voters.spatial.shape[-1] // 2
    bins = evidence.bin_of(distances[..., voters.concepts], voters.appearance.shape[-1])
    terms = jnp.where(valid[..., None, None], voters.appearance[(*jnp.indices(voters.concepts.shape), bins)], -jnp.inf)
    return jnp.pad(terms, ((radius, radius), (radius, radius), (0, 0), (0, 0)), constant_values=-jnp.inf)
