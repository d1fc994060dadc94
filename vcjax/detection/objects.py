"""Grouping parts into objects. Each part votes for the box of its object, and lies in the votes of its neighbours."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from vcjax.detection.parts import Part
from vcjax.geometry import boxes as box_ops
from vcjax.methods.instances import Instances

UNNAMED = "object"  # The kind of an object that no label named.
# Chosen on cars alone, under occluders and side by side. Those for keypoints were not tuned.
_DEPTH = 0.03  # How far inside each other's votes two linked parts lie, on average, as a share of the votes' size.
_SAME_VOTE = 0.5  # Or the IoU of their votes, as keypoints may all lie on their object's edges.
_PULL = 0.7  # The scores of an object's parts that a further one must be linked to.
_ROUNDS = 5  # Of links, along which an object grows.
_OUTERMOST, _NEAREST = 2.0, 8.0  # A vote counts more for an edge if its part lies towards that, and takes it for near.
_ON_AN_OBJECT = 0.6  # How far from its centre a stray part may lie, over its size.
_NEAR, _LACKED = 5.0, 0.5  # The same for a keypoint that it lacks, and the score under which it does.
_STRAY = 0.6  # With at most so much of an object's squared scores, parts that lie on it are its own.


def group(found: Instances, parts: tuple[Part, ...]) -> tuple[Int[Array, " slots"], Float[Array, "slots 4"]]:
    """The number of each instance's object, and the corners that its parts agree on. `found` has log-odds for scores.

    Objects are founded one by one, each by a strong part that sees much of one. They are numbered from 1, in the order
    of their first slots. A slot without a vote gets 0.
    """
    votes, scores = jnp.asarray(found.objects, float), jnp.maximum(jax.nn.sigmoid(found.scores), 1e-6)
    voting = found.valid & (box_ops.area(votes) > 0)
    related = jnp.array([[bool({*part.kinds} & {*other.kinds}) for other in parts] for part in parts])
    single, alike = jnp.array([part.single for part in parts])[found.parts], found.parts[:, None] == found.parts

    # A part knows a near edge of its object well and a far one badly, so only neighbours are linked.
    centers, sizes = box_ops.centers(jnp.asarray(found.boxes)), box_ops.sizes(votes).clip(1e-3)
    places = (centers - votes[:, None, :2]) / sizes[:, None]
    depths = jnp.minimum(places, 1 - places).min(-1)
    links = ((depths + depths.T) / 2 > _DEPTH) | (box_ops.iou(votes, votes) > _SAME_VOTE)
    links &= related[found.parts][:, found.parts] & voting & voting[:, None]
    outwards, centers = jnp.array([-1, -1, 1, 1]), jnp.tile(centers, 2)
    trust = 2 * jnp.log(scores)[:, None] - _NEAREST * (outwards * (votes - centers) / jnp.tile(sizes, 2)).clip(0, 1)

    def box_of(members: Array) -> Array:
        size = jnp.tile(jnp.average(sizes, 0, scores * members), 2)
        return jnp.sum(votes * jax.nn.softmax(trust + _OUTERMOST * outwards * centers / size, 0, members[:, None]), 0)

    def found_object(state: tuple[Array, Array]) -> tuple[Array, Array]:
        ids, boxes = state
        free = voting & (ids == 0)
        is_seed = jnp.arange(len(ids)) == jnp.argmax(free * scores**2 * sizes.prod(-1) ** 0.5)

        def grow(_: Array, members: Array) -> Array:
            support = scores * members
            reached = free & (jnp.sum(links * support, 1) >= jnp.minimum(_PULL, support.sum() / 2))
            claims = jnp.where(is_seed, 2, reached * scores * (1e-3 + box_ops.iou(votes, box_of(members)[None])[:, 0]))
            return (claims > 0) & (~single | (claims == jnp.max(alike * claims, 1)))

        members = jax.lax.fori_loop(0, _ROUNDS, grow, is_seed)
        # It takes several parts to found an object on top of another. A stray one joins that which it lies on.
        seed = is_seed.argmax()
        apart = jnp.max(abs(centers[seed, :2] - box_ops.centers(boxes)) / box_ops.sizes(boxes).clip(1e-3), axis=1)
        others, same = (ids > 0) & related[found.parts[seed], found.parts], ids[:, None] == ids
        stray = (apart < _ON_AN_OBJECT) & (jnp.sum(scores**2 * members) <= _STRAY * jnp.sum(same * scores**2, 1))
        # Keypoints that a near object lacks are its own too, as a tail's is a head's.
        lacked = jnp.sum(same * scores * jnp.max(alike * scores * members, 1), 1) < _LACKED
        completes = single[seed] & single & (jnp.minimum(scores, scores[seed]) > _LACKED) & lacked & (apart < _NEAR)
        hosts = others * (stray | completes) * scores / (1 + apart)
        host, box = hosts.argmax(), box_of(members)
        both = jnp.concatenate([jnp.minimum(box, boxes[host])[:2], jnp.maximum(box, boxes[host])[2:]])
        box = jnp.where(hosts.any(), jnp.where(completes[host], both, boxes[host]), box)
        ids = jnp.where(members, number := jnp.where(hosts.any(), ids[host], ids.max() + 1), ids)
        return ids, jnp.where((ids == number)[:, None], box, boxes)

    start = jnp.zeros(len(scores), jnp.int32), jnp.zeros_like(votes)
    ids, boxes = jax.lax.while_loop(lambda state: jnp.any(voting & (state[0] == 0)), found_object, start)
    firsts = jnp.argmax(ids[:, None] == ids, axis=1)
    return jnp.cumsum(voting & (firsts == jnp.arange(len(ids))))[firsts] * voting, boxes


def kind(members: Sequence[tuple[Part, float]]) -> str:
    """The kind of object that has most of some parts, by their scores."""
    support: dict[str, float] = {}
    for part, score in members:
        for name in part.kinds:
            support[name] = support.get(name, 0) + score
    return max(support, key=support.__getitem__) or UNNAMED
