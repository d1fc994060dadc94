"""Grouping parts into objects. Each part votes for the box of its object, and parts that agree are one object."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from vcjax.data import Photo
from vcjax.data.example import Box
from vcjax.detection.detections import Detection
from vcjax.detection.instances import Instances, Part
from vcjax.features import programs
from vcjax.geometry import boxes as box_ops
from vcjax.geometry.boxes import Boxes

UNNAMED = "object"  # The kind of an object that no label named.
SAME_OBJECT = 0.5  # The IoU of a vote with its object's box.
FITS = 4  # How often a box is fitted to the votes that agree with it, and so grows along a long object.
ON_AN_OBJECT = 0.25  # The IoU from which a stray part joins an object.

_TRUST_IN_VOTED_SIZE = 0.02  # It counts as much as parts whose places on the object vary by this much.
_ONE_PART = 1.0  # More support than this is no stray detection. Nor is half of all that an object has.
_FEWEST_SLOTS = 256


class _Claims(NamedTuple):
    """The object that has each slot so far, or 0; that object's box; and its IoU with the slot's vote."""

    ids: Int[Array, " slots"]
    boxes: Float[Array, "slots 4"]
    fits: Float[Array, " slots"]


@programs.kept("parts")
def group(found: Instances, parts: tuple[Part, ...]) -> Instances:
    """One photo's instances with `object_ids`, and with the box that each object's parts agree on as `objects`.

    Objects are founded one by one, each by the strongest part that has none, and numbered so from 1. A slot without a
    vote gets 0.
    """
    votes, scores = jnp.asarray(found.objects), jnp.maximum(found.scores, 1e-9)
    centers = box_ops.centers(jnp.asarray(found.boxes))
    voting = found.valid & (box_ops.area(votes) > 0)
    related = jnp.array([[bool({*part.kinds} & {*other.kinds}) for other in parts] for part in parts])
    single = jnp.array([part.single for part in parts])[found.parts]

    def members(box: Array, among: Array, seed: Array) -> tuple[Bool[Array, " slots"], Float[Array, " slots"]]:
        fits = box_ops.iou(votes, box[None])[:, 0]
        claims = jnp.where(among & (fits > SAME_OBJECT), scores * fits, 0).at[seed].set(jnp.inf)
        best = jax.ops.segment_max(claims, found.parts, len(parts))[found.parts]
        return (claims > 0) & (~single | (claims == best)), fits

    def found_object(claims: _Claims) -> _Claims:
        free = voting & (claims.ids == 0)
        seed = jnp.argmax(free * scores)
        box, kin = votes[seed], voting & related[found.parts[seed], found.parts]
        for _ in range(FITS):
            weights = scores * members(box, kin & free, seed)[0]
            box = fitted_box(votes, centers, weights)
        # Several parts that agree may win over a part from an earlier object. A stray one joins what it lies on.
        several = weights.sum() > jnp.minimum(_ONE_PART, related[found.parts[seed]].sum() / 2)
        nearer = box_ops.iou(votes, box[None])[:, 0] > claims.fits
        own, fits = members(box, kin & (free | (several & nearer)), seed)
        under = box_ops.iou(claims.boxes, box[None])[:, 0] * kin
        joins, host = ~several & (under.max() > ON_AN_OBJECT), under.argmax()
        number, box = (
            jnp.where(joins, claims.ids[host], claims.ids.max() + 1),
            jnp.where(joins, claims.boxes[host], box),
        )
        return _Claims(
            jnp.where(own, number, claims.ids),
            jnp.where(own[:, None], box, claims.boxes),
            jnp.where(own, fits, claims.fits),
        )

    start = _Claims(jnp.zeros(len(scores), jnp.int32), jnp.zeros_like(votes), jnp.zeros(len(scores), votes.dtype))
    claims = jax.lax.while_loop(lambda claims: jnp.any(voting & (claims.ids == 0)), found_object, start)
    return dataclasses.replace(found, objects=claims.boxes, object_ids=claims.ids)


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


def gathered(found: Sequence[Detection], parts: Mapping[str, Part], photo: Photo) -> list[Detection]:
    """One photo's detections, strongest first, with their objects numbered in that order.

    They come with a vote as their `object_box`, or with none, or with the `object_id` and box of the view that framed
    their object.
    """
    found = [*found]
    voters = [index for index, own in enumerate(found) if own.object_box and own.object_id is None]
    if voters:
        taken = max(own.object_id or 0 for own in found)
        for index, number, box in zip(voters, *_group([found[index] for index in voters], parts), strict=True):
            found[index] = dataclasses.replace(found[index], object_id=taken + number, object_box=box)
    members: dict[int | None, list[Detection]] = {}
    for own in found:
        members.setdefault(own.object_id, []).append(own)
    members.pop(None, None)
    described = {
        key: {"object_id": number, "object": _kind(own, parts), "object_box": _within(own[0], photo)}
        for number, (key, own) in enumerate(members.items(), 1)
    }
    return [dataclasses.replace(own, **described.get(own.object_id, {})) for own in found]  # type: ignore[arg-type]


def _group(voters: Sequence[Detection], parts: Mapping[str, Part]) -> tuple[list[int], list[Box]]:
    """`group`, in a few sizes so that it is seldom compiled."""
    count, numbers = len(voters), {name: number for number, name in enumerate(parts)}
    slots = np.arange(max(_FEWEST_SLOTS, 1 << (count - 1).bit_length()))
    fields = zip(*((d.box, d.object_box, d.score, numbers[d.part]) for d in voters), strict=True)
    boxes, votes, scores, own = (np.array(field)[slots % count] for field in fields)
    grouped = jax.device_get(group(Instances(boxes, scores, own, slots < count, objects=votes), (*parts.values(),)))
    return grouped.object_ids[:count].tolist(), [*map(tuple, grouped.objects[:count].tolist())]


def _kind(members: Sequence[Detection], parts: Mapping[str, Part]) -> str:
    """The name that it came with, or else the kind that has most of its parts."""
    support: dict[str, float] = {}
    for member in members:
        for kind in parts[member.part].kinds:
            support[kind] = support.get(kind, 0) + member.score
    names = members[0].object, max(support, key=support.__getitem__)
    return next((name for name in names if name and name != UNNAMED), UNNAMED)


def _within(member: Detection, photo: Photo) -> Box:
    return tuple(box_ops.clip(np.array(member.object_box, float), photo.width, photo.height).round(2).tolist())
