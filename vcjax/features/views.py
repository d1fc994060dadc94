"""A view: the part of a photo that the backbone sees, at the size that it sees it."""

import dataclasses
import math

import numpy as np
from PIL import Image

from vcjax.data.example import Box
from vcjax.data.photo import Photo
from vcjax.geometry import boxes as box_ops
from vcjax.geometry.boxes import Boxes

CELL = 16
OBJECT_SIDE = 224  # Section 4.1.
STEP = 16  # Views are padded to multiples of so many cells, each of which compiles once.
_LEAST_SHRINK = 0.84
MAX_CELLS = 5200  # A 4:3 photo at the paper's largest scale fits. Attention grows with the square of it.


@dataclasses.dataclass(frozen=True)
class View:
    """A crop of a photo, resized to whole cells. Its pixels are the *working frame*.

    Attributes:
        photo: Where the pixels come from.
        crop: The corners of the crop, inside the photo.
        size: The (height, width) that it is resized to.
        scale: The (x, y) factor on the size of a box. It leaves out the slight stretch to whole cells, so that the
            paper's square boxes stay square.
        mirror: Whether left and right change places.
    """

    photo: Photo
    crop: Box
    size: tuple[int, int]
    scale: tuple[float, float]
    mirror: bool = False

    @classmethod
    def of(
        cls,
        photo: Photo,
        crop: Box | None = None,
        side: float = OBJECT_SIDE,
        *,
        mirror: bool = False,
        most_cells: int = MAX_CELLS,
    ) -> "View":
        """A crop, or the whole photo, with its short side scaled to `side`, or to less if it exceeds `most_cells`."""
        crop, (width, height) = _inside(photo, crop)
        scale = min(side / min(width, height), CELL * math.sqrt(most_cells / (width * height)))
        rows, columns = (max(round(length * scale / CELL), 2) for length in (height, width))
        return cls(photo, crop, (rows * CELL, columns * CELL), (scale, scale), mirror)

    @classmethod
    def in_cells(cls, photo: Photo, crop: Box | None, cells: int, step: int = 1) -> "View":
        """A crop, or the whole photo, in at most so many cells and with about its own aspect.

        One that is a little longer than a multiple of `step` cells shrinks to that.
        """
        crop, (width, height) = _inside(photo, crop)
        rows = int(np.clip(round(math.sqrt(cells * height / width)), 2, cells // 2))
        shape = np.array([rows, cells // rows])
        if (shrink := shape.max() // step * step / shape.max()) >= _LEAST_SHRINK:
            shape = np.rint(shape * shrink).clip(2).astype(int)
        size = int(shape[0]) * CELL, int(shape[1]) * CELL
        return cls(photo, crop, size, (size[1] / width, size[0] / height))

    @classmethod
    def warped(cls, photo: Photo, crop: Box | None = None, side: int = OBJECT_SIDE, *, mirror: bool = False) -> "View":
        """A crop, or the whole photo, stretched to a square."""
        crop, (width, height) = _inside(photo, crop)
        return cls(photo, crop, (side, side), (side / width, side / height), mirror)

    @property
    def key(self) -> str:
        """Equal for views with equal pixels."""
        return repr((self.photo.digest, self.crop, self.size, self.mirror))

    def render(self, zoom: float = 1) -> np.ndarray:
        """The view as uint8 (height, width, 3), `zoom` times its working size."""
        height, width = (round(length * zoom) for length in self.size)
        image = Image.fromarray(self.photo.read()).resize((width, height), Image.Resampling.BICUBIC, self.crop)
        return np.asarray(image)[:, :: -1 if self.mirror else 1]

    def from_photo(self, boxes: Boxes) -> Boxes:
        centers = (box_ops.centers(boxes) - np.array(self.crop[:2])) * self._stretch
        return box_ops.around(self._mirrored(centers), box_ops.sizes(boxes) * np.array(self.scale))

    def to_photo(self, boxes: Boxes) -> Boxes:
        """Boxes of the working frame in the photo's pixels. It takes NumPy or JAX arrays, traced ones too."""
        centers = self._mirrored(box_ops.centers(boxes)) / self._stretch + np.array(self.crop[:2])
        return box_ops.around(centers, box_ops.sizes(boxes) / np.array(self.scale))

    @property
    def _stretch(self) -> np.ndarray:
        return self.size[::-1] / box_ops.sizes(np.array(self.crop))

    def _mirrored(self, points: Boxes) -> Boxes:
        return points * np.array([-1, 1]) + np.array([self.size[1], 0]) if self.mirror else points


def _inside(photo: Photo, crop: Box | None) -> tuple[Box, tuple[float, float]]:
    """The crop, cut to the photo but at least a pixel large, and its width and height."""
    x0, y0, x1, y1 = crop or (0, 0, photo.width, photo.height)
    x0, y0 = float(np.clip(x0, 0, photo.width - 1)), float(np.clip(y0, 0, photo.height - 1))
    x1, y1 = float(np.clip(x1, x0 + 1, photo.width)), float(np.clip(y1, y0 + 1, photo.height))
    return (x0, y0, x1, y1), (x1 - x0, y1 - y0)
