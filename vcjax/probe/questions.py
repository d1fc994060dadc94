"""Which photo to ask about: the one whose answer should tell the most about the rest of the pool."""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from vcjax.geometry import boxes
from vcjax.probe import refinement
from vcjax.probe.blobs import Blobs
from vcjax.probe.cells import Cells

_DIMENSIONS = 64  # The leading ones decide the opening question, at a small share of the cost of all.
_PENALTY = 3.0
_SURE = 0.6  # Of the usual strength.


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
def refinement_gains(best: Blobs, usual_strength: float, asked: Bool[Array, " photos"]) -> Float[Array, " photos"]:
    """How much the variance of the boxes' corrections would fall over the pool, were each photo answered too.

    It asks about a look, size or shape of the part that is common but unlike any answer, and passes over oddities.

    Args:
        best: Each photo's strongest blob.
        usual_strength: That of the answered parts. A far weaker blob is probably not the part, and counts for less.
        asked: Which photos have an answer.
    """
    product = functools.partial(jnp.matmul, precision="highest")
    inputs = refinement.inputs_of(
        best.boxes, best.descriptors, best.descriptors.mean(0), jnp.log(boxes.sizes(best.boxes)).mean(0)
    )
    inputs *= jnp.clip(best.strengths / (_SURE * usual_strength), 0, 1)[:, None]
    known = product(inputs.T * asked, inputs) + refinement.PENALTY * jnp.eye(inputs.shape[1])
    solved = jax.scipy.linalg.solve(known, inputs.T, assume_a="pos").T
    # Sherman and Morrison's formula, through the pool's Gram matrix so that no two photos need to be compared.
    shared = jnp.sum(product(solved, product(inputs.T, inputs)) * solved, axis=1)
    return shared / len(inputs) / (1 + jnp.sum(solved * inputs, axis=1))
