"""Rules for the primitives that move values to places which they are given, or which they find by sorting."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.core import JaxprEqn

from vcjax.exporters.onnx.arithmetic import narrowed, wide
from vcjax.exporters.onnx.graph import Graph, Rule, Value, result, stated_as
from vcjax.exporters.onnx.layout import rearranged, reshaped, transposed

_DROP = jax.lax.GatherScatterMode.FILL_OR_DROP


@dataclasses.dataclass(frozen=True)
class _Windows:
    """The windows of an array that a gather reads or a scatter writes, as rows of a table.

    The table has a row for each place along the axes that a window does not span, and those come first.

    Attributes:
        shape: The array's.
        sizes: A window's, along each of the array's axes.
        indexed: The axis that each component of an index is for.
        paired: The axes of the indices that run along an axis of the array, by the latter.
        dropped: The axes of a window that the gathered values, or the updates, lack.
        places: Where those values have the window's other axes.
    """

    shape: tuple[int, ...]
    sizes: Sequence[int]
    indexed: Sequence[int]
    paired: dict[int, int]
    dropped: Sequence[int]
    places: Sequence[int]

    @property
    def partial(self) -> list[int]:
        return [axis for axis, length in enumerate(self.shape) if self.sizes[axis] != length]

    @property
    def order(self) -> list[int]:
        """The array's axes, as the table has them."""
        return sorted(range(len(self.shape)), key=lambda axis: axis not in self.partial)

    def table(self, graph: Graph, array: Value) -> Value:
        rows = math.prod(self.shape[axis] for axis in self.partial)
        return rearranged(graph, array, self.order, [rows, math.prod(self.shape) // rows])

    def axes(self, rank: int) -> list[int]:
        """The axes of the gathered values or the updates, in the order that the table's rows give them."""
        kept = [axis for axis in range(len(self.shape)) if axis not in self.dropped]
        within = [self.places[kept.index(axis)] for axis in self.order if axis in kept]
        return [axis for axis in range(rank) if axis not in self.places] + within

    def rows(self, indices: Array) -> tuple[Array, Array]:
        """Each window's rows once it is moved into the array, and whether it lay there already."""
        batch = indices.shape[:-1]
        starts = {axis: jax.lax.broadcasted_iota(np.int32, batch, along) for axis, along in self.paired.items()}
        first, inside = jnp.zeros(batch, np.int32), jnp.ones(batch, bool)
        offsets: np.ndarray = np.zeros((), np.int32)
        for component, axis in enumerate(self.indexed):
            start = jax.lax.index_in_dim(indices, component, -1, keepdims=False).astype(np.int32)
            starts[axis] = start.clip(0, self.shape[axis] - self.sizes[axis])
            inside &= starts[axis] == start
        for axis in self.partial:
            first = first * self.shape[axis] + starts.get(axis, 0)
            offsets = offsets[..., None] * self.shape[axis] + np.arange(self.sizes[axis], dtype=np.int32)
        return first[..., None] + offsets.ravel(), inside


def _gather(graph: Graph, equation: JaxprEqn, array: Value, indices: Value) -> str:
    own, numbers, shape = equation.params, equation.params["dimension_numbers"], result(equation).shape
    paired = dict(zip(numbers.operand_batching_dims, numbers.start_indices_batching_dims, strict=True))
    dropped = (*numbers.collapsed_slice_dims, *paired)
    windows = _Windows(array.shape, own["slice_sizes"], numbers.start_index_map, paired, dropped, numbers.offset_dims)
    (rows, inside), table = graph.call(windows.rows, indices), windows.table(graph, array)
    values = Value(graph.node("Gather", table, rows), (*rows.shape, table.shape[1]), array.dtype)
    if own["mode"] == _DROP:
        fill = np.asarray(own["fill_value"], array.dtype)
        (values,) = graph.call(lambda inside, values: jnp.where(inside[..., None, None], values, fill), inside, values)
    axes = windows.axes(len(shape))
    return transposed(graph, reshaped(graph, values, [shape[axis] for axis in axes]), np.argsort(axes).tolist()).name


def _scatter(reduction: str) -> Rule:
    def rule(graph: Graph, equation: JaxprEqn, array: Value, indices: Value, updates: Value) -> str:
        numbers = equation.params["dimension_numbers"]
        paired = dict(zip(numbers.operand_batching_dims, numbers.scatter_indices_batching_dims, strict=True))
        dropped, places = (*numbers.inserted_window_dims, *paired), numbers.update_window_dims
        lengths = (updates.shape[place] for place in places)
        sizes = [1 if axis in dropped else next(lengths) for axis in range(len(array.shape))]
        windows = _Windows(array.shape, sizes, numbers.scatter_dims_to_operand_dims, paired, dropped, places)
        count, width = (table := windows.table(graph, array)).shape

        drops = equation.params["mode"] == _DROP

        def targets(indices: Array) -> Array:
            """What is dropped goes to a spare row."""
            rows, inside = windows.rows(indices)
            rows = jnp.where(inside[..., None], rows, count) if drops else rows
            return rows.reshape(-1, 1)

        (rows,), dtype = graph.call(targets, indices), wide(array.dtype)
        shape = rows.shape[0], width
        values = graph.cast(rearranged(graph, updates, windows.axes(len(updates.shape)), shape), dtype)
        padded = graph.node("Pad", graph.cast(table, dtype), [0, 0, 1, 0]) if drops else graph.cast(table, dtype)
        if reduction == "none":
            written = graph.node("ScatterND", padded, graph.cast(rows, np.int64), values)
        else:  # ONNX Runtime's ScatterND may work on repeats of a row in several threads at once.
            places = graph.node("Expand", rows, shape)
            written = graph.node("ScatterElements", padded, places, values, reduction=reduction)
        written = graph.node("Slice", written, [0], [count]) if drops else written
        table = table._replace(name=narrowed(graph, written, array.dtype))
        table = reshaped(graph, table, [array.shape[axis] for axis in windows.order])
        return transposed(graph, table, np.argsort(windows.order).tolist()).name

    return rule


def _dynamic_slice(graph: Graph, equation: JaxprEqn, array: Value, *starts: Value) -> str:
    def ends(*starts: Array) -> tuple[Array, Array]:
        sizes = np.array(equation.params["slice_sizes"], np.int32)
        first = jnp.stack(starts).astype(np.int32).clip(0, np.array(array.shape, np.int32) - sizes)
        return first, first + sizes

    return graph.node("Slice", array, *graph.call(ends, *starts))


def _dynamic_update_slice(array: Array, update: Array, *starts: Array) -> Array:
    axes = tuple(range(array.ndim))
    numbers = jax.lax.ScatterDimensionNumbers(axes, (), axes)
    return jax.lax.scatter(array, jnp.stack(starts), update, numbers, mode="clip")


def _top_k(graph: Graph, equation: JaxprEqn, array: Value) -> list[str]:
    own, values = equation.params, graph.cast(array, wide(array.dtype))
    best, places = graph.nodes("TopK", 2, values, [own["k"]], axis=own["axis"])
    return [narrowed(graph, best, array.dtype), graph.cast(places, np.int32)]


def _sort(graph: Graph, equation: JaxprEqn, *arrays: Value) -> list[str]:
    """TopK keeps equals in their order, so it sorts by one key after another. NaN counts as infinity."""
    axis, names = equation.params["dimension"], [array.name for array in arrays]

    def comparable(key: Array) -> Any:
        return jnp.where(jnp.isnan(key), jnp.inf, key) if jnp.issubdtype(key.dtype, jnp.floating) else key

    for index in reversed(range(equation.params["num_keys"])):
        (key,) = graph.call(comparable, arrays[index]._replace(name=names[index]))
        _, order = graph.nodes("TopK", 2, graph.cast(key, wide(key.dtype)), [key.shape[axis]], axis=axis, largest=0)
        names = [graph.node("GatherElements", name, order, axis=axis) for name in names]
    return names


RULES: dict[str, Rule] = {
    "gather": _gather,
    "scatter": _scatter("none"),
    **{f"scatter-{reduction}": _scatter(reduction) for reduction in ("add", "mul", "max", "min")},
    "dynamic_slice": _dynamic_slice,
    "dynamic_update_slice": stated_as(_dynamic_update_slice),
    "top_k": _top_k,
    "sort": _sort,
}
