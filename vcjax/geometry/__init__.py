"""Cells, pixels and boxes.

Coordinates are continuous, as in COCO: pixel k spans [k, k + 1). Points are (x, y), and boxes are corners
(x0, y0, x1, y1). Array shapes are (rows, columns).
"""

from vcjax.geometry.boxes import iou
from vcjax.geometry.lattice import Lattice
from vcjax.geometry.peaks import local_maxima, suppress

__all__ = ["Lattice", "iou", "local_maxima", "suppress"]
