"""From a method's maps to instances: their peaks, and each peak's other outputs."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from vcjax.backbones import FeatureMap
from vcjax.geometry import Lattice, local_maxima, outlines
from vcjax.geometry import boxes as box_ops
from vcjax.methods.instances import Instances

MOST_PEAKS = 2048  # In one view. Suppression grows with its square.
_CELLS_PER_WEAK_PEAK, _WEAK_PEAKS = 16, (32, 128)
_FAINT_PEAKS = 3
_MASKS_AT_ONCE = 16


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class PartMaps:
    """A method's opinion of every position, on a grid of its own choice.

    Attributes:
        scores: How strongly each part is centred at each position; -inf in the padding.
        boxes: The corners (x0, y0, x1, y1) of that part's box. A part that is a point lies at its centre.
        lattice: Where the positions are.
        objects: The corners of the object that each position belongs to, if the method can tell.
        masks: The logit that each position shows each part, if the method learned from masks; -inf in the padding.
        doubt: How sure the method is that each view shows nothing like the parts, from 0 to 1, if it can tell.
        unfamiliar: Whether each view is unlike the training photos as a whole, if it can tell.
        occlusion: What `Method.occlusion` gives, if that is at hand already.
    """

    scores: Float[Array, "n rows columns parts"]
    boxes: Float[Array, "n rows columns parts 4"]
    lattice: Lattice = dataclasses.field(metadata={"static": True})
    objects: Float[Array, "n rows columns 4"] | None = None
    masks: Float[Array, "n rows columns parts"] | None = None
    doubt: Float[Array, " n"] | None = None
    unfamiliar: Bool[Array, " n"] | None = None
    occlusion: Float[Array, "n _rows _columns"] | None = None


@dataclasses.dataclass(frozen=True)
class Peaks:
    """Which peaks to keep, by raw score: each part's few best however weak, which AP needs, and all `likely` ones.

    Attributes:
        likely: Each part's score from which every peak is kept.
        faint: Its score under which only the very best are. Only a method with sharp maps can afford to heed it.
        forms: How each part was labelled: as a `box`, a `mask` or a `point`.
    """

    likely: Float[Array, " parts"]
    faint: Float[Array, " parts"] | None
    forms: np.ndarray


def decode(maps: PartMaps, features: FeatureMap, peaks: Peaks) -> Instances:
    """Each view's instances in its working frame, with raw scores. The filled slots come first."""
    (n, rows, columns, parts), cells = maps.scores.shape, features.valid[0].size
    most_weak = int(np.clip(cells // _CELLS_PER_WEAK_PEAK, *_WEAK_PEAKS))
    count = int(np.clip(cells // 2, most_weak, MOST_PEAKS))
    planes = jnp.moveaxis(maps.scores, 3, 1).reshape(-1, rows, columns)
    scores, positions = jax.vmap(functools.partial(local_maxima, count=count))(planes)
    scores, ranks = scores.reshape(n, parts, count), jnp.arange(count)

    # A crowd also keeps some weak peaks. Calibrated on hits alone, every score would come out near 1.
    crowd = jnp.sum(scores > peaks.likely[:, None], axis=-1, keepdims=True) * 5 // 4
    kept = ranks < (features.valid.sum((1, 2)) // _CELLS_PER_WEAK_PEAK).clip(*_WEAK_PEAKS)[:, None, None]
    if peaks.faint is not None:
        kept, most_weak = kept & ((ranks < _FAINT_PEAKS) | (scores > peaks.faint[:, None])), _FAINT_PEAKS
    kept |= ranks < crowd
    scores = jnp.where(kept, scores, -jnp.inf)
    merit = scores - peaks.likely[:, None] + 100 * (ranks < _FAINT_PEAKS)
    _, best = jax.lax.top_k(merit.reshape(n, -1), min(parts * count, parts * most_weak + count))
    views = jnp.arange(n)[:, None]
    scores, positions = scores.reshape(n, -1)[views, best], positions.reshape(n, -1, 2)[views, best]
    return jax.vmap(functools.partial(_describe, peaks.forms == "point"))(
        maps, features, scores, best // count, positions
    )


def _describe(
    points: np.ndarray, maps: PartMaps, features: FeatureMap, scores: Array, parts: Array, positions: Array
) -> Instances:
    at = positions[:, 0], positions[:, 1]
    boxes = maps.boxes[(*at, parts)]
    valid = jnp.isfinite(scores) & jnp.isfinite(boxes).all(-1)
    of_all = {"doubt": maps.doubt, "unfamiliar": maps.unfamiliar}
    more = {"objects": None if maps.objects is None else maps.objects[at]}
    if maps.occlusion is not None:
        cells = box_ops.around(box_ops.centers(boxes), features.lattice.stride)
        spots = jnp.where(jnp.asarray(points)[parts, None], cells, boxes)
        more["occlusion"] = _mean_within(maps.occlusion, features.valid, features.lattice, spots)
        of_all["unexplained"] = maps.occlusion.mean(where=features.valid)
    if maps.masks is not None:
        more["masks"], more["mask_boxes"] = _outline(maps, parts, boxes, jnp.isfinite(scores).sum())
    more |= jax.tree.map(lambda value: jnp.full(scores.shape, value), of_all)
    return Instances(boxes, scores, parts, valid, positions=positions, **more)


def _outline(maps: PartMaps, parts: Array, boxes: Array, filled: Array) -> tuple[Array, Array]:
    """The masks of the filled slots alone, a few at a time, since most slots are empty."""
    logits, votes = jnp.moveaxis(maps.masks, 2, 0), jnp.moveaxis(maps.boxes, 2, 0)  # type: ignore[arg-type]
    cut = jax.vmap(lambda part, box: outlines.cut(logits[part], votes[part], maps.lattice, box))
    length = min(_MASKS_AT_ONCE, len(parts))

    def fill(index: Array, done: tuple[Array, Array]) -> tuple[Array, Array]:
        some = cut(*(jax.lax.dynamic_slice_in_dim(own, index * length, length) for own in (parts, boxes)))
        return jax.tree.map(
            lambda all, new: jax.lax.dynamic_update_slice_in_dim(all, new, index * length, 0), done, some
        )

    empty = jnp.zeros((len(parts), outlines.SIDE, outlines.SIDE)), jnp.zeros_like(boxes)
    return jax.lax.fori_loop(0, -(-filled // length), fill, empty)


def _mean_within(values: Array, valid: Array, lattice: Lattice, boxes: Float[Array, "boxes 4"]) -> Array:
    """The mean of a map over each box, with each cell counted by the area that they share."""

    def shared(axis: int, cells: int) -> Array:
        starts = lattice.stride * jnp.arange(cells)
        ends = boxes[:, axis + 2, None].clip(None, starts + lattice.stride)
        return (ends - boxes[:, axis, None].clip(starts)).clip(0)

    down, across = shared(1, valid.shape[0]), shared(0, valid.shape[1])
    total, area = jnp.einsum("br,mrc,bc->mb", down, jnp.stack([values * valid, valid]), across, precision="highest")
    return total / jnp.maximum(area, 1e-6)
