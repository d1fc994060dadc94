"""The pixels on which a hidden fraction is measured."""

import dataclasses
import math

import numpy as np

from vcjax.data.example import Label
from vcjax.data.photo import Photo

Window = tuple[slice, slice]  # rows, columns


@dataclasses.dataclass(frozen=True)
class Region:
    """Some pixels of a photo: those that are true in `inside`, a boolean array the size of `window`."""

    window: Window
    inside: np.ndarray

    @classmethod
    def of(cls, label: Label, photo: Photo) -> "Region | None":
        """A label's mask, or else its box, or the pixel under a point. None if no pixel of it lies in the photo."""
        if label.mask and (mask := label.mask()).any():
            rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
            window = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
            return cls(window, mask[window].copy())
        x0, y0, x1, y1 = label.box
        if label.point:
            x0, y0 = min((x0 + x1) // 2, photo.width - 1), min((y0 + y1) // 2, photo.height - 1)
            x1, y1 = x0 + 1, y0 + 1
        left, right = max(math.floor(x0), 0), min(math.ceil(x1), photo.width)
        top, bottom = max(math.floor(y0), 0), min(math.ceil(y1), photo.height)
        if right <= left or bottom <= top:
            return None
        return cls((slice(top, bottom), slice(left, right)), np.ones((bottom - top, right - left), bool))

    @classmethod
    def whole(cls, photo: Photo) -> "Region":
        return cls((slice(0, photo.height), slice(0, photo.width)), np.ones((photo.height, photo.width), bool))

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.inside))

    def hidden(self, cover: np.ndarray) -> float:
        """The share of it that lies under `cover`, a boolean array the size of the photo."""
        return int(np.count_nonzero(cover[self.window] & self.inside)) / self.area
