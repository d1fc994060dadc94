"""Cells, pixels and boxes.

Coordinates are continuous, as in COCO: pixel k spans [k, k + 1). Points are (x, y), and boxes are corners
(x0, y0, x1, y1). Array shapes are (rows, columns).
"""

from vcjax.geometry.lattice import Lattice

__all__ = ["Lattice"]
