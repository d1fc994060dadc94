"""Learning how a person's boxes differ from the blobs: looser, squarer, or shifted for some poses."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from vcjax.concepts.dictionary import unit
from vcjax.geometry import boxes as box_ops
from vcjax.probe.blobs import Blobs

PENALTY = 2.0
_LEAST_IOU = 0.15  # With less overlap, a blob is not an attempt at the box.
_LARGEST_CHANGE = np.array([0.4, 0.4, 1.0, 1.0], np.float32)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Refinement:
    """A linear map from a blob's look and shape to its shift, in box sizes, and the logarithm of its stretch.

    Attributes:
        look: The descriptor that looks are measured from.
        log_size: The (width, height) that shapes are measured from.
        weights: The map.
    """

    look: Float[Array, " channels"]
    log_size: Float[Array, " 2"]
    weights: Float[Array, "channels+3 4"]


@jax.jit
def fit(blobs: Blobs, answers: Float[Array, "photos boxes 4"], look: Float[Array, " channels"]) -> Refinement:
    """Ridge regression from the blob that best overlaps each answered box. Boxes of no area are padding."""
    overlaps = box_ops.iou(answers, blobs.boxes)
    matched = (overlaps.max(-1) > _LEAST_IOU).reshape(-1, 1)
    best = jnp.arange(len(answers))[:, None], overlaps.argmax(-1)
    found, wanted = blobs.boxes[best].reshape(-1, 4), answers.reshape(-1, 4)
    sizes = box_ops.sizes(found)
    shifts = (box_ops.centers(wanted) - box_ops.centers(found)) / sizes
    changes = jnp.concatenate([shifts, jnp.log(box_ops.sizes(wanted) / sizes)], axis=-1)
    changes = jnp.where(matched, changes.clip(-_LARGEST_CHANGE, _LARGEST_CHANGE), 0)

    log_size = jnp.where(matched, jnp.log(sizes), 0).sum(0) / jnp.maximum(matched.sum(), 1)
    inputs = jnp.where(matched, inputs_of(found, blobs.descriptors[best].reshape(len(found), -1), look, log_size), 0)
    gram = jnp.matmul(inputs.T, inputs, precision="highest") + PENALTY * jnp.eye(inputs.shape[1])
    weights = jax.scipy.linalg.solve(gram, jnp.matmul(inputs.T, changes, precision="highest"), assume_a="pos")
    return Refinement(look, log_size, weights)


@jax.jit
def refine(refinement: Refinement, blobs: Blobs) -> Float[Array, "*photos blobs 4"]:
    inputs = inputs_of(blobs.boxes, blobs.descriptors, refinement.look, refinement.log_size)
    changes, sizes = jnp.matmul(inputs, refinement.weights, precision="highest"), box_ops.sizes(blobs.boxes)
    return box_ops.around(box_ops.centers(blobs.boxes) + sizes * changes[..., :2], sizes * jnp.exp(changes[..., 2:]))


def inputs_of(boxes: Array, descriptors: Array, look: Array, log_size: Array) -> Array:
    """The factors set how readily each input is believed: the aspect more so than the size."""
    width, height = jnp.moveaxis(jnp.log(box_ops.sizes(boxes)) - log_size, -1, 0)
    shape = jnp.stack([(width + height) / 2, 2 * (width - height), jnp.full_like(width, 0.7)], axis=-1)
    return jnp.concatenate([unit(descriptors - look), shape], axis=-1)
