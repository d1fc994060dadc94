"""Where a layer's cells lie in the image (section 4.1)."""

import dataclasses
from typing import TypeVar

import jax
import numpy as np

Coordinates = TypeVar("Coordinates", jax.Array, np.ndarray, float)


@dataclasses.dataclass(frozen=True)
class Lattice:
    """A square grid of cells that tile the image from its corner. Hashable, so it can be static under `jit`.

    >>> pool4 = Lattice(stride=16, receptive_field=100)
    >>> pool4.to_pixels(2.0)  # between pixels 39 and 40
    40.0

    Attributes:
        stride: Pixels from one cell to the next.
        receptive_field: Side of the square of pixels that a cell describes.
    """

    stride: float
    receptive_field: float

    def to_pixels(self, cells: Coordinates) -> Coordinates:
        """The centres of cells. The axes keep their order: (column, row) gives (x, y), and (row, column) (y, x)."""
        return (cells + 0.5) * self.stride

    def to_cells(self, pixels: Coordinates) -> Coordinates:
        """The inverse of `to_pixels`: a point (x, y) gives (column, row). Reverse that to index a map.

        >>> column, row = Lattice(16, 100).to_cells(np.array([88.0, 24.0])).round()
        >>> int(row), int(column)
        (1, 5)
        """
        return pixels / self.stride - 0.5

    def shape(self, height: int, width: int) -> tuple[int, int]:
        """The whole cells in an image, as (rows, columns)."""
        return int(height // self.stride), int(width // self.stride)

    def centers(self, rows: int, columns: int) -> np.ndarray:
        """The (x, y) centre of every cell, as (rows, columns, 2)."""
        cells = np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), axis=-1)
        return self.to_pixels(cells).astype(np.float32)

    def scaled(self, factor: float) -> "Lattice":
        """The same cells, measured on an image `factor` times as large."""
        return Lattice(self.stride * factor, self.receptive_field * factor)
