"""Moves labels from the frame that they were drawn in to the upright photo."""

import dataclasses
import functools
from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image

from vcjax.data import decoding, shapes
from vcjax.data.example import Label
from vcjax.data.photo import Photo
from vcjax.data.shapes import Outline, Size


@dataclasses.dataclass(frozen=True)
class Frame:
    """The picture that an annotator saw.

    Attributes:
        size: Its width and height.
        orientation: The EXIF orientation that makes it upright.
        upright: The width and height of the upright photo.
    """

    size: Size
    orientation: int
    upright: Size

    @classmethod
    def of(cls, photo: Photo, stated: Size) -> "Frame":
        """Explains the size that an annotation states for a photo, or raises `ValueError`."""
        upright = photo.width, photo.height
        if _same_shape(stated, upright):
            return cls(stated, 1, upright)
        if _same_shape(stated[::-1], upright):
            if photo.orientation > 4:
                return cls(stated, photo.orientation, upright)
            cause = "it was turned, and has no EXIF orientation to say which way"
        else:
            cause = "it was cropped or stretched, or is another photo"
        raise ValueError(
            f"the labels are for a photo of {stated[0]}x{stated[1]}, "
            f"but {photo.name} is {photo.width}x{photo.height}: {cause}"
        )

    @property
    def change(self) -> str:
        """What `move` does, in words. It is empty if that is nothing."""
        size = self.size[::-1] if self.orientation > 4 else self.size
        changes = ["turned by its EXIF orientation"] * (self.orientation > 1)
        changes += [f"scaled from {size[0]}x{size[1]} to {self.upright[0]}x{self.upright[1]}"] * (size != self.upright)
        return " and ".join(changes)

    def move(self, label: Label) -> Label:
        mask: Callable[[], np.ndarray] | None = label.mask and functools.partial(self._move_mask, label.mask)
        if polygons := shapes.polygons_of(label):
            mask = Outline(list(map(self._move_points, polygons)), self.upright)
        box = label.box if label.box is shapes.NO_BOX else shapes.box_around(self._move_points(label.box))
        return dataclasses.replace(label, box=box, mask=mask)

    def _move_points(self, coordinates: Sequence[float]) -> list[float]:
        xs, ys = [x / self.size[0] for x in coordinates[::2]], [y / self.size[1] for y in coordinates[1::2]]
        if self.orientation > 4:
            xs, ys = ys, xs
        if self.orientation in (2, 3, 6, 7):
            xs = [1 - x for x in xs]
        if self.orientation in (3, 4, 7, 8):
            ys = [1 - y for y in ys]
        width, height = self.upright
        return [round(value, 9) for x, y in zip(xs, ys, strict=True) for value in (x * width, y * height)]

    def _move_mask(self, draw: Callable[[], np.ndarray]) -> np.ndarray:
        image = decoding.turn(Image.fromarray(draw()), self.orientation)
        return np.array(image.resize(self.upright, Image.Resampling.NEAREST))


def _same_shape(a: Size, b: Size) -> bool:
    """Whether the smaller could be the larger, resized and rounded to whole pixels."""
    (width, height), (large_width, large_height) = sorted((a, b))
    return abs(width * large_height - height * large_width) <= max(large_width, large_height)
