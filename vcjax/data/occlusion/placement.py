"""Chooses occluders for one object, and their places and sizes.

Drawing sizes at random until the hidden fraction falls in range would seldom end for a narrow range. Here only the
places and relative sizes are drawn; one common scale is then found by bisection, on a small copy of the object.
"""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
from PIL import Image

from vcjax.data.occlusion.occluder import Occluder, opaque
from vcjax.data.occlusion.region import Region, Window
from vcjax.data.occlusion.severity import Severity

_SKETCH_SIDE = 160
_BISECTIONS = 11
_RELATIVE_SIZES = (0.75, 1.25)
_LONGEST = 2.0  # An occluder is at most this many times as long as the object.
_SHARP_AREA = 150**2  # Smaller occluders blur when enlarged, so they are drawn less often.
_LEAST_SHARE = 0.1  # Each occluder hides at least this much of an even share, or it would be there in name only.


class Stock:
    """Occluders to draw from at random."""

    def __init__(self, occluders: Sequence[Occluder]) -> None:
        self._occluders = occluders
        self._totals = np.cumsum([min(occluder.area / _SHARP_AREA, 1) ** 2 for occluder in occluders])

    def draw(self, rng: np.random.Generator) -> Occluder:
        return self._occluders[np.searchsorted(self._totals, rng.random() * self._totals[-1])]


@dataclasses.dataclass(frozen=True)
class Paste:
    """An occluder's picture, with its centre at (x, y) and enlarged by `scale`."""

    occluder: Occluder
    image: Image.Image
    x: float
    y: float
    scale: float

    def on(self, shape: tuple[int, ...]) -> tuple[Window, Image.Image]:
        """The part of it that falls in a picture of `shape`, and where. Only that part is resized."""
        width, height = (max(round(side * self.scale), 1) for side in self.image.size)
        left, top = math.floor(self.x) - width // 2, math.floor(self.y) - height // 2
        x0, y0, x1, y1 = max(left, 0), max(top, 0), min(left + width, shape[1]), min(top + height, shape[0])
        across, down = self.image.size
        u0, u1 = ((x - left) * across / width for x in (x0, x1))
        v0, v1 = ((y - top) * down / height for y in (y0, y1))
        visible = self.image.resize((x1 - x0, y1 - y0), Image.Resampling.BICUBIC, box=(u0, v0, u1, v1))
        return (slice(y0, y1), slice(x0, x1)), visible


def propose(
    rng: np.random.Generator, stock: Stock, severity: Severity, target: Region, cover: np.ndarray, free: np.ndarray
) -> list[Paste] | None:
    """Occluders, back to front, that bring the hidden share of `target` near a random point of the range.

    Args:
        rng: Decides everything.
        stock: What to paste.
        severity: How many, and the range.
        target: The object.
        cover: The pixels of the photo that are hidden already.
        free: The pixels of the photo that may be pasted over.

    Returns:
        None if this draw is no good, and another should be tried.
    """
    rows, columns = target.window
    stride = math.ceil(max(target.inside.shape) / _SKETCH_SIDE)
    sample = np.s_[stride // 2 :: stride, stride // 2 :: stride]
    inside, covered, allowed = target.inside[sample], cover[target.window][sample], free[target.window][sample]
    exposed = inside & allowed & ~covered
    wanted = rng.uniform(max(severity.low, target.hidden(cover)), severity.high) * inside.sum() - covered[inside].sum()
    if not exposed.any():
        return None

    pastes, sketches = [], []
    sizes = np.sort(rng.uniform(*_RELATIVE_SIZES, severity.count))[::-1]
    for size, (row, column) in zip(sizes, _spread(rng, np.argwhere(exposed), severity.count), strict=True):
        occluder = stock.draw(rng)
        if (image := occluder.cut()) is None:
            return None
        if rng.random() < 0.5:
            image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        scale = size / math.sqrt(np.count_nonzero(opaque(alpha := image.getchannel("A"))))  # to an area of about 1
        shrink = math.ceil(max(alpha.size) / _SKETCH_SIDE)
        sketches.append(Paste(occluder, alpha.reduce(shrink), column, row, scale * shrink / stride))
        x, y = columns.start + stride // 2 + stride * column, rows.start + stride // 2 + stride * row
        pastes.append(Paste(occluder, image, x, y, scale))

    lower, upper = 0.0, _LONGEST * max(target.inside.shape) / max(max(each.image.size) * each.scale for each in pastes)
    for _ in range(_BISECTIONS):
        middle = (lower + upper) / 2
        shares = _pixels_hidden_by_each(_enlarged(sketches, middle), exposed)
        lower, upper = (middle, upper) if shares.sum() < wanted else (lower, middle)
    return _enlarged(pastes, middle) if shares.min() > _LEAST_SHARE * shares.mean() else None


def _spread(rng: np.random.Generator, points: np.ndarray, count: int) -> np.ndarray:
    """Random points. Each is the further of two from those before it, so that occluders seldom bury one another."""
    chosen = rng.choice(points, 1)
    while len(chosen) < count:
        pair = rng.choice(points, 2)
        distances = np.linalg.norm(pair[:, None] - chosen, axis=2).min(axis=1)
        chosen = np.vstack([chosen, pair[distances.argmax()]])
    return chosen


def _enlarged(pastes: Sequence[Paste], factor: float) -> list[Paste]:
    return [dataclasses.replace(paste, scale=paste.scale * factor) for paste in pastes]


def _pixels_hidden_by_each(sketches: Sequence[Paste], exposed: np.ndarray) -> np.ndarray:
    front = np.zeros(exposed.shape, np.uint8)
    for number, sketch in enumerate(sketches, 1):
        window, alpha = sketch.on(front.shape)
        front[window][opaque(alpha)] = number
    return np.bincount(front[exposed], minlength=len(sketches) + 1)[1:]
