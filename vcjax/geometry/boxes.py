"""Boxes as corners (x0, y0, x1, y1). Each function takes NumPy or JAX arrays, and returns the same kind."""

from typing import TypeVar

import jax
import numpy as np

Boxes = TypeVar("Boxes", jax.Array, np.ndarray)


def centers(boxes: Boxes) -> Boxes:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def sizes(boxes: Boxes) -> Boxes:
    """Each box's (width, height)."""
    return boxes[..., 2:] - boxes[..., :2]


def around(centers: Boxes, sizes: Boxes | float) -> Boxes:
    """Boxes of the given (width, height) about (x, y) centres. The two broadcast."""
    return centers.__array_namespace__().concat([centers - sizes / 2, centers + sizes / 2], axis=-1)


def area(boxes: Boxes) -> Boxes:
    return sizes(boxes).clip(0).prod(axis=-1)


def clip(boxes: Boxes, width: float, height: float) -> Boxes:
    return boxes.clip(0, np.array([width, height, width, height]))


def intersection(first: Boxes, second: Boxes) -> Boxes:
    """The area that each of n boxes shares with each of m, as (n, m)."""
    first, second = first[..., :, None, :], second[..., None, :, :]
    return (first[..., 2:].clip(None, second[..., 2:]) - first[..., :2].clip(second[..., :2])).clip(0).prod(axis=-1)


def iou(first: Boxes, second: Boxes) -> Boxes:
    """Intersection over union of each of n boxes with each of m, as (n, m).

    Boxes are corners (x0, y0, x1, y1). One with no area overlaps nothing.

    >>> iou(np.array([[0.0, 0, 2, 2]]), np.array([[1.0, 0, 2, 2], [5, 5, 5, 5]])).tolist()
    [[0.5, 0.0]]
    """
    shared = intersection(first, second)
    return shared / (area(first)[..., :, None] + area(second)[..., None, :] - shared).clip(1e-12)
