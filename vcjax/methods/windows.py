"""Training batches of one shape, cut from views of any shape."""

from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, PRNGKeyArray

from vcjax.geometry import boxes as box
from vcjax.methods.base import Sample, TrainingSet
from vcjax.voting.supervision import Labels

_LARGEST = 28


class Batch(NamedTuple):
    features: Float[np.ndarray, "n rows columns channels"]
    valid: Bool[np.ndarray, "n rows columns"]
    labels: Labels


class Sampler:
    """Draws the batch of any step, as a function of its index alone."""

    def __init__(self, key: PRNGKeyArray, training: TrainingSet, size: int) -> None:
        self._seed = np.asarray(jax.random.key_data(key)).tolist()
        self._training = training
        self._size = size
        shapes = [sample.shape for sample in training.samples]
        self._shape = np.minimum(np.quantile(shapes, 0.75, axis=0).astype(int), _LARGEST)
        self._boxes = max(1, *(len(sample.boxes) for sample in training.samples))

    def __call__(self, index: int) -> Batch:
        random = np.random.default_rng([*self._seed, index])
        samples = self._training.samples
        cut = [self._cut(random, samples[choice]) for choice in random.integers(len(samples), size=self._size)]
        return jax.tree.map(lambda *leaves: np.stack(leaves), *cut)

    def _cut(self, random: np.random.Generator, sample: Sample) -> Batch:
        top, left = random.integers(np.maximum(sample.shape - self._shape, 0) + 1)
        rows, columns = self._shape
        window = sample.read()[top : top + rows, left : left + columns]
        margins = [(0, rows - window.shape[0]), (0, columns - window.shape[1])]

        def in_cells(corners: np.ndarray) -> np.ndarray:
            return (corners / self._training.lattice.stride - [left, top, left, top]).astype(np.float32)

        ignored = np.zeros((rows, columns), bool)
        for x0, y0, x1, y1 in in_cells(sample.ignored).clip(0):
            ignored[int(y0) : int(np.ceil(y1)), int(x0) : int(np.ceil(x1))] = True
        spare = (0, self._boxes - len(sample.boxes))
        labels = Labels(
            boxes=np.pad(in_cells(sample.boxes), [spare, (0, 0)]),
            parts=np.pad(sample.parts.astype(np.int32), spare, constant_values=-1),
            labelled=sample.labelled,
            ignored=ignored,
            objects=np.zeros(4, np.float32) if sample.object_box is None else in_cells(sample.object_box),
        )
        return Batch(np.pad(window, [*margins, (0, 0)]), np.pad(np.ones(window.shape[:2], bool), margins), labels)


def typical_sizes(training: TrainingSet) -> Float[np.ndarray, "parts+1 2"]:
    """The median (width, height) in cells of each part, and last of the object, or else of the view."""
    stride = training.lattice.stride
    sizes = np.concatenate([box.sizes(sample.boxes) for sample in training.samples]) / stride
    parts = np.concatenate([sample.parts for sample in training.samples])
    objects = [s.shape[::-1] if s.object_box is None else box.sizes(s.object_box) / stride for s in training.samples]
    groups = [sizes[parts == part] for part in range(training.num_parts)] + [np.array(objects)]
    return np.array([np.median(group, axis=0) if len(group) else (1, 1) for group in groups], np.float32)
