"""The cells of many views, and their targets, as rows that stay on the devices. A batch is then only row numbers."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float

from vcjax.arrays import AnyArray
from vcjax.methods import windows
from vcjax.methods.base import Driver, Sample
from vcjax.methods.windows import Window
from vcjax.voting.targets import Targets


class Rows(NamedTuple):
    """All that is known of some cells."""

    features: Float[AnyArray, "*cells channels"]
    detail: Float[AnyArray, "*cells details"] | None
    targets: Targets


class Lesson(NamedTuple):
    """The windows of one step."""

    rows: Rows
    valid: Bool[AnyArray, "n rows columns"]
    kept: Bool[AnyArray, "n rows columns"]


class Table:
    """Some views' rows, after one row for all that is outside a view.

    Args:
        samples: The views, by their number.
        draw: Gives a view's targets, cell by cell.
        blank: The targets of one cell that shows nothing.
        driver: Says where the devices are.
    """

    def __init__(
        self, samples: dict[int, Sample], draw: Callable[[Sample], Targets], blank: Targets, driver: Driver
    ) -> None:
        starts = np.cumsum([1, *(np.prod(sample.shape) for sample in samples.values())])
        self._starts, self._driver = dict(zip(samples, starts[:-1], strict=True)), driver
        columns: list[np.ndarray] = []
        for number, sample in samples.items():
            leaves, tree = jax.tree.flatten(rows(sample, draw))
            columns = columns or [np.zeros((starts[-1], *leaf.shape[2:]), leaf.dtype) for leaf in leaves]
            for column, leaf in zip(columns, leaves, strict=True):
                column[self._starts[number] :][: np.prod(sample.shape)] = leaf.reshape(-1, *leaf.shape[2:])
        table = jax.tree.unflatten(tree, columns)
        jax.tree.map(lambda column, row: np.copyto(column[0], row[0, 0]), table.targets, blank)
        # An axis of one cannot be split, so each device gets all the rows.
        self._rows = driver.shard(jax.tree.map(lambda column: column[None], table))

    def take(self, batch: Sequence[Window]) -> Lesson:
        def numbered(window: Window) -> tuple[np.ndarray, ...]:
            cells = np.where(window.cells < 0, 0, self._starts[window.sample] + window.cells).astype(np.int32)
            if window.neighbour:
                sample, others = window.neighbour
                cells[others >= 0] = self._starts[sample] + others[others >= 0]
            # With no evidence left, the frame alone must not conjure up parts.
            return cells, cells * window.kept.any(), window.valid, window.kept

        cells, taught, valid, kept = self._driver.shard(windows.stacked([*map(numbered, batch)]))
        return Lesson(_take(self._rows, cells, taught), valid, kept)


def rows(sample: Sample, draw: Callable[[Sample], Targets]) -> Rows:
    return Rows(sample.read(), sample.detail() if sample.detail else None, draw(sample))


@jax.jit
def _take(table: Rows, cells: jax.Array, taught: jax.Array) -> Rows:
    features, detail = jax.tree.map(lambda column: column[0, cells], table[:2])
    return Rows(features, detail, jax.tree.map(lambda column: column[0, taught], table.targets))
