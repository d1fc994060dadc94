"""Online k-means: the centres move after every small batch, and so many times in one pass."""

import jax
import jax.numpy as jnp
from jaxtyping import Array

from vcjax.cluster import points
from vcjax.cluster.points import Centers, Points, Weights

_BATCH = 2048
_STEPS = 128
_FIRST_FORGETTING, _LAST_FORGETTING = 0.6, 0.05


def improve(centers: Centers, x: Points, weights: Weights, spherical: bool) -> Centers:
    """Each centre follows a running mean of its points, whose memory grows from two batches to many.

    The early noise anneals the centres. A centre that wins few points moves little: in many dimensions, one that
    jumped onto a lone point would be too far from all others to win any again.
    """
    k = len(centers)
    size = min(max(_BATCH, 8 * k), len(x))
    stride = len(x) // size
    origin = points.middle(centers)

    def step(number: Array, state: tuple[Centers, Array]) -> tuple[Centers, Array]:
        centers, memory = state
        rows = number % stride + stride * jnp.arange(size)
        batch = points.widened(x[rows], weights[rows]) - origin
        labels = points.argmin(jnp.sum(centers**2, axis=1) / 2 - points.dots(batch, centers))
        mass = points.totals(weights[rows], labels, k)
        summed = points.totals(weights[rows, None] * batch, labels, k)
        forgetting = _FIRST_FORGETTING * (_LAST_FORGETTING / _FIRST_FORGETTING) ** (number / _STEPS)
        memory = (1 - forgetting) * memory + mass
        centers += (summed - mass[:, None] * centers) / points.nonzero(jnp.maximum(memory, memory.mean() / 2))[:, None]
        return points.normalize(centers + origin) - origin if spherical else centers, memory

    moved = jax.lax.fori_loop(0, _STEPS, step, (centers - origin, jnp.zeros(k, centers.dtype)))[0]
    return moved + origin
