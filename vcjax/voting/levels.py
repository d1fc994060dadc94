"""Joining the votes that one head casts on a photo and on smaller copies of it. Lengths are in the largest's cells."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool

from vcjax.geometry import boxes as box_ops
from vcjax.voting.head import Votes

_BEST_SIZE = 4.0  # A level sees best the parts that are this many of its own cells across,
_TOLERANCE = 0.8  # and less well by a Gaussian of so many octaves.


def fuse(levels: Sequence[Votes], valid: Sequence[Bool[Array, "n _rows _columns"]]) -> Votes:
    """The mean of the votes, in which each level counts as far as the part has a size that suits it.

    Args:
        levels: Each is half as large as the last, and in its own cells.
        valid: The positions of each that are not padding.
    """
    if len(levels) == 1:
        return levels[0]
    enlarged = [_enlarged(votes, valid[level], 2**level, valid[0].shape) for level, votes in enumerate(levels)]
    votes, present = jax.tree.map(lambda *maps: jnp.stack(maps), *enlarged)
    belief = present[..., None] * (jax.nn.sigmoid(votes.logits) + 1e-9) + 1e-20

    octaves = _mean(jnp.log2(box_ops.area(votes.boxes).clip(1e-4) / _BEST_SIZE**2) / 2, belief)
    apart = octaves.clip(0, len(levels) - 1) - jnp.arange(len(levels))[:, None, None, None, None]
    trust = present[..., None] * jnp.exp(-0.5 * (apart / _TOLERANCE) ** 2) + 1e-20
    return Votes(
        logits=_mean(votes.logits, trust),
        boxes=_mean(votes.boxes, (trust * belief)[..., None]),
        objects=_mean(votes.objects, (trust * belief).sum(-1, keepdims=True)),
        covers=None if votes.covers is None else _mean(votes.covers, trust),
    )


def agreed(votes: Votes, valid: Bool[Array, "n rows columns"]) -> Votes:
    """Averages each box with those of the next positions, as far as they believe in a part and mean the same one."""
    (rows, columns), margins = valid.shape[1:], [(0, 0), (1, 1), (1, 1), (0, 0)]
    belief = jnp.pad(valid[..., None] * jax.nn.sigmoid(votes.logits), margins)
    boxes = jnp.pad(votes.boxes, [*margins, (0, 0)])
    total, weights = 1e-12 * votes.boxes, jnp.float32(1e-12)
    for y, x in np.ndindex(3, 3):
        other = boxes[:, y : y + rows, x : x + columns]
        same = jnp.all(abs(box_ops.centers(other - votes.boxes)) < 0.3 * box_ops.sizes(votes.boxes), axis=-1)
        weight = (belief[:, y : y + rows, x : x + columns] * same)[..., None]
        total, weights = total + weight * other, weights + weight
    return votes._replace(boxes=total / weights)


def _mean(values: Array, weights: Array) -> Array:
    return jnp.sum(values * weights, axis=0) / jnp.maximum(weights.sum(0), 1e-30)


def _enlarged(votes: Votes, valid: Array, factor: int, shape: tuple[int, ...]) -> tuple[Votes, Array]:
    """Interpolates between valid positions alone. Also gives where the result holds."""

    def resized(maps: Array) -> Array:
        flat = jnp.where(valid[..., None], maps.reshape(*valid.shape, -1), 0)
        large = jax.image.resize(flat, (len(maps), *(factor * n for n in valid.shape[1:]), flat.shape[-1]), "linear")
        return padded(large).reshape(*shape, *maps.shape[3:])

    def padded(maps: Array) -> Array:
        return jnp.pad(maps, [(0, 0), (0, shape[1] - maps.shape[1]), (0, shape[2] - maps.shape[2]), (0, 0)])

    weights = resized(jnp.ones(valid.shape)).clip(1e-6)
    votes = votes._replace(boxes=factor * votes.boxes, objects=factor * votes.objects, shapes=None)
    votes = jax.tree.map(lambda maps: resized(maps) / jnp.expand_dims(weights, range(3, maps.ndim)), votes)
    return votes, padded(valid.repeat(factor, 1).repeat(factor, 2)[..., None])[..., 0]
