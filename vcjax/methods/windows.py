"""Training batches of one shape, cut from views of any shape, and partly blanked."""

import math
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, Int, PRNGKeyArray

from vcjax.arrays import AnyArray
from vcjax.geometry import boxes as box_ops
from vcjax.methods.base import Sample, TrainingSet
from vcjax.voting.supervision import Labels

BATCH = 8

_QUANTILE_OF_SHAPES = 0.8
_LONGEST_SIDE = 26

_CLEAR_VIEWS = 0.15
_EMPTY_VIEWS = 0.03
_LEAST_BLANKED, _MOST_BLANKED = 0.15, 0.92
_BLOB_WAVES = 12
_BLOB_FREQUENCY = 0.25  # Radians a cell, which makes blobs about half as wide as an object.

_LOOSE_VIEWS = 0.15
_FURTHEST_SLIP = 5


class Batch(NamedTuple):
    """Windows on views. Their labels are in cells.

    Attributes:
        features: Zero outside the view.
        valid: The cells that are not padding.
        kept: The cells that the head may read.
        photos: Which photo each view is of.
    """

    features: Float[AnyArray, "n rows columns channels"]
    valid: Bool[AnyArray, "n rows columns"]
    kept: Bool[AnyArray, "n rows columns"]
    photos: Int[AnyArray, " n"]
    labels: Labels


class Sampler:
    """Draws the batch of any step from its index alone, so that a resumed run repeats an uninterrupted one.

    Args:
        key: Decides every batch.
        training: The views. Each is used once before any is used again.
        hide: Whether to blank cells, and to move some objects off the frame.
    """

    def __init__(self, key: PRNGKeyArray, training: TrainingSet, *, hide: bool = False) -> None:
        self._seed = np.asarray(jax.random.key_data(key)).tolist()
        self._training = training
        self._hide = hide
        self._most_boxes = max(1, *(len(sample.boxes) for sample in training.samples))
        shapes = [sample.shape for sample in training.samples]
        self.shape = np.quantile(shapes, _QUANTILE_OF_SHAPES, axis=0).astype(int).clip(max=_LONGEST_SIDE)

    def __call__(self, index: int) -> Batch:
        windows = [self._window(place) for place in range(index * BATCH, (index + 1) * BATCH)]
        return jax.tree.map(lambda *leaves: np.stack(leaves), *windows)

    def _window(self, place: int) -> Batch:
        samples = self._training.samples
        epoch, turn = divmod(place, len(samples))
        sample = samples[np.random.default_rng([*self._seed, 0, epoch]).permutation(len(samples))[turn]]
        random = np.random.default_rng([*self._seed, 1, place])
        corner = random.integers(np.maximum(sample.shape - self.shape, 0) + 1)
        if not self._hide:
            return self._cut(sample, corner)

        # A crop's edges tell where its object is. In a scene they do not, and the object lies among blank cells.
        loose = sample.object_box is not None and random.random() < _LOOSE_VIEWS
        slip = np.minimum(_FURTHEST_SLIP, np.minimum(self.shape, sample.shape) // 3)
        window = self._cut(sample, corner + loose * random.integers(-slip, slip + 1))
        window = window._replace(kept=_blank(random, window.valid), valid=window.valid | loose)
        if window.kept.any():
            return window
        # With no evidence left, the frame alone must not conjure up parts.
        return window._replace(labels=window.labels._replace(parts=np.full_like(window.labels.parts, -1)))

    def _cut(self, sample: Sample, corner: np.ndarray) -> Batch:
        """The window whose first (row, column) is `corner` of the view."""
        cells = np.indices(tuple(self.shape)) + corner[:, None, None]
        valid = np.all((cells >= 0) & (cells < np.reshape(sample.shape, (2, 1, 1))), axis=0)
        values = sample.read()
        features = np.zeros((*self.shape, values.shape[-1]), values.dtype)
        features[valid] = values[*cells[:, valid]]

        def in_cells(boxes: np.ndarray) -> np.ndarray:
            return (boxes / self._training.lattice.stride - np.tile(corner[::-1], 2)).astype(np.float32)

        ignored = np.zeros(self.shape, bool)
        for x0, y0, x1, y1 in in_cells(sample.ignored).clip(0):
            ignored[int(y0) : math.ceil(y1), int(x0) : math.ceil(x1)] = True
        spare = (0, self._most_boxes - len(sample.boxes))
        labels = Labels(
            boxes=np.pad(in_cells(sample.boxes), [spare, (0, 0)]),
            parts=np.pad(sample.parts.astype(np.int32), spare, constant_values=-1),
            labelled=sample.labelled,
            ignored=ignored,
            objects=np.zeros(4, np.float32) if sample.object_box is None else in_cells(sample.object_box),
        )
        return Batch(features, valid, valid, np.int32(sample.photo), labels)


def typical_sizes(training: TrainingSet) -> Float[np.ndarray, "parts+1 2"]:
    """The median (width, height) in cells of each part; and last of the object, or of the view if it has none."""
    samples, stride = training.samples, training.lattice.stride
    sizes = np.concatenate([box_ops.sizes(sample.boxes) for sample in samples]) / stride
    parts = np.concatenate([sample.parts for sample in samples])
    objects = [s.shape[::-1] if s.object_box is None else box_ops.sizes(s.object_box) / stride for s in samples]
    groups = [sizes[parts == part] for part in range(training.num_parts)] + [np.array(objects)]
    return np.array([np.median(group, axis=0) if len(group) else (1, 1) for group in groups], np.float32)


def _blank(random: np.random.Generator, cells: np.ndarray) -> np.ndarray:
    """The `cells` that are left by blobs: the troughs of a sum of random waves."""
    kind = random.random()
    if kind < _CLEAR_VIEWS:
        return cells
    if kind > 1 - _EMPTY_VIEWS:
        return np.zeros_like(cells)
    frequencies = random.normal(0, _BLOB_FREQUENCY, (2, _BLOB_WAVES))
    phases = np.moveaxis(np.indices(cells.shape), 0, -1) @ frequencies + random.uniform(0, 2 * np.pi, _BLOB_WAVES)
    field = np.cos(phases).sum(-1)
    return cells & (field >= np.quantile(field[cells], random.uniform(_LEAST_BLANKED, _MOST_BLANKED)))
