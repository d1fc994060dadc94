"""What the head should say about one view. It is drawn with NumPy, as views hold any number of boxes.

All lengths are in cells.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from vcjax.arrays import AnyArray
from vcjax.geometry import boxes as box_ops

_SPREAD = 0.16  # Of the Gaussian on a part's centre, over its size. Twice that far off, a box has an IoU of one half.
_LEAST_SPREAD = 0.5  # In positions.
_MOST_SPREAD = 2.0
_POINT_SPREAD = 0.4
_SMALLEST_BOX = 0.1
_NEAR = 0.05  # The height of a Gaussian down to which its label counts, even in an ignored region.
_LEAST_TOLERANCE = 0.7  # A centre's error counts against its box's size, or against this for a point or a speck.
_OUTLINE_WEIGHT = 0.3


class Labels(NamedTuple):
    """The truth about one view.

    Attributes:
        boxes: The corners of its parts, which may lie outside it.
        parts: Which part each box is.
        points: Which boxes stand for a point.
        masks: A grid on each box that has a mask, from 0 to 255.
        objects: The corners of each box's object, or zeros.
        labelled: Which parts somebody looked for.
        ignored: The corners of regions that give no negatives.
    """

    boxes: Float[np.ndarray, "boxes 4"]
    parts: Int[np.ndarray, " boxes"]
    points: Bool[np.ndarray, " boxes"]
    masks: Sequence[np.ndarray | None]
    objects: Float[np.ndarray, "boxes 4"]
    labelled: Bool[np.ndarray, " parts"]
    ignored: Float[np.ndarray, "regions 4"]


class Targets(NamedTuple):
    """Each of the head's outputs, and how much it counts, at the positions within each cell.

    Corners are measured from the position, so that a cell's targets hold in any window.
    """

    heat: Float[AnyArray, "*cells fine fine parts"]
    heat_weights: Float[AnyArray, "*cells fine fine parts"]
    shapes: Float[AnyArray, "*cells fine fine 4*parts"]
    shape_weights: Float[AnyArray, "*cells fine fine 4*parts"]
    objects: Float[AnyArray, "*cells fine fine 4"]
    object_weights: Float[AnyArray, "*cells fine fine"]
    covers: Float[AnyArray, "*cells fine fine parts"] | None
    cover_weights: Float[AnyArray, "*cells fine fine parts"] | None


@dataclasses.dataclass(frozen=True)
class Artist:
    """Draws targets.

    Attributes:
        sizes: Each part's typical (width, height).
        points: Which parts are points.
        fine: Positions along a cell's side.
        outlines: Whether to draw masks.
    """

    sizes: Float[np.ndarray, "parts 2"]
    points: Bool[np.ndarray, " parts"]
    fine: int = 1
    outlines: bool = False

    def blank(self) -> Targets:
        """One cell, in which there is no part."""
        none, boxes = np.zeros(0, bool), np.zeros((0, 4))
        return self.draw(Labels(boxes, none.astype(int), none, [], boxes, np.ones_like(self.points), boxes), (1, 1))

    def draw(self, labels: Labels, cells: tuple[int, int]) -> Targets:
        """A Gaussian on each centre, under which the positions learn that box; and the parts' masks."""
        fine = self.fine
        shape = len(self.sizes), cells[0] * fine, cells[1] * fine  # Parts come first, so that each map is contiguous.
        ys, xs = ((np.arange(length, dtype=np.float32) + 0.5) / fine for length in shape[1:])
        places = np.tile(np.stack(np.meshgrid(xs, ys), axis=-1), 2)
        known = np.broadcast_to(labels.labelled[:, None, None], shape).copy()
        for region in labels.ignored:
            known[:, *_touched(region, fine)] = False
        heat, box_weights, covers = np.zeros((3, *shape), np.float32)
        # Each part counts alike, however many positions its Gaussian covers.
        heat_weights = known / _mass(_spreads(self.sizes, self.points, fine), fine)[:, None, None]
        cover_weights, boxes = (
            known.astype(np.float32),
            np.full((*shape, 4), places + np.array([0, 0, 1, 1], np.float32)),
        )
        objects, object_weights = places.copy(), np.zeros(shape[1:], np.float32)

        centers, sizes = box_ops.centers(labels.boxes), box_ops.sizes(labels.boxes).clip(_SMALLEST_BOX)
        deviations = _spreads(sizes, labels.points, fine)
        reaches = box_ops.around(centers, np.maximum(7 * deviations, sizes))
        for index in np.flatnonzero(box_ops.area(box_ops.clip(reaches, cells[1], cells[0]))).tolist():
            part, mask, (rows, columns) = labels.parts[index], labels.masks[index], _touched(reaches[index], fine)
            at, box = (part, rows, columns), box_ops.around(centers[index], sizes[index])
            (x, y), (wide, high) = centers[index], deviations[index]
            own = np.outer(_gaussian(ys[rows], y, high, fine), _gaussian(xs[columns], x, wide, fine))
            nearest, weight = own > heat[at], 1 / _mass(deviations[index], fine)
            heat[at][nearest] = own[nearest]
            heat_weights[at][nearest & (own > _NEAR)] = weight
            boxes[at][nearest], box_weights[at][nearest] = box, weight * own[nearest]
            if labels.objects[index].any():
                stronger = weight * own > object_weights[rows, columns]
                objects[rows, columns][stronger] = labels.objects[index]
                object_weights[rows, columns][stronger] = weight * own[stronger]

            if mask is None:
                cover_weights[part, *_touched(box, fine)] = 0
                continue
            down = _shares(ys[rows], box[1], box[3], len(mask), fine)
            cover = down @ mask @ _shares(xs[columns], box[0], box[2], len(mask), fine).T / 255
            # All of a mask learns its box a little, which is how two masks of one part are told apart.
            inside = cover > np.maximum(covers[at], 0.3)
            boxes[at][inside] = box
            box_weights[at][inside] = (weight * own + _OUTLINE_WEIGHT / max(sizes[index].prod() * fine**2, 1))[inside]
            covers[at] = np.minimum(covers[at] + cover, 1)
            cover_weights[at][inside] = 1

        def by_cell(maps: np.ndarray) -> np.ndarray:
            return maps.reshape(cells[0], fine, cells[1], fine, *maps.shape[2:]).swapaxes(1, 2).astype(np.float32)

        def of_parts(maps: np.ndarray) -> np.ndarray:
            return by_cell(np.moveaxis(maps, 0, 2))

        def of_shapes(*halves: np.ndarray) -> np.ndarray:
            return np.concatenate([of_parts(half).reshape(*cells, fine, fine, -1) for half in halves], axis=-1)

        extents = box_ops.sizes(boxes)
        tolerances = (extents * ~self.points[:, None, None, None]).clip(_LEAST_TOLERANCE)
        return Targets(
            heat=of_parts(heat),
            heat_weights=of_parts(heat_weights),
            shapes=of_shapes(box_ops.centers(boxes - places), 2 * np.log(extents / self.sizes[:, None, None])),
            shape_weights=of_shapes(2 * box_weights[..., None] / tolerances, box_weights[..., None].repeat(2, -1) / 2),
            objects=by_cell(objects - places),
            object_weights=by_cell(object_weights),
            covers=of_parts(covers) if self.outlines else None,
            cover_weights=of_parts(cover_weights) if self.outlines else None,
        )


def on_parts(labels: Labels, shape: tuple[int, int]) -> Bool[np.ndarray, "rows columns"]:
    return np.asarray(covered(labels, shape).any(-1))


def covered(labels: Labels, shape: tuple[int, int]) -> Bool[np.ndarray, "rows columns boxes"]:
    """The cells that lie well inside each part's box, or next to its centre."""
    radii = np.maximum(0.4 * box_ops.sizes(labels.boxes) * ~labels.points[:, None], 1)
    offsets = np.moveaxis(np.indices(shape)[::-1] + 0.5, 0, -1)[:, :, None] - box_ops.centers(labels.boxes)
    return np.sum((offsets / radii) ** 2, axis=-1) <= 1


def _spreads(sizes: Float[np.ndarray, "n 2"], points: Bool[np.ndarray, " n"], fine: int) -> Float[np.ndarray, "n 2"]:
    """The deviations of the Gaussians on boxes of these sizes."""
    return np.where(points[:, None], _POINT_SPREAD, _SPREAD * sizes).clip(_LEAST_SPREAD / fine, _MOST_SPREAD)


def _mass(deviations: np.ndarray, fine: int) -> np.ndarray:
    return 2 * np.pi * fine**2 * deviations.prod(-1)


def _gaussian(places: np.ndarray, center: float, deviation: float, fine: int) -> np.ndarray:
    """It is 1 at the position nearest its centre, so that a small box between positions still has a full peak."""
    nearest = (np.floor(center * fine) + 0.5) / fine
    return np.exp(-0.5 * ((places - center) ** 2 - (nearest - center) ** 2) / deviation**2)


def _touched(box: np.ndarray, fine: int) -> tuple[slice, slice]:
    x0, y0, x1, y1 = (box * fine).clip(0)
    return slice(int(y0), int(np.ceil(y1))), slice(int(x0), int(np.ceil(x1)))


def _shares(places: np.ndarray, start: float, end: float, pixels: int, fine: int) -> np.ndarray:
    """The share of each position that each of a mask's pixels fills, along one axis."""
    edges = (np.linspace(start, end, pixels + 1, dtype=np.float32) - places[:, None]) * fine
    return np.diff(edges.clip(-0.5, 0.5), axis=1)
