"""Which photo to ask about: the one whose answer should tell the most about the rest of the pool."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from vcjax.probe.cells import Cells

_DIMENSIONS = 64  # The leading ones decide the opening question, at a small share of the cost of all.
_PENALTY = 3.0
# Photos compared with the pool at a time. Memory grows with this times the pool, never with the pool squared.
_CHUNK = 256


@jax.jit
def small_grams(cells: Cells) -> Float[Array, "photos small small"]:
    """Each photo's Gram matrix, in the leading dimensions and the bias."""
    values = cells.values[..., -_DIMENSIONS - 1 :].astype(jnp.float32)
    return jnp.einsum("pci,pcj->pij", values, values, precision="highest")


@jax.jit
def opening_gains(grams: Float[Array, "photos small small"], asked: Bool[Array, " photos"]) -> Float[Array, " photos"]:
    """Before any box is known: minus the ridge's variance over the pool's cells, were each photo answered too.

    That variance does not depend on the answers. It favours a photo that shows much of what the others show.
    """
    known = jnp.where(asked[:, None, None], grams, 0).sum(0) + _PENALTY * jnp.eye(grams.shape[-1])
    pool = grams.mean(0)
    return -jax.lax.map(lambda gram: jnp.trace(jax.scipy.linalg.solve(known + gram, pool, assume_a="pos")), grams)


@jax.jit
def coverage_gains(
    looks: Float[Array, "photos channels"], presence: Float[Array, " photos"], asked: Bool[Array, " photos"]
) -> Float[Array, " photos"]:
    """How much nearer the pool's parts would be to their most similar answered one, were each photo answered too.

    It asks about a look that is common but unlike any answer, and passes over oddities, whose answers help no others.

    Args:
        looks: The descriptor of each photo's best candidate, at unit length.
        presence: How likely that candidate is to be the part, from 0 to 1.
        asked: Which photos have an answer. At least one does.
    """

    def cosines(look: Array) -> Array:
        return jnp.matmul(looks, look, precision="highest")

    covered = jax.lax.map(lambda look: cosines(look).max(where=asked, initial=-1), looks, batch_size=_CHUNK)
    return jax.lax.map(lambda look: (presence * (cosines(look) - covered).clip(0)).mean(), looks, batch_size=_CHUNK)
