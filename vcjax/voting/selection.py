"""Choosing supporting concepts that are good together, rather than each alone.

Neighbouring concepts fire together, so the best 45 taken one by one repeat each other.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from vcjax.arrays import AnyArray


class Moments(NamedTuple):
    """Sums over some points of 1, of each candidate's vote, and of each pair's product. Those of several photos add."""

    points: Float[AnyArray, " parts"]
    first: Float[AnyArray, "parts voters"]
    second: Float[AnyArray, "parts voters voters"]


def moments(cast: Float[Array, "points voters"], parts: Int[Array, " points"], num_parts: int) -> Moments:
    """A point whose part is -1 is padding."""
    members = jax.nn.one_hot(parts, num_parts, axis=0)
    by_part = members[..., None] * cast
    return Moments(members.sum(1), by_part.sum(1), jnp.einsum("spv,pw->svw", by_part, cast, precision="highest"))


@jax.jit
def order(positives: Moments, negatives: Moments) -> Int[Array, "parts voters"]:
    """Ranks the candidates. The next is the one that most raises Fisher's ratio of the summed votes."""
    return jax.vmap(_order)(positives, negatives)


def _order(positives: Moments, negatives: Moments) -> Array:
    (high, spread), (low, other_spread) = _mean_and_covariance(positives), _mean_and_covariance(negatives)
    gaps, covariance = high - low, spread + other_spread

    def add_best(taken: Array, _: None) -> tuple[Array, Array]:
        shared = jnp.sum(covariance * taken, axis=1)
        variances = jnp.sum(shared * taken) + 2 * shared + jnp.diag(covariance)
        ratios = (jnp.sum(gaps * taken) + gaps) / jnp.sqrt(jnp.maximum(variances, 0) + 1e-3)
        best = jnp.argmax(jnp.where(taken, -jnp.inf, ratios))
        return taken.at[best].set(True), best

    return jax.lax.scan(add_best, jnp.zeros(len(gaps), bool), length=len(gaps))[1]


def _mean_and_covariance(moments: Moments) -> tuple[Array, Array]:
    count = jnp.maximum(moments.points, 1)
    mean = moments.first / count
    return mean, moments.second / count - jnp.outer(mean, mean)
