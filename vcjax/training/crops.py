"""The views that a method learns from in detail. They are crops round labels, so their cost is bounded."""

import dataclasses
import math
import zlib
from collections.abc import Mapping, Sequence

import numpy as np

from vcjax.data import Label
from vcjax.features.views import CELL, View
from vcjax.geometry import boxes as box_ops
from vcjax.training.layout import Layout

_MOST_PLAIN_CELLS = 2000
_PLAIN_SIDE = 32  # Of a crop that stands for a larger photo, in cells.
_SIDES = np.array([10, 16, 24])  # Of the other crops. The backbone compiles once for each shape.
_SLACK = 1.2  # How far a view is enlarged to fill one.
_ZOOM = 1.35  # How far views go beyond the levels' sizes, each way.
_STRETCH = 1.15
_OBJECT_ZOOM, _TRIM = 1.2, 0.06
_ON_A_LABEL = 0.85

_CELLS_WANTED = 110_000
_CELLS_OF_A_CROP = 450
_FEWEST_VIEWS, _MOST_VIEWS = 2, 16


def count(plain: Sequence[View]) -> int:
    """How many views of each frame the backbone has time for."""
    spare = _CELLS_WANTED - sum(math.prod(view.size) for view in plain) / CELL**2
    return int(np.clip(1 + spare // (_CELLS_OF_A_CROP * len(plain)), _FEWEST_VIEWS, _MOST_VIEWS))


def plain(frame: View, labels: Sequence[Label], layout: Layout) -> View:
    """The frame as detection sees it, or a piece of that round its first label if it is very large."""
    sizes = box_ops.sizes(np.array(frame.crop))
    scale = layout.resolution / sizes.min()
    cells = np.maximum(np.round(sizes * scale / CELL), 2)
    if cells.prod() <= _MOST_PLAIN_CELLS:
        return _view(frame, np.array(frame.crop), cells)
    cells, center = np.minimum(cells, _PLAIN_SIDE), box_ops.centers(np.array(labels[0].box if labels else frame.crop))
    return _view(frame, _placed(frame, center, cells * CELL / scale), cells)


def varied(
    frame: View,
    labels: Sequence[Label],
    layout: Layout,
    count: int,
    rarity: Mapping[str, float],
    *,
    mirror: bool,
    turn: bool,
) -> list[View]:
    """`count` views at scales spread over the levels, of which every second is mirrored.

    They depend on the photo's content but not on the seed, so runs share their features.
    """
    sizes, digest = box_ops.sizes(np.array(frame.crop)), int(frame.photo.digest[:8], 16)
    weights = np.array([rarity[label.name] for label in labels])
    views = []
    for index in range(count):
        random = np.random.default_rng([digest, index])
        spread = (digest / 16**8 + index * 0.618) % 1  # The golden ratio spreads any number evenly.
        zoom = _ZOOM ** (2 * spread - 1) * 0.5 ** (max(layout.levels - 1, 0) * (1 - spread))
        scale = zoom * layout.resolution / sizes.min() * _STRETCH ** (random.uniform(-0.5, 0.5) * np.array([1, -1]))
        whole = sizes * scale / CELL
        cells = _SIDES[np.searchsorted(_SIDES[1:], _SLACK * whole)]
        extent = sizes * cells / whole / max(*cells / whole, 1)
        center = frame.crop[:2] + sizes * random.random(2)
        if labels and random.random() < _ON_A_LABEL:
            box = np.array(labels[random.choice(len(labels), p=weights / weights.sum())].box)
            center = box_ops.centers(box) + random.uniform(-0.4, 0.4, 2) * np.maximum(extent - box_ops.sizes(box), 0)
        turns = turn * (index + digest + index // 4) % 4
        views.append(_view(frame, _placed(frame, center, extent), cells, mirror and index % 2 == 0, turns))
    return views


def jittered(plain: View, count: int, *, mirror: bool) -> list[View]:
    """`count` views of a cropped object, each a little trimmed, scaled and stretched. Every second is mirrored."""
    sizes, digest = box_ops.sizes(np.array(plain.crop)), int(plain.photo.digest[:8], 16)
    views = []
    for index in range(count):
        random = np.random.default_rng([digest, index])
        crop = plain.crop + _TRIM * random.random(4) * np.r_[sizes, -sizes]
        zoom = _OBJECT_ZOOM ** (2 * ((digest / 16**8 + index * 0.618) % 1) - 1)
        scale = zoom * plain.scale[0] * _STRETCH ** (random.uniform(-1, 1) * np.array([1, -1]))
        cells = np.round(box_ops.sizes(crop) * scale / CELL).clip(2)
        views.append(_view(plain, crop.round(3), cells, mirror and index % 2 == 0))
    return views


def occluded(views: Sequence[View]) -> list[View]:
    """Each view again, under drawn occluders of its own."""
    return [dataclasses.replace(view, pasted=1 + zlib.crc32(view.key.encode())) for view in views]


def _placed(frame: View, center: np.ndarray, extent: np.ndarray) -> np.ndarray:
    """The box of that extent which is nearest to `center`, within the frame."""
    extent = np.minimum(extent, box_ops.sizes(np.array(frame.crop)))
    box = box_ops.around(center.clip(frame.crop[:2] + extent / 2, frame.crop[2:] - extent / 2), extent)
    return box.round(3).clip(frame.crop[:2] * 2, frame.crop[2:] * 2)


def _view(frame: View, crop: np.ndarray, cells: np.ndarray, mirror: bool = False, turns: int = 0) -> View:
    (x0, y0, x1, y1), (width, height) = crop.astype(float).tolist(), (CELL * cells.astype(int)).tolist()
    return View(frame.photo, (x0, y0, x1, y1), (height, width), (width / (x1 - x0), height / (y1 - y0)), mirror, turns)
