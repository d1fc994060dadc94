"""Antialiased drawing. Pillow's shapes have hard edges, so they are drawn large and then reduced."""

import contextlib
from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image, ImageDraw

from vcjax.data.example import Box

OVERSAMPLING = 3

Colour = tuple[int, ...]  # RGB, or RGBA to tint what lies beneath
Points = np.ndarray | Sequence[tuple[float, float]]

WHITE: Colour = (255, 255, 255)
INK: Colour = (30, 34, 46)


def mix(colour: Colour, other: Colour, share: float) -> Colour:
    """`colour`, with a `share` of `other` stirred in."""
    return tuple(round(a + share * (b - a)) for a, b in zip(colour, other, strict=True))


def rounded(corners: Points, radii: float | Sequence[float]) -> np.ndarray:
    """The outline of a polygon whose corners are eased into curves, which start `radii` away from them."""
    corners = np.asarray(corners, float)

    def curve_ends(neighbours: np.ndarray) -> np.ndarray:
        share = np.asarray(radii) / np.linalg.norm(neighbours - corners, axis=1)
        return (corners + np.minimum(share, 0.5)[:, None] * (neighbours - corners))[:, None]

    start, end = curve_ends(np.roll(corners, 1, axis=0)), curve_ends(np.roll(corners, -1, axis=0))
    t = np.linspace(0, 1, 11)[:, None]
    return ((1 - t) ** 2 * start + 2 * t * (1 - t) * corners[:, None] + t**2 * end).reshape(-1, 2)


def slab(x0: float, y0: float, x1: float, y1: float, radii: float | Sequence[float] = 0) -> np.ndarray:
    """The outline of a rectangle. Its `radii` go clockwise from the top left."""
    return rounded([(x0, y0), (x1, y0), (x1, y1), (x0, y1)], radii)


def ring(x: float, y: float, radius: float, corners: int = 48, turn: float = 0) -> np.ndarray:
    """The corners of a regular polygon; by default, enough of them to make a circle."""
    angles = turn + np.linspace(0, 2 * np.pi, corners, endpoint=False)
    return np.stack([x + radius * np.cos(angles), y + radius * np.sin(angles)], axis=1)


def bounds(outline: np.ndarray) -> Box:
    (x0, y0), (x1, y1) = outline.min(axis=0).tolist(), outline.max(axis=0).tolist()
    return x0, y0, x1, y1


class Canvas:
    """A picture in the making, measured in the pixels of the finished one.

    An "RGB" canvas blends translucent colours. An "RGBA" canvas starts clear, and takes opaque colours only.
    """

    def __init__(self, mode: str, width: int, height: int) -> None:
        self.width, self.height = width, height
        self._image = Image.new(mode, (width * OVERSAMPLING, height * OVERSAMPLING))
        self._pen = ImageDraw.Draw(self._image, "RGBA" if mode == "RGB" else mode)

    def fill(self, outline: Points, colour: Colour) -> None:
        self._pen.polygon(_oversampled(outline), colour)

    def stroke(self, points: Points, colour: Colour, width: float) -> None:
        self._pen.line(_oversampled(points), colour, round(width * OVERSAMPLING))

    def fade(self, top: float, bottom: float, upper: Colour, lower: Colour) -> None:
        """Fills a band across the whole width with a vertical gradient."""
        for y in range(int(top), int(bottom) + 1):
            row = (0, y * OVERSAMPLING, self._image.width, (y + 1) * OVERSAMPLING)
            self._image.paste(mix(upper, lower, (y - int(top)) / (bottom - int(top))), row)

    @contextlib.contextmanager
    def inside(self, outline: np.ndarray) -> Iterator[None]:
        """Keeps only what is drawn within `outline`."""
        before = self._image.copy()
        yield
        outside = Image.new("1", before.size, 1)
        ImageDraw.Draw(outside).polygon(_oversampled(outline), 0)
        self._image.paste(before, mask=outside)

    def finished(self) -> Image.Image:
        return self._image.reduce(OVERSAMPLING)


def _oversampled(points: Points) -> list[float]:
    return (np.asarray(points, float) * OVERSAMPLING).ravel().tolist()
