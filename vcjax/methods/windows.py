"""Windows of one shape on views of any shape, partly blanked. They say which cells to take, and hold none."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import jax
import numpy as np
from jaxtyping import Bool, Float, Int, PRNGKeyArray

from vcjax.geometry import boxes as box_ops
from vcjax.methods.base import Sample, TrainingSet
from vcjax.voting.targets import Labels

Tree = TypeVar("Tree")

BATCH = 8

_QUANTILE_OF_SHAPES = 0.8
_LONGEST_SIDE, _LONGEST_SIDE_IN_DETAIL = 26, 16
_ON_A_LABEL = 0.8  # The share of windows that are put on a label, rather than anywhere.

_CLEAR_VIEWS, _CLEAR_PAIRS, _CLEAR_SCENES = 0.15, 0.6, 0.8
_EMPTY_VIEWS = 0.03
_LEAST_BLANKED, _MOST_BLANKED = 0.15, 0.92
_BLOB_WAVES = 12
_BLOB_FREQUENCY = 0.25  # Radians a cell, which makes blobs about half as wide as an object.

_MOST_HIDDEN_IN_KEPT = 0.8
_BLANKED_AGAIN = 0.3  # Of the views that have an occluder.

_LOOSE_VIEWS = 0.15
_FURTHEST_SLIP = 5
_PAIRED_VIEWS = 0.2


class Window(NamedTuple):
    """A piece of one view.

    Attributes:
        sample: The view's number.
        cells: The place of each cell among the view's, counted row by row; or -1 outside the view.
        valid: The cells that are not padding.
        kept: The cells that the head may read.
        neighbour: The number and the `cells` of another view, which fills the rest of the window.
    """

    sample: int
    cells: Int[np.ndarray, "rows columns"]
    valid: Bool[np.ndarray, "rows columns"]
    kept: Bool[np.ndarray, "rows columns"]
    neighbour: tuple[int, Int[np.ndarray, "rows columns"]] | None = None

    def cut(self, values: np.ndarray) -> np.ndarray:
        """Its part of any map of the view's cells, with zeros outside the view."""
        taken = values.reshape(-1, *values.shape[2:])[self.cells]
        taken[self.cells < 0] = 0
        return taken


class Sampler:
    """Draws the windows of any step from its index alone, so that a resumed run repeats an uninterrupted one.

    Args:
        key: Decides every batch.
        training: The views.
        hide: Whether to blank cells, to move some objects off the frame, and to set some side by side.
    """

    def __init__(self, key: PRNGKeyArray, training: TrainingSet, *, hide: bool = False) -> None:
        self._seed = np.asarray(jax.random.key_data(key)).tolist()
        self._training, samples = training, training.samples
        self._hide = hide
        self._counts = np.bincount(np.concatenate([sample.parts for sample in samples]).astype(int))
        longest = _LONGEST_SIDE_IN_DETAIL if samples[0].detail else _LONGEST_SIDE
        shapes = [sample.shape for sample in samples]
        self.shape = np.quantile(shapes, _QUANTILE_OF_SHAPES, axis=0).astype(int).clip(max=longest)

    def __call__(self, index: int, among: Sequence[int] | None = None) -> list[Window]:
        """Windows on all views, or `among` some. Each is used once before any is used again."""
        among = range(len(self._training.samples)) if among is None else among
        drawn = []
        for place in range(index * BATCH, (index + 1) * BATCH):
            epoch, turn = divmod(place, len(among))
            number = among[np.random.default_rng([*self._seed, 0, epoch]).permutation(len(among))[turn]]
            random, sample = np.random.default_rng([*self._seed, 1, place]), self._training.samples[number]
            whole = self._hide and sample.object_box is not None and not sample.detail
            paired = whole and random.random() < _PAIRED_VIEWS
            drawn.append(self._pair(random, number, random.choice(among)) if paired else self._window(random, number))
        return drawn

    def _window(self, random: np.random.Generator, number: int) -> Window:
        sample = self._training.samples[number]
        # A crop's edges tell where its object is. In a scene they do not, and the object lies among blank cells.
        loose = self._hide and sample.object_box is not None and random.random() < _LOOSE_VIEWS
        slip = loose * np.minimum(_FURTHEST_SLIP, np.minimum(self.shape, sample.shape) // 3)
        cells, kept = self._cells(random, sample, self._corner(random, sample) + random.integers(-slip, slip + 1))
        if self._hide and (sample.hidden is None or random.random() < _BLANKED_AGAIN):
            kept = _blank(random, kept, _CLEAR_SCENES if sample.detail else _CLEAR_VIEWS)
        return Window(number, cells, (cells >= 0) | loose, kept)

    def _pair(self, random: np.random.Generator, left: int, right: int) -> Window:
        """Two objects side by side, from which the head learns where one ends without the help of a crop's edge."""
        first, second = self._training.samples[left], self._training.samples[right]
        seam = random.integers(self.shape[1] // 4, self.shape[1] - self.shape[1] // 4 + 1)
        cells, kept = self._cells(random, first, np.array([self._corner(random, first)[0], first.shape[1] - seam]))
        others, also_kept = self._cells(random, second, np.array([self._corner(random, second)[0], -seam]))
        kept = _blank(random, kept | also_kept, _CLEAR_PAIRS)
        return Window(left, cells, (cells >= 0) | (others >= 0), kept, (right, others))

    def _cells(self, random: np.random.Generator, sample: Sample, corner: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The `Window.cells` from a (row, column) on, and those of them that a gate might let pass."""
        rows, columns = np.indices(tuple(self.shape)) + corner[:, None, None]
        inside = (rows >= 0) & (rows < sample.shape[0]) & (columns >= 0) & (columns < sample.shape[1])
        cells = np.where(inside, rows * sample.shape[1] + columns, -1)
        if sample.hidden is None:
            return cells, inside
        return cells, inside & (sample.hidden.ravel()[cells] <= random.uniform(0, _MOST_HIDDEN_IN_KEPT))

    def _corner(self, random: np.random.Generator, sample: Sample) -> np.ndarray:
        """Most windows hold the centre of some label, which is more often one of a rare part."""
        first, last = np.zeros(2, int), np.maximum(sample.shape - self.shape, 0)
        if len(sample.parts) and random.random() < _ON_A_LABEL:
            centers = box_ops.centers(sample.boxes)[:, ::-1] / self._training.lattice.stride
            rarity = (np.all((centers > 0) & (centers < sample.shape), axis=1) + 1e-6) / self._counts[sample.parts]
            center = random.choice(centers, p=rarity / rarity.sum())
            first, last = (np.round(center - share * self.shape).astype(int).clip(0, last) for share in (0.8, 0.2))
        return random.integers(first, last + 1)


def labels(sample: Sample, stride: float) -> Labels:
    """A view's labels, in its cells."""
    count = len(sample.boxes)
    return Labels(
        boxes=sample.boxes / stride,
        parts=sample.parts,
        points=np.zeros(count, bool) if sample.points is None else sample.points,
        masks=sample.masks or [None] * count,
        objects=_objects(sample) / stride,
        labelled=sample.labelled,
        ignored=sample.ignored / stride,
    )


def stacked(trees: Sequence[Tree]) -> Tree:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


def typical_sizes(training: TrainingSet) -> Float[np.ndarray, "parts+1 2"]:
    """The median (width, height) in cells of each part; and last of the objects, which is 0 if none is known."""
    samples, stride = training.samples, training.lattice.stride
    sizes = np.concatenate([box_ops.sizes(sample.boxes) for sample in samples]) / stride
    parts = np.concatenate([sample.parts for sample in samples])
    groups = [sizes[parts == part] for part in range(training.num_parts)]
    medians = [np.median(group, axis=0) if len(group) else (1, 1) for group in groups]
    objects = np.concatenate([box_ops.sizes(np.unique(_objects(sample), axis=0)) for sample in samples]) / stride
    objects = objects[objects.any(-1)]
    return np.array([*medians, np.median(objects, axis=0) if len(objects) else (0, 0)], np.float32)


def _objects(sample: Sample) -> Float[np.ndarray, "boxes 4"]:
    if sample.objects is not None:
        return sample.objects
    return np.broadcast_to(0.0 if sample.object_box is None else sample.object_box, sample.boxes.shape)


def _blank(random: np.random.Generator, cells: np.ndarray, clear: float) -> np.ndarray:
    """The `cells` that are left by blobs: the troughs of a sum of random waves. A share of views stays `clear`."""
    kind = random.random()
    if kind < clear or not cells.any():
        return cells
    if kind > 1 - _EMPTY_VIEWS:
        return np.zeros_like(cells)
    frequencies = random.normal(0, _BLOB_FREQUENCY, (2, _BLOB_WAVES))
    phases = np.moveaxis(np.indices(cells.shape), 0, -1) @ frequencies + random.uniform(0, 2 * np.pi, _BLOB_WAVES)
    field = np.cos(phases).sum(-1)
    return cells & (field >= np.quantile(field[cells], random.uniform(_LEAST_BLANKED, _MOST_BLANKED)))
