"""Whether the parts have an upright. Cells, and animals seen from above, have none, and their photos may be turned."""

import collections
import dataclasses
from collections.abc import Sequence

import numpy as np

from vcjax.features.extractor import Extractor
from vcjax.features.views import CELL, View
from vcjax.geometry import boxes as box_ops
from vcjax.training.samples import Frame

_MOST_FRAMES, _FEWEST_FRAMES = 8, 3
_SIDE = 16 * CELL
_MOST_SLANT = 0.08
_MOST_STRANGENESS = 1.2


def may_turn(extractor: Extractor, frames: Sequence[Frame], resolution: int) -> bool:
    """Whether no part is mostly tall or mostly wide, and turned parts look about as familiar as mirrored ones."""
    slants = collections.defaultdict(list)
    for label in (label for frame in frames for label in frame.labels):
        width, height = box_ops.sizes(np.array(label.box))
        slants[label.name].append((width - height) / (width + height))
    # Two standard errors are allowed for chance.
    if any(abs(np.mean(own)) > _MOST_SLANT + 2 * np.std(own) / len(own) ** 0.5 for own in slants.values()):
        return False
    frames = [frame for frame in frames if frame.labels][:_MOST_FRAMES]
    return len(frames) >= _FEWEST_FRAMES and strangeness(extractor, frames, resolution) < _MOST_STRANGENESS


def strangeness(extractor: Extractor, frames: Sequence[Frame], resolution: int) -> float:
    """The distance from the cells of turned parts to the nearest in another frame, over that of mirrored parts."""
    boxes = [np.array([label.box for label in frame.labels]) for frame in frames]
    views = [_square(frame.view, own, resolution) for frame, own in zip(frames, boxes, strict=True)]
    upright = [_cells(extractor, view, own) for view, own in zip(views, boxes, strict=True)]
    turned = mirrored = 1e-6
    for index, (view, own) in enumerate(zip(views, boxes, strict=True)):
        others = np.concatenate(upright[:index] + upright[index + 1 :])
        changed = dataclasses.replace(view, turns=1 + index % 2), dataclasses.replace(view, mirror=True)
        distances = [1 - (_cells(extractor, each, own) @ others.T).max(-1).mean() for each in changed]
        turned, mirrored = turned + distances[0], mirrored + distances[1]
    return float(turned / mirrored)


def _square(frame: View, boxes: np.ndarray, resolution: int) -> View:
    """A square round the label nearest the middle of all, at no less than half the working size."""
    corner, sizes, centers = np.array(frame.crop[:2]), box_ops.sizes(np.array(frame.crop)), box_ops.centers(boxes)
    least, extent = _SIDE * sizes.min() / resolution, np.max(boxes[:, 2:].max(0) - boxes[:, :2].min(0))
    side = min(np.clip(extent, least, 2 * least), sizes.min())
    center = centers[np.argmin(abs(centers - centers.mean(0)).sum(1))].clip(
        corner + side / 2, corner + sizes - side / 2
    )
    return View.warped(frame.photo, tuple(box_ops.around(center, side).tolist()), _SIDE)


def _cells(extractor: Extractor, view: View, boxes: np.ndarray) -> np.ndarray:
    """The unit features of the cells in or next to the boxes, or of all if those are out of view."""
    values, boxes = extractor.read(view).astype(np.float32), view.from_photo(boxes)
    offsets = extractor.lattice().centers(*values.shape[:2])[:, :, None] - box_ops.centers(boxes)
    near = np.all(abs(offsets) <= np.maximum(box_ops.sizes(boxes) / 2, CELL), axis=-1).any(-1)
    found = values[near | ~near.any()]
    return found / np.linalg.norm(found, axis=-1, keepdims=True).clip(1e-6)
