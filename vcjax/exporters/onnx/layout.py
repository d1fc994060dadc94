"""Rules for the primitives that move values to places which are known beforehand."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.core import JaxprEqn

from vcjax.exporters.onnx.graph import Graph, Rule, Value, result, stated_as, untranslatable


def reshaped(graph: Graph, value: Value, shape: Sequence[int]) -> Value:
    if value.shape == (shape := tuple(shape)):
        return value
    return Value(graph.node("Reshape", value, shape, allowzero=int(0 in shape)), shape, value.dtype)


def transposed(graph: Graph, value: Value, order: Sequence[int]) -> Value:
    shape = tuple(value.shape[axis] for axis in order)
    if (moved := [axis for axis in order if value.shape[axis] != 1]) == sorted(moved):
        return reshaped(graph, value, shape)
    return Value(graph.node("Transpose", value, perm=[*map(int, order)]), shape, value.dtype)


def rearranged(graph: Graph, value: Value, order: Sequence[int], shape: Sequence[int]) -> Value:
    return reshaped(graph, transposed(graph, value, order), shape)


def _expanded(graph: Graph, value: Value, axes: Sequence[int], shape: tuple[int, ...]) -> str:
    """The value's own axes become `axes` of the result."""
    lengths = dict(zip(axes, value.shape, strict=True))
    value = rearranged(graph, value, np.argsort(axes).tolist(), [lengths.get(axis, 1) for axis in range(len(shape))])
    return value.name if value.shape == shape else graph.node("Expand", value, shape)


def _broadcast(graph: Graph, equation: JaxprEqn, operand: Value) -> str:
    return _expanded(graph, operand, equation.params["broadcast_dimensions"], result(equation).shape)


def _iota(graph: Graph, equation: JaxprEqn) -> str:
    axis, output = equation.params["dimension"], result(equation)
    return _expanded(graph, graph.constant(np.arange(output.shape[axis]), output.dtype), [axis], output.shape)


def _reshape(graph: Graph, equation: JaxprEqn, operand: Value) -> str:
    order = equation.params["dimensions"] or range(len(operand.shape))
    return rearranged(graph, operand, order, result(equation).shape).name


def _slice(graph: Graph, equation: JaxprEqn, operand: Value) -> str:
    own, axes = equation.params, [*range(len(operand.shape))]
    steps = own["strides"] or [1] * len(axes)
    return graph.node("Slice", operand, own["start_indices"], own["limit_indices"], axes, steps)


def _reverse(graph: Graph, equation: JaxprEqn, operand: Value) -> str:
    axes = equation.params["dimensions"]
    back = [-1] * len(axes)
    return graph.node("Slice", operand, back, [-1 - operand.shape[axis] for axis in axes], axes, back)


def _pad(graph: Graph, equation: JaxprEqn, operand: Value, fill: Value) -> str:
    before, after, between = zip(*equation.params["padding_config"], strict=True)
    if any(between):
        raise untranslatable("pad between elements")
    return graph.node("Pad", operand, before + after, fill)


def _split(graph: Graph, equation: JaxprEqn, operand: Value) -> list[str]:
    sizes = equation.params["sizes"]
    return graph.nodes("Split", len(sizes), operand, sizes, axis=equation.params["axis"])


def _unstack(x: Array, *, axis: int, **_: Any) -> list[Array]:
    return [piece.squeeze(axis) for piece in jnp.split(x, x.shape[axis], axis)]


def _unchanged(graph: Graph, equation: JaxprEqn, *operands: Value) -> list[str]:
    return [own.name for own in operands]


_IDENTITIES: dict[str, Rule] = dict.fromkeys(
    ("copy", "device_put", "name", "optimization_barrier", "sharding_constraint", "stop_gradient"), _unchanged
)

RULES: dict[str, Rule] = {
    "broadcast_in_dim": _broadcast,
    "iota": _iota,
    "reshape": _reshape,
    "squeeze": lambda graph, equation, operand: reshaped(graph, operand, result(equation).shape).name,
    "transpose": lambda graph, equation, operand: transposed(graph, operand, equation.params["permutation"]).name,
    "slice": _slice,
    "rev": _reverse,
    "pad": _pad,
    "concatenate": lambda graph, equation, *pieces: graph.node("Concat", *pieces, axis=equation.params["dimension"]),
    "split": _split,
    "stack": stated_as(lambda *pieces, axis: jnp.concatenate([jnp.expand_dims(own, axis) for own in pieces], axis)),
    "unstack": stated_as(_unstack),
    "tile": lambda graph, equation, operand: graph.node("Tile", operand, equation.params["reps"]),
}
RULES |= _IDENTITIES
