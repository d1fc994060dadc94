"""Making one set of votes of many: those of a view's octaves, and those of neighbouring positions."""

import dataclasses
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool

from vcjax.geometry import boxes as box_ops
from vcjax.learned_votes.config import Config
from vcjax.learned_votes.head import Votes


def fuse(config: Config, octaves: Sequence[Votes], valid: Sequence[Bool[Array, "n _rows _columns"]]) -> Votes:
    """The mean of the votes, in which each octave counts as far as the part has a size that suits it.

    Args:
        config: Says which size that is.
        octaves: The votes on a view, and on copies that are each half as large as the last, in their own cells.
        valid: The positions of each that are not padding.
    """
    if len(octaves) == 1:
        return octaves[0]
    enlarged = [_enlarged(votes, valid[octave], 2**octave, valid[0].shape) for octave, votes in enumerate(octaves)]
    votes, present = jax.tree.map(lambda *maps: jnp.stack(maps), *enlarged)
    belief = present[..., None] * (jax.nn.sigmoid(votes.logits) + 1e-9) + 1e-20

    wanted = _mean(jnp.log2(box_ops.area(votes.boxes).clip(1e-4) / config.best_size**2) / 2, belief)
    apart = wanted.clip(0, len(octaves) - 1) - jnp.arange(len(octaves))[:, None, None, None, None]
    # The weights' own gradient overflows where they are tiny, which would spoil an explanation.
    trust = jax.lax.stop_gradient(present[..., None] * jnp.exp(-0.5 * (apart / config.size_tolerance) ** 2) + 1e-20)
    belief = jax.lax.stop_gradient(trust * belief)
    return Votes(
        logits=_mean(votes.logits, trust),
        boxes=_mean(votes.boxes, belief[..., None]),
        objects=_mean(votes.objects, belief.sum(-1, keepdims=True)),
        mask_logits=None if votes.mask_logits is None else _mean(votes.mask_logits, trust),
    )


def agreed(config: Config, votes: Votes, valid: Bool[Array, "n rows columns"]) -> Votes:
    """Averages each box with those of the next positions, as far as they believe in a part and mean the same one."""
    (rows, columns), margins = valid.shape[1:], [(0, 0), (1, 1), (1, 1), (0, 0)]
    belief = jnp.pad(valid[..., None] * jax.nn.sigmoid(votes.logits), margins)
    boxes, reach = jnp.pad(votes.boxes, [*margins, (0, 0)]), config.agreement * box_ops.sizes(votes.boxes)
    total, weights = 1e-12 * votes.boxes, jnp.float32(1e-12)
    for y, x in np.ndindex(3, 3):
        other = boxes[:, y : y + rows, x : x + columns]
        same = jnp.all(abs(box_ops.centers(other - votes.boxes)) < reach, axis=-1)
        weight = (belief[:, y : y + rows, x : x + columns] * same)[..., None]
        total, weights = total + weight * other, weights + weight
    return dataclasses.replace(votes, boxes=total / weights)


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
    votes = dataclasses.replace(votes, boxes=factor * votes.boxes, objects=factor * votes.objects, box_codes=None)
    votes = jax.tree.map(lambda maps: resized(maps) / jnp.expand_dims(weights, range(3, maps.ndim)), votes)
    return votes, padded(valid.repeat(factor, 1).repeat(factor, 2)[..., None])[..., 0]
