"""Makes labels from the shapes that annotation files hold. A fault raises `ValueError`, which says what it is."""

import dataclasses
import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image
from pycocotools import mask

from vcjax.data.example import Box, Label
from vcjax.data.limits import MAX_PIXELS, MAX_REACH

Size = tuple[int, int]
_CORNERS_OF_AN_ELLIPSE = 48


@dataclasses.dataclass(frozen=True, eq=False)
class Outline:
    """A mask kept as COCO keeps it, in polygons or run lengths, and drawn when called."""

    segmentation: list[list[float]] | dict[str, Any]
    size: Size

    def __call__(self) -> np.ndarray:
        width, height = self.size
        runs: Any = self.segmentation
        if isinstance(runs, list):
            runs = mask.merge(mask.frPyObjects(runs, height, width))
        elif isinstance(runs["counts"], list):
            runs = mask.frPyObjects(runs, height, width)
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # pycocotools under NumPy 2
            return mask.decode(runs).astype(bool)

    @classmethod
    def of(cls, pixels: np.ndarray) -> "Outline":
        runs: Any = mask.encode(np.asfortranarray(pixels, dtype=np.uint8))
        height, width = pixels.shape
        return cls({"size": [height, width], "counts": runs["counts"].decode()}, (width, height))

    @classmethod
    def of_polygons(cls, polygons: list[list[float]], size: Size, what: str) -> "Outline":
        """Checks polygons before pycocotools, whose memory grows with their perimeter, gets to draw them."""
        for corners in polygons:
            if len(corners) < 6 or len(corners) % 2:
                raise ValueError(f"a polygon of {what} needs three or more pairs of x and y")
            if max(max(corners), -min(corners)) > MAX_REACH * max(size):
                raise ValueError(f"a polygon of {what} reaches past the limit of {MAX_REACH} times the photo's size")
        return cls(polygons, size)

    @classmethod
    def of_runs(cls, runs: Any, size: Size, what: str) -> "Outline":
        """Checks run lengths before pycocotools, which trusts them, gets to draw them."""
        width, height = size
        if list(runs["size"]) != [height, width]:
            raise ValueError(f"the mask of {what} has the size {runs['size']}, not the photo's {[height, width]}")
        runs = {"size": [height, width], "counts": (counts := runs["counts"])}
        if isinstance(counts, str):
            left, _, span, _ = mask.toBbox(runs)
            fits = left + span <= width
        else:
            fits = sum(counts) == width * height and min(counts) >= 0
        if not fits:
            raise ValueError(f"the run lengths of {what} do not add up to the photo's {width * height} pixels")
        return cls(runs, size)


def numbers(values: Sequence[Any], what: str, count: int | None = None) -> list[float]:
    """Reads finite numbers, which may be written as text."""
    try:
        result = list(map(float, values))
    except (TypeError, ValueError):
        raise ValueError(f"{what} must be numbers, with a point for decimals, but is {values!r:.80}") from None
    if isinstance(values, str) or count not in (None, len(result)):
        raise ValueError(f"{what} must be a list of {count or 'some'} numbers, but is {values!r:.80}")
    if not all(map(math.isfinite, result)):
        raise ValueError(f"{what} holds NaN or infinity: {values!r:.80}")
    return result


def stated_size(width: Any, height: Any) -> Size | None:
    """The photo's size by its annotation. Tools that do not know it write 0, or nothing."""
    width, height = numbers([width or 0, height or 0], "the photo's size")
    if width * height > MAX_PIXELS:
        raise ValueError(
            f"it states a photo of {width:g}x{height:g}, past the limit of {MAX_PIXELS // 10**6} megapixels"
        )
    return (round(width), round(height)) if min(width, height) >= 1 else None


def flag(value: Any) -> bool:
    """Reads a yes or no that may be written as a number, a boolean or text."""
    return str(value).strip().lower() in ("1", "1.0", "true", "yes")


def box_around(coordinates: Sequence[float]) -> Box:
    """The box round x, y, x, y, ... Two points give a rectangle, whichever way it was dragged."""
    xs, ys = coordinates[::2], coordinates[1::2]
    return min(xs), min(ys), max(xs), max(ys)


def box_from_xywh(x: float, y: float, width: float, height: float) -> Box:
    return box_around((x, y, x + width, y + height))


def box_from_matlab(x1: float, y1: float, x2: float, y2: float) -> Box:
    """MATLAB counts pixels from 1, and includes the last."""
    return x1 - 1, y1 - 1, x2, y2


def point(name: str, x: float, y: float, **fields: Any) -> Label:
    """A keypoint. Its box has no size until its object is known."""
    return Label(name, (x, y, x, y), point=True, **fields)


def keypoints(names: Sequence[str], rows: Sequence[Sequence[float]], instance: int | None) -> list[Label]:
    """Reads rows of x, y and COCO's visibility: 0 is not labelled, 1 is hidden and 2 is visible."""
    if len(rows) != len(names) or any(len(row) != 3 for row in rows):
        raise ValueError(f"{len(names)} keypoints are named, but an object has {sum(map(len, rows))} values for them")
    return [
        point(name, x, y, instance=instance, hidden=1.0 if visibility == 1 else None)
        for name, (x, y, visibility) in zip(names, rows, strict=True)
        if visibility > 0
    ]


def keypoint_names(count: int) -> list[str]:
    return [f"keypoint_{number:02d}" for number in range(1, count + 1)]


def polygon(name: str, coordinates: list[float], size: Size, **fields: Any) -> Label:
    outline = Outline.of_polygons([coordinates], size, repr(name))
    return Label(name, box_around(coordinates), mask=outline, **fields)


def region(name: str, pixels: np.ndarray, **fields: Any) -> Label:
    """A label from a boolean mask of the whole photo."""
    rows, columns = np.flatnonzero(pixels.any(1)), np.flatnonzero(pixels.any(0))
    if not rows.size:
        raise ValueError(f"the mask of {name!r} is empty")
    box = float(columns[0]), float(rows[0]), float(columns[-1] + 1), float(rows[-1] + 1)
    return Label(name, box, mask=Outline.of(pixels), **fields)


def patch(name: str, pixels: np.ndarray, left: int, top: int, size: Size, **fields: Any) -> Label:
    """A label from a boolean mask of some rectangle in the photo."""
    canvas = Image.new("1", size)
    canvas.paste(Image.fromarray(pixels), (left, top))
    return region(name, np.asarray(canvas) != 0, **fields)


def ellipse(x: float, y: float, radius_x: float, radius_y: float) -> list[float]:
    """An ellipse as a polygon, which has a corner at each end of its axes."""
    angles = np.linspace(0, 2 * np.pi, _CORNERS_OF_AN_ELLIPSE, endpoint=False)
    return np.stack([x + radius_x * np.cos(angles), y + radius_y * np.sin(angles)], axis=1).ravel().tolist()


def rotated(coordinates: Sequence[float], degrees: float) -> list[float]:
    """Turns a polygon clockwise, as seen on the screen, about the centre of its box."""
    x0, y0, x1, y1 = box_around(coordinates)
    centre = complex(x0 + x1, y0 + y1) / 2
    corners = np.asarray(coordinates, dtype=float).view(complex)
    return (centre + (corners - centre) * np.exp(1j * math.radians(degrees))).view(float).tolist()
