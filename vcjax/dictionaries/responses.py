"""A dictionary's response to one view at a time. Cells go in chunks of one size, so that one shape is compiled."""

import functools
import operator
from collections.abc import Iterator

import jax
import numpy as np
from jaxtyping import Float

from vcjax.concepts import Dictionary, codes

_CHUNK = 128
_distances = jax.jit(Dictionary.distances)


def distances(dictionary: Dictionary, features: Float[np.ndarray, "*cells channels"]) -> np.ndarray:
    """`Dictionary.distances`, in NumPy."""
    cells = features.reshape(-1, features.shape[-1])
    found = np.concatenate([_distances(dictionary, chunk) for chunk, _ in _chunks(cells)])
    return found[: len(cells)].reshape(*features.shape[:-1], -1)


def firing_curve(distances: Float[np.ndarray, "cells concepts"]) -> codes.FiringCurve:
    """`codes.firing_curve`, in NumPy."""
    curves = [codes.firing_curve(chunk, valid=valid) for chunk, valid in _chunks(distances)]
    return functools.reduce(operator.add, jax.device_get(curves))


def _chunks(rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for start in range(0, max(len(rows), 1), _CHUNK):
        chunk = rows[start : start + _CHUNK]
        yield np.pad(chunk, ((0, _CHUNK - len(chunk)), (0, 0))), np.arange(_CHUNK) < len(chunk)
