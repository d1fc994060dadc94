"""From a map of scores to a few detections: upsampling, local maxima and non-maximum suppression."""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from vcjax.geometry import boxes as box_ops


def gaussian(length: int, deviation: float) -> Float[np.ndarray, "length length"]:
    """The matrix that smooths an axis, taking all beyond its ends for zero. It reaches three deviations."""
    steps = np.arange(-length + 1, length)
    kernel = np.exp(-0.5 * (steps / deviation) ** 2) * (abs(steps) <= math.ceil(3 * deviation))
    return (kernel / kernel.sum())[np.arange(length)[:, None] - np.arange(length) + length - 1].astype(np.float32)


def upsample(
    scores: Float[Array, "rows columns maps"], valid: Bool[Array, "rows columns"], factor: int, *, blur: float = 0
) -> Float[Array, "fine_rows fine_columns maps"]:
    """Cubic interpolation onto a lattice `factor` times as fine, with -inf in the padding.

    `valid` is a rectangle at the top left. Its edge is repeated outwards, so the padding changes nothing.
    `blur` first smooths the scores with a Gaussian of that deviation, in cells.
    """
    rows, columns, maps = scores.shape
    reach = 2 + math.ceil(3 * blur)  # Of the cubic kernel and the Gaussian, in cells.
    row = jnp.clip(jnp.arange(-reach, rows + reach), 0, valid[:, 0].sum() - 1)
    column = jnp.clip(jnp.arange(-reach, columns + reach), 0, valid[0].sum() - 1)
    scores = scores[row][:, column]
    if blur:
        scores = jnp.einsum(
            "ai,ijm,bj->abm", gaussian(len(row), blur), scores, gaussian(len(column), blur), precision="highest"
        )
    fine = jax.image.resize(scores, (len(row) * factor, len(column) * factor, maps), "cubic")
    inside = slice(reach * factor, -reach * factor)
    return jnp.where(valid.repeat(factor, 0).repeat(factor, 1)[..., None], fine[inside, inside], -jnp.inf)


def local_maxima(
    scores: Float[Array, "rows columns"], count: int
) -> tuple[Float[Array, " count"], Int[Array, "count 2"]]:
    """The score and (row, column) of the highest cells that no neighbour beats. Missing ones score -inf."""
    # A cell is not compared with itself: XLA may compute it twice, and round the two differently.
    padded, (rows, columns) = jnp.pad(scores, 1, constant_values=-jnp.inf), scores.shape
    shifted = (padded[y : y + rows, x : x + columns] for y, x in np.ndindex(3, 3) if (y, x) != (1, 1))
    neighbours = functools.reduce(jnp.maximum, shifted)
    peaks = jnp.where(scores >= neighbours, scores, -jnp.inf).ravel()
    best, index = jax.lax.top_k(jnp.pad(peaks, (0, max(count - peaks.size, 0)), constant_values=-jnp.inf), count)
    return best, jnp.stack(jnp.unravel_index(index, scores.shape), axis=-1)


def suppress(boxes: Float[Array, "n 4"], scores: Float[Array, " n"], overlap: float | Array) -> Bool[Array, " n"]:
    """Greedy non-maximum suppression: which boxes have no stronger survivor at an IoU above `overlap`.

    Boxes are (x0, y0, x1, y1). A score of -inf marks padding. Of equal scores, the earlier counts as stronger.
    `overlap` may be an (n, n) array, with a limit for each pair. All boxes are judged at once, again and again until
    nothing changes, which takes as many steps as the longest chain of overlapping boxes.
    """
    slots, present = jnp.arange(len(scores)), scores > -jnp.inf
    stronger = (scores > scores[:, None]) | ((scores == scores[:, None]) & (slots < slots[:, None]))
    beaten = stronger & (box_ops.iou(boxes, boxes) > overlap)

    def judge(state: tuple[Array, Array]) -> tuple[Array, Array]:
        return present & ~jnp.any(beaten & state[0], axis=1), state[0]

    return jax.lax.while_loop(lambda state: jnp.any(state[0] != state[1]), judge, (present, ~present))[0]
