"""Making one set of votes of many: those of a view's octaves, and those of neighbouring positions."""

import dataclasses
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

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


def agreed(
    config: Config,
    logits: Float[Array, "rows columns parts"],
    boxes: Float[Array, "rows columns parts 4"],
    peaks: Int[Array, "peaks 2"],
    parts: Int[Array, " peaks"],
) -> Float[Array, "peaks 4"]:
    """The box at each (row, column), averaged with those near it that believe in the part and mean the same one."""
    reach = config.agreement_reach
    near = peaks + np.indices((2 * reach + 1,) * 2).reshape(2, -1, 1).transpose(1, 2, 0) - reach
    inside = jnp.all((near >= 0) & (near < jnp.array(logits.shape[:2])), axis=-1)
    own, at = boxes[*peaks.T, parts], (near[..., 0] * inside, near[..., 1] * inside, parts)
    same = jnp.all(abs(box_ops.centers(boxes[at] - own)) < config.agreement * box_ops.sizes(own), axis=-1)
    return own + _mean(boxes[at] - own, (jax.nn.sigmoid(logits[at]) * same * inside)[..., None])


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
