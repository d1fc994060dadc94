"""From any method's maps to instances: peaks, suppression, and each survivor's other outputs."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from vcjax.backbones import FeatureMap
from vcjax.concepts import Dictionary
from vcjax.detection.instances import Instances, Part
from vcjax.features import programs
from vcjax.geometry import Lattice, peaks
from vcjax.geometry import boxes as box_ops
from vcjax.methods.base import Method, Params, PartMaps

MOST_PEAKS = 2048  # Of one part in one view. Suppression grows with its square.
_CELLS_PER_WEAK_PEAK = 16
_FEWEST_WEAK_PEAKS, _MOST_WEAK_PEAKS = 32, 128


@programs.kept("method", "parts")
def decode(
    method: Method,
    parts: tuple[Part, ...],
    params: Params,
    dictionary: Dictionary,
    floors: Float[Array, " parts"],
    features: FeatureMap,
) -> Instances:
    """Each view's instances in its working frame, with raw scores.

    They are each part's few best peaks however weak, which AP needs, and all further ones above the part's floor.
    """
    maps, occluder = method.predict(params, dictionary, features), method.occlusion(params, dictionary, features)
    cells = features.valid[0].size
    most_weak = int(np.clip(cells // _CELLS_PER_WEAK_PEAK, _FEWEST_WEAK_PEAKS, _MOST_WEAK_PEAKS))
    count = int(np.clip(cells // 2, most_weak, MOST_PEAKS))
    is_point = jnp.array([part.form == "point" for part in parts])

    def of_view(view: Array) -> Instances:
        weak = (features.valid[view].sum() // _CELLS_PER_WEAK_PEAK).clip(_FEWEST_WEAK_PEAKS, _MOST_WEAK_PEAKS)
        scores, positions = jax.lax.map(
            lambda part: _survivors(maps, view, part, floors[part], weak, count, method.overlap), jnp.arange(len(parts))
        )
        _, best = jax.lax.top_k((scores - floors[:, None]).ravel(), min(scores.size, len(parts) * most_weak + count))
        part, scores, positions = best // count, scores.ravel()[best], positions.reshape(-1, 2)[best]
        at = view, positions[:, 0], positions[:, 1]
        boxes = maps.boxes[(*at, part)]
        hidden = unexplained = masks = mask_boxes = None
        if occluder is not None:
            spots = jnp.where(
                is_point[part, None], box_ops.around(box_ops.centers(boxes), features.lattice.stride), boxes
            )
            hidden = _mean_within(occluder[view], features.valid[view], features.lattice, spots)
            unexplained = jnp.full_like(hidden, occluder[view].mean(where=features.valid[view]))
        if maps.masks is not None:
            masks, mask_boxes = jax.lax.map(lambda pair: maps.outline(view, *pair), (part, boxes), batch_size=64)
        valid = jnp.isfinite(scores) & jnp.isfinite(boxes).all(-1)
        objects = None if maps.objects is None else maps.objects[at]
        of_all = {"doubt": maps.doubt, "unfamiliar": maps.unfamiliar}
        of_all = jax.tree.map(lambda each_view: jnp.full(scores.shape, each_view[view]), of_all)
        return Instances(
            boxes, scores, part, valid, hidden, objects, masks, mask_boxes, positions, unexplained, **of_all
        )

    return jax.vmap(of_view)(jnp.arange(len(maps.scores)))


def _survivors(
    maps: PartMaps, view: Array, part: Array, floor: Array, weak: Array, count: int, overlap: float
) -> tuple[Array, Array]:
    scores, positions = peaks.local_maxima(maps.scores[view, :, :, part], count)
    # A crowd also keeps some weak peaks. Calibrated on hits alone, every score would come out near 1.
    scores = jnp.where(jnp.arange(count) < jnp.maximum(weak, jnp.sum(scores > floor) * 5 // 4), scores, -jnp.inf)
    kept = peaks.suppress(maps.boxes[view, positions[:, 0], positions[:, 1], part], scores, overlap)
    return jnp.where(kept, scores, -jnp.inf), positions


def _mean_within(values: Array, valid: Array, lattice: Lattice, boxes: Float[Array, "boxes 4"]) -> Array:
    """The mean of a map over each box, with each cell counted by the area that they share."""

    def shared(axis: int, cells: int) -> Array:
        starts = lattice.stride * jnp.arange(cells)
        return (boxes[:, axis + 2, None].clip(None, starts + lattice.stride) - boxes[:, axis, None].clip(starts)).clip(
            0
        )

    down, across = shared(1, valid.shape[0]), shared(0, valid.shape[1])
    total, area = jnp.einsum("br,mrc,bc->mb", down, jnp.stack([values * valid, valid]), across, precision="highest")
    return total / jnp.maximum(area, 1e-6)
