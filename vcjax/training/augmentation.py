"""The views that `learned_votes` learns from: varied and partly covered crops round labels, whose cost is bounded."""

import dataclasses
import functools
import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance

from vcjax.features.views import CELL, View
from vcjax.geometry import boxes as box_ops
from vcjax.learned_votes import Config
from vcjax.methods.learned_votes import LearnedVotes
from vcjax.training import pasting

_ON_A_LABEL = 0.85
_LONGEST_SIDE = 32
_WIDEST_GAP = 0.2  # On either side of an object that is paired, over its width.
_COVER_PIXELS = 5  # To a cell's side.
_RESIZED_OCTAVES = -2.8, 1.6
_ENHANCERS = ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color
_GOLDEN = 0.618  # Its multiples spread any number of views evenly.


@dataclasses.dataclass(frozen=True)
class Variation(View):
    """A view whose crop may reach beyond its photo. All that is random in it follows from its fields.

    Attributes:
        degrees: How far it is turned anticlockwise, after any mirroring. `size` and `scale` are those after that.
        colours: The factors on its brightness, contrast and saturation.
        hull: The corners of the boxes whose convex hull lies under drawn occluders, in its cells.
        hidden: The share of that hull which they hide.
        seed: Decides them, and what lies beyond the photo.
        paired: Columns (left, right) round an object. The photo ends at the second, and a copy starts at the first.
    """

    degrees: float = 0
    colours: tuple[float, ...] = (1, 1, 1)
    hull: tuple[float, ...] = ()
    hidden: float = 0
    seed: int = 0
    paired: tuple[float, ...] = ()

    @property
    def key(self) -> str:
        return super().key + repr((self.degrees, self.colours, self.hull, self.hidden, self.seed, *self.paired))

    @property
    def copies(self) -> list["Variation"]:
        """For each copy of the photo, the view that puts it in its place."""
        if not self.paired:
            return [self]
        moved = np.add(self.crop, (self.paired[0] - self.paired[1], 0) * 2)
        return [self, dataclasses.replace(self, crop=(*moved,), paired=())]

    def render(self, zoom: float = 1) -> np.ndarray:
        (pixels, beyond), *others = (copy._draw(zoom) for copy in self.copies)
        for other, beyond_other in others:
            pixels, beyond = np.where(beyond[..., None], other, pixels), beyond & beyond_other
        image = Image.fromarray(pixels)
        for enhancer, factor in zip(_ENHANCERS, self.colours, strict=True):
            image = enhancer(image).enhance(factor)
        pixels = pasting.paste(self.seed + 1, np.asarray(image), beyond)
        return pasting.paste(self.seed, pixels, self._blobs) if self.hull else pixels

    def _draw(self, zoom: float) -> tuple[np.ndarray, np.ndarray]:
        """The photo in its place, and the pixels that lie beyond it."""
        # Pillow's affine transform does not smooth, so the photo is first shrunk to about the size at which it is seen.
        corners = self._inverse(np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * self.size[::-1])
        limits = self.paired[1] if self.paired else self.photo.width, self.photo.height
        box = np.r_[corners.min(0).clip(0, np.subtract(limits, 1)), corners.max(0).clip(1, limits)]
        size = np.ceil(box_ops.sizes(box) * min(1.3 * zoom * max(self.scale), 1)).astype(int).clip(1)
        image = Image.fromarray(self.photo.read()).resize((*size,), Image.Resampling.BICUBIC, (*box,))
        rim = 1 + int(size.max() * abs(math.sin(math.radians(2 * self.degrees))) / 4)
        image = Image.fromarray(np.pad(np.asarray(image), [(rim, rim), (rim, rim), (0, 0)], "edge"))
        box += np.tile(rim * box_ops.sizes(box) / size, 2) * (-1, -1, 1, 1)
        shown = np.minimum(box, (np.inf, np.inf, limits[0] if self.paired else np.inf, np.inf))
        inside = self.warp(Image.new("L", (64, 64), 1), shown, zoom, Image.Resampling.NEAREST)
        return np.asarray(self.warp(image, box, zoom, Image.Resampling.BILINEAR)), np.asarray(inside) == 0

    def warp(self, image: Image.Image, box: np.ndarray, zoom: float, resample: Image.Resampling) -> Image.Image:
        """A picture that fills some corners of the photo, as the view shows it at `zoom` times its working size."""
        in_photo = self._inverse(np.array([[0, 0], [1, 0], [0, 1]]) / zoom)
        origin, across, down = (in_photo - box[:2]) * image.size / box_ops.sizes(box)
        matrix = np.stack([across - origin, down - origin, origin], axis=1).ravel().tolist()
        size = round(self.size[1] * zoom), round(self.size[0] * zoom)
        return image.transform(size, Image.Transform.AFFINE, matrix, resample)

    def covered(self) -> np.ndarray:
        """The share of each cell that lies under an occluder."""
        return (self._blobs > 0).reshape(self.size[0] // CELL, _COVER_PIXELS, -1, _COVER_PIXELS).mean((1, 3))

    def from_photo(self, boxes: np.ndarray) -> np.ndarray:  # type: ignore[override]
        """A box moves with its centre, and stays as tight as it was."""
        centers = (box_ops.centers(boxes) - box_ops.centers(np.array(self.crop))) @ self._matrix
        sizes = box_ops.sizes(boxes)[..., :: -1 if round(self.degrees / 90) % 2 else 1]
        return box_ops.around(centers + np.divide(self.size[::-1], 2), sizes * self.scale)

    @property
    def _matrix(self) -> np.ndarray:
        cosine, sine = math.cos(math.radians(self.degrees)), math.sin(math.radians(self.degrees))
        return np.diag([-1 if self.mirror else 1, 1]) @ [[cosine, -sine], [sine, cosine]] * self.scale

    def _inverse(self, points: np.ndarray) -> np.ndarray:
        from_center = (points - np.divide(self.size[::-1], 2)) @ np.linalg.inv(self._matrix)
        return from_center + box_ops.centers(np.array(self.crop))

    @functools.cached_property
    def _blobs(self) -> np.ndarray:
        from scipy.spatial import ConvexHull  # Slow to import, and only training needs it.

        corners = np.reshape(self.hull, (-1, 4))[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 2) * _COVER_PIXELS
        thing = Image.new("1", (self.size[1] // CELL * _COVER_PIXELS, self.size[0] // CELL * _COVER_PIXELS))
        ImageDraw.Draw(thing).polygon(corners[ConvexHull(corners).vertices].ravel().tolist(), 1)
        on_it = np.asarray(thing) | (not thing.getbbox())
        return pasting.blobs(np.random.default_rng(self.seed), on_it, self.hidden).astype(np.uint8)


def plain(config: Config, frame: View, boxes: np.ndarray, *, mirror: bool = False, turns: int = 0) -> Variation:
    """A frame as detection sees it, or a piece of that round its first label if it is large."""
    whole = np.divide(frame.size[::-1], CELL)
    cells = whole if whole.prod() <= 1.3 * config.view_cells else _fitting(whole, config.view_cells)
    center = box_ops.centers(boxes[0] if len(boxes) else np.array(frame.crop))
    return _variation(frame, center, whole, cells, mirror, 90 * turns)


def varied(
    config: LearnedVotes,
    frame: View,
    boxes: np.ndarray,
    chances: np.ndarray,
    index: int,
    mirror: bool,
    turn: bool,
    paired: np.ndarray | None,
) -> Variation:
    """One of a frame's views. It depends on the photo's content, but not on the seed.

    It lies on a label drawn by `chances`, or between two copies of the object whose corners are `paired`.
    """
    digest = int(frame.photo.digest[:8], 16)
    random, spread = np.random.default_rng([digest, index]), (digest / 16**8 + index * _GOLDEN) % 1
    copies = 1 if paired is None else 2
    zoom = config.zoom ** (2 / copies * spread - 1) * 0.5 ** ((config.octaves - 1) * (1 - spread))
    whole = np.divide(frame.size[::-1], CELL) * zoom * config.stretch ** (random.uniform(-0.5, 0.5) * np.array([1, -1]))
    cells = whole * random.uniform(0.92, 1, 2) * (copies, 1)
    # It is enlarged or shrunk a little to fill one of a few sizes, each of which compiles once.
    budget = min(config.view_cells * np.arange(1, 5) / 4, key=lambda own: abs(math.log(own / cells.prod())))
    if cells.prod() < config.view_cells:
        whole, cells = (own * math.sqrt(budget / cells.prod()) for own in (whole, cells))
    cells = _fitting(cells, budget)
    center = frame.crop[:2] + box_ops.sizes(np.array(frame.crop)) * random.random(2)
    if len(boxes) and random.random() < _ON_A_LABEL:
        extent = cells / whole * box_ops.sizes(np.array(frame.crop))
        box = boxes[random.choice(len(boxes), p=chances / chances.sum())]
        center = box_ops.centers(box) + random.uniform(-0.3, 0.3, 2) * np.maximum(extent - box_ops.sizes(box), 0)
    degrees = round(random.uniform(-1, 1) * config.degrees, 2) + 90 * turn * int(random.integers(4))
    view = _variation(frame, center, whole, cells, mirror and index % 2 == 1, degrees)
    if paired is not None:
        gaps = box_ops.sizes(paired)[0] * random.uniform(0, _WIDEST_GAP, 2) * (-1, 1)
        left, right = (paired[::2] + gaps).clip(0, frame.photo.width).round(1).tolist()
        center = (right + random.uniform(-0.15, 0.15) * (right - left), box_ops.centers(paired)[1])
        crop = box_ops.around(np.array(center), box_ops.sizes(np.array(view.crop))).round(3).tolist()
        view = dataclasses.replace(view, crop=(*crop,), paired=(left, max(right, 1)))
    colours = tuple((config.colour ** random.uniform(-1, 1, 3)).round(3).tolist())
    return dataclasses.replace(view, colours=colours, seed=int(random.integers(2**31)))


def covering(config: Config, view: Variation, boxes: Sequence[np.ndarray] | np.ndarray) -> Variation:
    """The view with some of the hull of its labels' boxes, given in the photo's pixels, under occluders."""
    boxes = np.reshape(boxes if len(boxes) else view.crop, (-1, 4))
    own = np.concatenate([copy.from_photo(boxes) for copy in view.copies]) / CELL
    hull = box_ops.around(box_ops.centers(own), box_ops.sizes(own).clip(1)).round(1).ravel().tolist()
    hidden = np.random.default_rng(view.seed).uniform(min(config.hidden), max(config.hidden))
    return dataclasses.replace(view, hull=(*hull,), hidden=round(hidden, 3))


def resized(config: Config, frame: View, boxes: np.ndarray, index: int) -> Variation:
    """A frame that is far smaller or larger than usual, among drawn shapes."""
    random = np.random.default_rng([int(frame.photo.digest[:8], 16), index])
    whole = np.divide(frame.size[::-1], CELL) * 2 ** np.interp(index * _GOLDEN % 1, (0, 1), _RESIZED_OCTAVES)
    cells = _fitting(np.array([_LONGEST_SIDE, 0.75 * _LONGEST_SIDE]), 0.75 * config.view_cells)
    return dataclasses.replace(_variation(frame, box_ops.centers(random.choice(boxes)), whole, cells), seed=index)


def _fitting(cells: np.ndarray, budget: float) -> np.ndarray:
    """The (columns, rows) of the largest and squarest piece of so many that has no more than `budget`."""
    short = int(np.clip(min(round(cells.min()), math.sqrt(budget)), 2, _LONGEST_SIDE))
    long = int(np.clip(min(round(cells.max()), budget // short), 2, _LONGEST_SIDE))
    return np.array([long, short] if cells[0] >= cells[1] else [short, long])


def _variation(
    frame: View, center: np.ndarray, whole: np.ndarray, cells: np.ndarray, mirror: bool = False, degrees: float = 0
) -> Variation:
    """Some `cells` near `center`, of a frame that would fill `whole` cells. Both are (columns, rows), unturned."""
    corners = np.array(frame.crop)
    extent = box_ops.sizes(corners) * cells / whole
    ends = np.sort([corners[:2] + extent / 2, corners[2:] - extent / 2], axis=0)
    x0, y0, x1, y1 = box_ops.around(center.clip(*ends), extent).round(3).tolist()
    order = -1 if round(degrees / 90) % 2 else 1
    width, height = (CELL * cells.astype(int))[::order].tolist()
    across, down = (CELL * cells / extent)[::order].tolist()
    return Variation(frame.photo, (x0, y0, x1, y1), (height, width), (across, down), mirror, degrees)
