"""A detection's mask at its photo's size, made from a small grid without ever drawing the whole photo."""

import dataclasses
from typing import Any

import numpy as np
from PIL import Image
from pycocotools import mask as runs

from vcjax.data.example import Box


@dataclasses.dataclass(frozen=True, eq=False)
class Mask:
    """Logits on a grid that fills `box`, in a photo of some (width, height)."""

    logits: np.ndarray
    box: Box
    size: tuple[int, int]

    def cut_out(self) -> tuple[int, int, np.ndarray]:
        """The left, the top and the pixels of a piece of the photo that holds all of the mask."""
        corners, frame = np.reshape(self.box, (2, 2)), np.array(self.logits.shape[::-1])
        covered = np.argwhere(self.logits > 0)[:, ::-1]
        shares = (np.array([covered.min(0) - 1, covered.max(0) + 2]) / frame).clip(0, 1) if len(covered) else 0
        first, last = np.broadcast_to(corners[0] + shares * (corners[1] - corners[0]), (2, 2))
        first, last = np.ceil(first).clip(0, self.size), np.floor(last).clip(0, self.size)
        width, height = (last - first).clip(0).astype(int).tolist()
        if not (width and height):
            return 0, 0, np.zeros((0, 0), bool)
        inside = ((np.stack([first, last]) - corners[0]) / (corners[1] - corners[0]) * frame).clip(0, frame)
        grid = Image.fromarray(self.logits.astype(np.float32))
        pixels = grid.resize((width, height), Image.Resampling.BILINEAR, tuple(inside.ravel().tolist()))
        return int(first[0]), int(first[1]), np.asarray(pixels) > 0

    def draw(self) -> np.ndarray:
        (left, top, pixels), whole = self.cut_out(), np.zeros(self.size[::-1], bool)
        whole[top : top + pixels.shape[0], left : left + pixels.shape[1]] = pixels
        return whole

    def encode(self) -> dict[str, Any]:
        """COCO's run lengths, which go down the columns."""
        (left, top, pixels), (width, height) = self.cut_out(), self.size
        columns, rows = np.nonzero(np.diff(pixels.T, axis=1, prepend=False, append=False))
        # A run that ends at the bottom of one column and one that starts at the top of the next are the same run.
        edges, repeats = np.unique((columns + left) * height + rows + top, return_counts=True)
        counts = np.trim_zeros(np.diff([0, *edges[repeats == 1], width * height]), "b")
        packed: Any = runs.frPyObjects({"size": [height, width], "counts": counts.tolist()}, height, width)
        return {"size": [height, width], "counts": packed["counts"].decode()}
