"""Positive and negative cells of each part: the sets T+ and T- that the paper's methods learn from."""

from collections.abc import Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from vcjax.arrays import AnyArray
from vcjax.geometry import Lattice, peaks
from vcjax.geometry import boxes as box_ops
from vcjax.methods.base import Sample, TrainingSet
from vcjax.methods.decoding import PartMaps

_VIEWS_PER_BATCH = 8
_MOST_NEGATIVES = 256
UPSAMPLING = 4


class Points(NamedTuple):
    """The (row, column) and the part of some cells. Padding has part -1."""

    cells: Int[AnyArray, "*views points 2"]
    parts: Int[AnyArray, "*views points"]


class Batch(NamedTuple):
    features: Float[AnyArray, "views rows columns channels"]
    valid: Bool[AnyArray, "views rows columns"]
    positives: Points
    negatives: Points


class Batches:
    """One pass over a training set, in batches of one shape.

    Args:
        key: Decides the negatives.
        training: The views.
        negatives: How many to draw for each positive.
        margin: How far, in working pixels, a negative is from every instance of its part.
    """

    def __init__(self, key: PRNGKeyArray, training: TrainingSet, *, negatives: int, margin: float) -> None:
        self._training, self._margin = training, margin
        self._seed = int(jax.random.bits(key))
        counts = [len(sample.parts) for sample in training.samples]
        self._positives = max(counts)
        self._negatives = int(np.clip(negatives * np.mean(counts), 1, _MOST_NEGATIVES))
        self._shape = tuple(np.max([sample.shape for sample in training.samples], axis=0))

    def __len__(self) -> int:
        return -(-len(self._training.samples) // _VIEWS_PER_BATCH)

    def __iter__(self) -> Iterator[Batch]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: int) -> Batch:
        samples = self._training.samples[index * _VIEWS_PER_BATCH :][:_VIEWS_PER_BATCH]
        features = np.zeros((_VIEWS_PER_BATCH, *self._shape, self._training.dictionary.centers.shape[1]), np.float16)
        batch = Batch(features, np.zeros(features.shape[:3], bool), _blank(self._positives), _blank(self._negatives))
        for place, sample in enumerate(samples):
            inside = place, slice(sample.shape[0]), slice(sample.shape[1])
            batch.features[inside], batch.valid[inside] = sample.read(), True
            rng = np.random.default_rng([self._seed, index, place])
            found = self._positive(sample), self._negative(sample, rng)
            for slots, points in zip((batch.positives, batch.negatives), found, strict=True):
                slots.cells[place, : len(points.parts)], slots.parts[place, : len(points.parts)] = points
        return batch

    def _positive(self, sample: Sample) -> Points:
        cells = np.rint(self._training.lattice.to_cells(box_ops.centers(sample.boxes)[:, ::-1]))
        return Points(np.clip(cells, 0, np.subtract(sample.shape, 1)).astype(int), sample.parts)

    def _negative(self, sample: Sample, rng: np.random.Generator) -> Points:
        centers = self._training.lattice.centers(*sample.shape)[:, :, None]
        gaps = np.full((self._training.num_parts, *sample.shape), np.inf)
        to_boxes = np.linalg.norm(centers - box_ops.centers(sample.boxes), axis=-1)
        np.minimum.at(gaps, sample.parts, np.moveaxis(to_boxes, -1, 0))
        # In a small view nothing may be as far as the margin. Its farthest cells have to do.
        far = gaps >= np.minimum(self._margin, 0.9 * gaps.max(axis=(1, 2), keepdims=True))
        ignored = np.all((centers >= sample.ignored[:, :2]) & (centers < sample.ignored[:, 2:]), axis=-1).any(axis=-1)
        drawn = rng.permutation(np.argwhere(far & ~ignored & sample.labelled[:, None, None]))[: self._negatives]
        return Points(drawn[:, 1:], drawn[:, 0])


def median_sizes(training: TrainingSet) -> Float[np.ndarray, "parts 2"]:
    """Each part's usual (width, height): 100 x 100 under the paper's protocol."""
    sizes = np.concatenate([box_ops.sizes(sample.boxes) for sample in training.samples])
    parts = np.concatenate([sample.parts for sample in training.samples])
    return np.array([np.median(sizes[parts == part], axis=0) for part in range(training.num_parts)], np.float32)


def part_maps(
    scores: Float[Array, "n rows columns parts"],
    valid: Bool[Array, "n rows columns"],
    lattice: Lattice,
    sizes: Float[Array, "parts 2"],
    blur: float = 0,
) -> PartMaps:
    """Interpolates scores between the cells, and puts a box of each part's usual size at each position."""
    fine = jax.vmap(lambda scores, valid: peaks.upsample(scores, valid, UPSAMPLING, blur=blur))(scores, valid)
    lattice = Lattice(lattice.stride / UPSAMPLING, lattice.receptive_field)
    boxes = box_ops.around(jnp.asarray(lattice.centers(*fine.shape[1:3]))[:, :, None], sizes)
    return PartMaps(fine, jnp.broadcast_to(boxes, (*fine.shape, 4)), lattice)


def _blank(count: int) -> Points:
    return Points(np.zeros((_VIEWS_PER_BATCH, count, 2), np.int32), np.full((_VIEWS_PER_BATCH, count), -1, np.int32))
