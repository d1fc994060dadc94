"""Grouping parts into objects. Each part votes for the box of its object, and parts that agree are one object."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from vcjax.detection.parts import Part
from vcjax.geometry import boxes as box_ops
from vcjax.geometry.boxes import Boxes
from vcjax.methods.instances import Instances

UNNAMED = "object"  # The kind of an object that no label named.
SAME_OBJECT = 0.5  # The IoU of a vote with its object's box.
FITS = 4  # How often a box is fitted to the votes that agree with it, and so grows along a long object.
_ON_AN_OBJECT = 0.45  # The share of the smaller of two boxes that lies in the other, if they are of one object.
_REPEATED = 0.4  # The share of an object's support that is parts which that other already has, and can have only once.

_TRUST_IN_VOTED_SIZE = 0.02  # It counts as much as parts whose places on the object vary by this much.
_ONE_PART = 1.0  # More support than this is no stray detection. Nor is half of all that an object has.


class _Claims(NamedTuple):
    """The object that has each slot so far, or 0; that object's box; and its IoU with the slot's vote."""

    ids: Int[Array, " slots"]
    boxes: Float[Array, "slots 4"]
    fits: Float[Array, " slots"]


def group(found: Instances, parts: tuple[Part, ...]) -> tuple[Int[Array, " slots"], Float[Array, "slots 4"]]:
    """The number of each instance's object, and the corners that its parts agree on. `found` has log-odds for scores.

    Objects are founded one by one, each by the strongest part that has none, and numbered so from 1. A slot without a
    vote gets 0.
    """
    votes, scores = jnp.asarray(found.objects), jnp.maximum(jax.nn.sigmoid(found.scores), 1e-9)
    centers = box_ops.centers(jnp.asarray(found.boxes))
    voting = found.valid & (box_ops.area(votes) > 0)
    related = jnp.array([[bool({*part.kinds} & {*other.kinds}) for other in parts] for part in parts])
    single = jnp.array([part.single for part in parts])[found.parts]

    def best_of(values: Array) -> Array:
        """For each slot, the greatest value among those of its part."""
        return jnp.max(values * (found.parts == jnp.arange(len(parts))[:, None]), axis=1)[found.parts]

    def members(box: Array, among: Array, seed: Array) -> tuple[Bool[Array, " slots"], Float[Array, " slots"]]:
        fits = box_ops.iou(votes, box[None])[:, 0]
        claims = jnp.where(among & (fits > SAME_OBJECT), scores * fits, 0).at[seed].set(2.0)
        return (claims > 0) & (~single | (claims == best_of(claims))), fits

    def found_object(claims: _Claims) -> _Claims:
        free = voting & (claims.ids == 0)
        seed = jnp.argmax(free * scores)
        box, kin = votes[seed], voting & related[found.parts[seed], found.parts]
        for _ in range(FITS):
            weights = scores * members(box, kin & free, seed)[0]
            box = fitted_box(votes, centers, weights)
        # Several parts that agree may win over a part from an earlier object.
        several = weights.sum() > jnp.minimum(_ONE_PART, related[found.parts[seed]].sum() / 2)
        nearer = box_ops.iou(votes, box[None])[:, 0] > claims.fits
        own, fits = members(box, kin & (free | (several & nearer)), seed)
        # The two ends of a long object each vote for a shorter one. Those join, unless they repeat each other's parts.
        smaller = jnp.minimum(box_ops.area(claims.boxes), box_ops.area(box)).clip(1e-6)
        under = box_ops.intersection(claims.boxes, box[None])[:, 0] / smaller * (kin & ~own)
        host = (claims.ids == claims.ids[under.argmax()]) & ~own
        repeated = jnp.minimum(weights, best_of(scores * host)) * single
        joins = (under.max() > _ON_AN_OBJECT) & ~(several & (repeated.sum() > _REPEATED * weights.sum()))
        number, joined = jnp.where(joins, claims.ids[under.argmax()], claims.ids.max() + 1), own | (joins & host)
        box = jnp.where(joins, fitted_box(votes, centers, scores * joined), box)
        boxes = jnp.where(joined[:, None], box, claims.boxes)
        return _Claims(jnp.where(own, number, claims.ids), boxes, jnp.where(own, fits, claims.fits))

    start = _Claims(jnp.zeros(len(scores), jnp.int32), jnp.zeros_like(votes), jnp.zeros(len(scores), votes.dtype))
    claims = jax.lax.while_loop(lambda claims: jnp.any(voting & (claims.ids == 0)), found_object, start)
    return claims.ids, claims.boxes


def fitted_box(votes: Boxes, centers: Boxes, weights: Boxes) -> Boxes:
    """The box that best puts each part at the place on the object that it claims, by ridge regression.

    A part misjudges the size of an object that is long, or at the wrong scale, but not whether it is, say, a third of
    the way along.
    """

    def mean(values: Boxes) -> Boxes:
        return (values * weights[:, None]).sum(0) / weights.sum()

    sizes = box_ops.sizes(votes).clip(1e-3)
    places = (centers - votes[:, :2]) / sizes
    apart, trust = places - mean(places), _TRUST_IN_VOTED_SIZE
    size = (mean(apart * (centers - mean(centers))).clip(0) + trust * mean(sizes)) / (mean(apart**2) + trust)
    return box_ops.around(mean(centers) + (0.5 - mean(places)) * size, size)


def kind(members: Sequence[tuple[Part, float]]) -> str:
    """The kind of object that has most of some parts, by their scores."""
    support: dict[str, float] = {}
    for part, score in members:
        for name in part.kinds:
            support[name] = support.get(name, 0) + score
    return max(support, key=support.__getitem__) or UNNAMED
