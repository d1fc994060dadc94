"""Batches for a head: windows of one shape, on views of any shape."""

import dataclasses
import math
import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float, PRNGKeyArray

from vcjax.geometry import boxes as box_ops
from vcjax.learned_votes import Batch, Config, Labels, Targets

_MOST_CELLS_IN_MEMORY = 160_000  # Each takes about 4 kB.
_ON_A_LABEL = 0.8
_FURTHEST_SLIP = 5
_UNBLANKED = 0.15  # The share of covered views that keep their occluder's cells, as a gate may miss one.


class Prepared(NamedTuple):
    """One view as a batch without its first axis, whose `kept` is a real gate's; what covers it; and its labels."""

    batch: Batch
    hidden: Float[np.ndarray, "rows columns"]
    labels: Labels


class Sampler:
    """Draws any step's batch from its index alone, so that a resumed run repeats an uninterrupted one.

    Args:
        config: The fit's fields.
        prepare: Gives a view by its number.
        shapes: The (rows, columns) of all views.
        counts: How many labels each part has.
        blank: The targets of one cell that shows nothing.
    """

    def __init__(
        self,
        config: Config,
        prepare: Callable[[int], Prepared],
        shapes: Sequence[tuple[int, int]],
        counts: np.ndarray,
        blank: Targets,
    ) -> None:
        self._config, self._prepare, self._counts, self._blank = config, prepare, counts, blank
        self._cells = np.prod(shapes, axis=1)
        self._views: dict[int, Prepared] = {}
        self.shape = np.quantile(shapes, 0.8, axis=0).astype(int).clip(max=config.window)

    def batches(self, key: PRNGKeyArray, among: Sequence[int], steps: int) -> Callable[[int], Batch]:
        """A fit's batches. It goes through its views in groups that fit in memory, of which most fits have one."""
        seed, size = np.asarray(jax.random.key_data(key)).tolist(), self._config.batch
        order = np.random.default_rng(seed).permutation(among)[: steps * size]
        groups = np.array_split(order, min(math.ceil(self._cells[order].sum() / _MOST_CELLS_IN_MEMORY), len(order)))

        def batch(index: int) -> Batch:
            group = groups[index * len(groups) // steps]
            if self._cells[list({*group, *self._views})].sum() > _MOST_CELLS_IN_MEMORY:
                self._views = {number: view for number, view in self._views.items() if number in group}
            windows = self._empty(self._view(group[0]))
            for place in range(size):
                epoch, turn = divmod(index * size + place, len(group))
                random = np.random.default_rng([*seed, 1, index, place])
                number = np.random.default_rng([*seed, 0, epoch]).permutation(group)[turn]
                window = jax.tree.map(operator.itemgetter(place), windows)
                self._fill(random, window, self._view(number))
            return windows

        return batch

    def _view(self, number: int) -> Prepared:
        if number not in self._views:
            self._views[number] = self._prepare(number)
        return self._views[number]

    def _empty(self, like: Prepared) -> Batch:
        def zeros(maps: np.ndarray) -> np.ndarray:
            shape = self.shape * (len(maps) // len(like.hidden))
            return np.zeros((self._config.batch, *shape, *maps.shape[2:]), maps.dtype)

        return jax.tree.map(zeros, like.batch)

    def _fill(self, random: np.random.Generator, window: Batch, view: Prepared) -> None:
        config, corner = self._config, self._corner(random, view)
        centers = box_ops.centers(view.labels.boxes)[:, ::-1]
        if random.random() < config.loose and np.all((centers > 0) & (centers < view.hidden.shape)):
            # It lies among blank cells, as an object does in a scene that no concept explains.
            slip = np.minimum(_FURTHEST_SLIP, self.shape // 3)
            corner += random.integers(-slip, slip + 1)
            window.cells.valid[:] = True
            jax.tree.map(lambda maps, blank: np.copyto(maps, blank[0, 0]), window.targets, self._blank)
        source = view.batch
        if random.random() >= config.gated:
            most_hidden = 1 if random.random() < _UNBLANKED else random.uniform(0, 0.8)
            source = dataclasses.replace(source, kept=view.hidden <= most_hidden)
        first = np.maximum(0, -corner)
        last = np.minimum(self.shape, view.hidden.shape - corner).clip(first)

        def copy(target: np.ndarray, maps: np.ndarray) -> None:
            fine = len(maps) // len(view.hidden)
            places = tuple(map(slice, fine * first, fine * last))
            target[places] = maps[tuple(map(slice, fine * (first + corner), fine * (last + corner)))]

        jax.tree.map(copy, window, source)

    def _corner(self, random: np.random.Generator, view: Prepared) -> np.ndarray:
        """Most windows hold the centre of some label, which is more often one of a rare part."""
        shape, labels = np.array(view.hidden.shape), view.labels
        center = random.random(2) * shape
        if len(labels.parts) and random.random() < _ON_A_LABEL:
            centers = box_ops.centers(labels.boxes)[:, ::-1]
            rarity = (np.all((centers > 0) & (centers < shape), axis=1) + 1e-6) / self._counts[labels.parts]
            center = random.choice(centers, p=rarity / rarity.sum())
        return (
            np.round(center - random.uniform(0.2, 0.8, 2) * self.shape)
            .clip(0, (shape - self.shape).clip(0))
            .astype(int)
        )
