"""Makes labels from the shapes that annotation files hold. A fault raises `ValueError`, which says what it is."""

import dataclasses
import math
import operator
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image
from pycocotools import mask

from vcjax.data.example import Box, Label
from vcjax.data.limits import MAX_PIXELS, MAX_REACH

Size = tuple[int, int]
# The box of an empty mask, and of an object that is to get the one round its points.
NO_BOX: Box = (0.0, 0.0, 0.0, 0.0)
_CORNERS_OF_AN_ELLIPSE = 48
# The paper's parts are 100 pixels wide on an object whose short side is 224.
_KEYPOINT_SIDE = 100 / 224


@dataclasses.dataclass(frozen=True, eq=False)
class Outline:
    """A mask kept as COCO keeps it, in polygons or run lengths, and drawn when called."""

    segmentation: list[list[float]] | dict[str, Any]
    size: Size

    def __call__(self) -> np.ndarray:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # pycocotools under NumPy 2
            return mask.decode(self.packed()).astype(bool)

    def is_empty(self) -> bool:
        """Whether it covers no pixel. Only polygons with next to no area are drawn to find out."""
        if isinstance(self.segmentation, list) and any(_area(corners) > 8 for corners in self.segmentation):
            return False
        return not self.segmentation or not mask.area(self.packed())

    def packed(self) -> Any:
        """Its run lengths, as pycocotools takes them."""
        width, height = self.size
        runs: Any = self.segmentation
        if isinstance(runs, list):
            return mask.merge(mask.frPyObjects(runs, height, width))
        return mask.frPyObjects(runs, height, width) if isinstance(runs["counts"], list) else runs

    @classmethod
    def union(cls, outlines: Sequence["Outline"], size: Size) -> "Outline":
        polygons = [each.segmentation for each in outlines if isinstance(each.segmentation, list)]
        if len(polygons) == len(outlines):
            return cls([corners for each in polygons for corners in each], size)
        runs: Any = mask.merge([each.packed() for each in outlines])
        return cls({"size": list(size[::-1]), "counts": runs["counts"].decode()}, size)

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
        if numbers(runs["size"], f"the size of the mask of {what}", 2) != [height, width]:
            raise ValueError(f"the mask of {what} has the size {runs['size']}, not the photo's {[height, width]}")
        if (counts := runs["counts"]) is None:
            raise KeyError("counts")
        lengths = _unpacked(counts) if isinstance(counts, str) else np.array(counts, np.int64)
        if lengths.sum() != width * height or lengths.min() < 0:
            raise ValueError(f"the run lengths of {what} do not add up to the photo's {width * height} pixels")
        return cls({"size": [height, width], "counts": counts if isinstance(counts, str) else lengths.tolist()}, size)


def _unpacked(text: str) -> np.ndarray:
    """COCO packs a signed number in 5 bits a character, and from the fourth on, less the number two before it."""
    codes = np.frombuffer(text.encode(), np.uint8).astype(np.int64) - 48
    if not codes.size or codes[-1] & 32:
        return np.zeros(1, np.int64)
    ends = np.flatnonzero(codes & 32 == 0)
    starts = np.concatenate([[0], ends[:-1] + 1])
    digits = codes & 31
    digits[ends] -= 2 * (digits[ends] & 16)
    lengths = np.add.reduceat(digits << 5 * (np.arange(codes.size) - np.repeat(starts, ends - starts + 1)), starts)
    lengths[1::2], lengths[2::2] = lengths[1::2].cumsum(), lengths[2::2].cumsum()
    return lengths


def _area(corners: list[float]) -> float:
    xs, ys = corners[::2], corners[1::2]
    return abs(sum(map(operator.mul, xs, ys[1:] + ys[:1])) - sum(map(operator.mul, ys, xs[1:] + xs[:1]))) / 2


def polygons_of(label: Label) -> list[list[float]]:
    """The polygons of a label's mask, if it is made of any."""
    segmentation = label.mask.segmentation if isinstance(label.mask, Outline) else None
    return segmentation if isinstance(segmentation, list) else []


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


def centre(box: Box) -> tuple[float, float]:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def keypoint_box(point: Box, around: Box) -> Box:
    """The square that stands for a keypoint of an object."""
    (x, y), half = centre(point), _KEYPOINT_SIDE * min(around[2] - around[0], around[3] - around[1]) / 2
    return x - half, y - half, x + half, y + half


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
    if len(coordinates) in (0, 2, 4):  # A slip of the mouse, which tools do save. It is counted as an empty mask.
        return Label(name, NO_BOX, mask=Outline([], size), **fields)
    outline = Outline.of_polygons([coordinates], size, repr(name))
    return Label(name, box_around(coordinates), mask=outline, **fields)


def rectangle(name: str, box: Box, degrees: float, size: Size, pivot: Sequence[float] = (), **fields: Any) -> Label:
    """A box, or if it is turned, the polygon that it becomes."""
    if not degrees % 360:
        return Label(name, box, **fields)
    x0, y0, x1, y1 = box
    return polygon(name, rotated([x0, y0, x1, y0, x1, y1, x0, y1], degrees, pivot), size, **fields)


def region(name: str, pixels: np.ndarray, **fields: Any) -> Label:
    """A label from a boolean mask of the whole photo."""
    rows, columns = np.flatnonzero(pixels.any(1)), np.flatnonzero(pixels.any(0))
    box = (float(columns[0]), float(rows[0]), float(columns[-1] + 1), float(rows[-1] + 1)) if rows.size else NO_BOX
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


def rotated(coordinates: Sequence[float], degrees: float, pivot: Sequence[float] = ()) -> list[float]:
    """Turns a polygon clockwise, as seen on the screen, about `pivot` or else the centre of its box."""
    if not degrees:
        return list(coordinates)
    about = complex(*(pivot or centre(box_around(coordinates))))
    corners = np.asarray(coordinates, dtype=float).view(complex)
    # Rounded, so that a quarter turn gives whole pixels back.
    return (about + (corners - about) * np.exp(1j * math.radians(degrees))).view(float).round(9).tolist()
