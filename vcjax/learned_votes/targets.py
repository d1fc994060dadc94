"""What the head should say about one view. It is made with NumPy, outside `jit`, as views hold any number of labels."""

import dataclasses
from collections.abc import Sequence

import jax
import numpy as np
from jaxtyping import Bool, Float, Int

from vcjax.arrays import AnyArray
from vcjax.geometry import boxes as box_ops
from vcjax.learned_votes.config import Config
from vcjax.learned_votes.head import positions

_NEAR = 0.05  # The height of a Gaussian down to which its label counts, even where negatives are unknown.
_ON_A_MASK = 0.3


@dataclasses.dataclass(frozen=True)
class Labels:
    """The truth about one view, in its cells.

    Attributes:
        boxes: The corners (x0, y0, x1, y1) of its parts, which may lie outside it.
        parts: Which part each box is.
        points: Which parts are points, at the centres of their boxes. By default none is.
        masks: For each box, the share of each of the view's positions that the part covers; or None.
        objects: The corners of each box's object, or zeros where that is unknown.
        known: How sure it is, from 0 to 1, that a cell has no more of a part than is labelled. By default it is sure.
    """

    boxes: Float[np.ndarray, "boxes 4"]
    parts: Int[np.ndarray, " boxes"]
    points: Bool[np.ndarray, " parts"] | bool = False
    masks: Sequence[np.ndarray | None] | None = None
    objects: Float[np.ndarray, "boxes 4"] | float = 0.0
    known: Float[np.ndarray, "#rows #columns #parts"] | float = 1.0


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Targets:
    """Each of the `Votes` that is wanted, and how much it counts. Stack those of several views for a batch.

    The corners (x0, y0, x1, y1) of `objects` are measured from the position, so that targets can be cut and moved.
    """

    heatmaps: Float[AnyArray, "*n rows columns parts"]
    heatmap_weights: Float[AnyArray, "*n rows columns parts"]
    box_codes: Float[AnyArray, "*n rows columns 4*parts"]
    box_weights: Float[AnyArray, "*n rows columns 4*parts"]
    objects: Float[AnyArray, "*n rows columns 4"]
    object_weights: Float[AnyArray, "*n rows columns"]
    masks: Float[AnyArray, "*n rows columns parts"]
    mask_weights: Float[AnyArray, "*n rows columns parts"]


def make_targets(
    config: Config, labels: Labels, shape: tuple[int, int], sizes: Float[AnyArray, "parts+1 2"]
) -> Targets:
    """A Gaussian on each label's centre, under which the positions learn its box and its object's; and the masks.

    Args:
        config: The targets' fields.
        labels: One view's.
        shape: Its (rows, columns) of cells.
        sizes: As in `Statistics`.
    """
    fine, usual = config.subdivisions, np.asarray(sizes)[:-1]
    places = positions((shape[0] * fine, shape[1] * fine), fine)
    known = np.broadcast_to(labels.known, (*shape, len(usual))).astype(np.float32).repeat(fine, 0).repeat(fine, 1)
    heatmaps, masks = np.zeros((2, *known.shape))
    codes, code_weights = np.zeros((2, *known.shape[:2], 2, *usual.shape))
    objects, object_weights = np.zeros((*known.shape[:2], 4)), np.zeros(known.shape[:2])
    points, owners = np.broadcast_to(labels.points, len(usual)), np.broadcast_to(labels.objects, labels.boxes.shape)
    # Each part counts alike, however many positions its Gaussian covers.
    heatmap_weights, mask_weights = known * _weight(_spread(config, usual * ~points[:, None]), fine), known.copy()

    for index, (box, part) in enumerate(zip(labels.boxes, labels.parts, strict=True)):
        center, size = box_ops.centers(box), box_ops.sizes(box).clip(0.1)
        extent = size * ~points[part]
        spread, mask = _spread(config, extent), labels.masks[index] if labels.masks else None
        if mask is None and config.filled_boxes and not points[part]:
            mask = ((size / 2 - abs(places - center)) * fine + 0.5).clip(0, 1).prod(-1)
        near = _touched(box_ops.around(center, np.maximum(7 * spread, extent + 2)), fine)
        at, offsets, weight = (*near, part), center - places[near], _weight(spread, fine)
        # It is 1 at the position nearest the centre, so that a small box between positions still has a full peak.
        least = (center - (np.floor(center * fine) + 0.5) / fine) ** 2
        gaussian = np.exp(-0.5 * ((offsets**2 - least) / spread**2).sum(-1))
        own, pull = gaussian > heatmaps[at], weight * gaussian
        heatmaps[at][own] = gaussian[own]
        heatmap_weights[at][own & (gaussian > _NEAR)] = weight
        if owners[index].any():
            stronger = pull > object_weights[near]
            objects[near][stronger] = (owners[index] - np.tile(places[near], 2))[stronger]
            object_weights[near][stronger] = pull[stronger]
        if mask is None:
            mask_weights[(*_touched(box, fine), part)] = 0
        else:
            inside = mask[near] > np.maximum(masks[at], _ON_A_MASK)
            own, pull = own | inside, pull + inside * config.mask_box_weight / max(size.prod() * fine**2, 1)
            masks[at], mask_weights[at][inside] = np.minimum(masks[at] + mask[near], 1), 1
        codes[(*near, 0, part)][own] = offsets[own]
        code_weights[(*near, 0, part)][own] = 2 * pull[own, None] / extent.clip(config.least_tolerance)
        codes[(*near, 1, part)][own] = 2 * np.log(size / usual[part])
        code_weights[(*near, 1, part)][own] = pull[own, None] / 2

    codes, code_weights = (own.reshape(*known.shape[:2], -1) for own in (codes, code_weights))
    targets = Targets(heatmaps, heatmap_weights, codes, code_weights, objects, object_weights, masks, mask_weights)
    return jax.tree.map(lambda maps: maps.astype(np.float32), targets)


def on_labels(labels: Labels, shape: tuple[int, int]) -> Bool[np.ndarray, "rows columns boxes"]:
    """Which of some (rows, columns) of cells lie well inside each label's box, or next to its centre."""
    points = np.take(labels.points, labels.parts, mode="clip")
    radii = np.maximum(0.4 * box_ops.sizes(labels.boxes) * ~points[:, None], 1)
    return np.sum(((positions(shape)[:, :, None] - box_ops.centers(labels.boxes)) / radii) ** 2, axis=-1) <= 1


def _spread(config: Config, sizes: np.ndarray) -> np.ndarray:
    """The deviations of the Gaussians on boxes of these sizes, which are 0 for a point."""
    spreads = np.where(sizes > 0, config.spread * sizes, config.point_spread)
    return spreads.clip(0.5 / config.subdivisions, config.most_spread)


def _weight(spreads: np.ndarray, fine: int) -> np.ndarray:
    return 1 / (2 * np.pi * fine**2 * spreads.prod(-1))


def _touched(box: np.ndarray, fine: int) -> tuple[slice, slice]:
    x0, y0, x1, y1 = (box * fine).clip(0)
    return slice(int(y0), int(np.ceil(y1))), slice(int(x0), int(np.ceil(x1)))
