"""Rules for the primitives that compute: element by element, along axes, and in products."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.core import JaxprEqn

from vcjax.exporters.onnx.graph import Graph, Rule, Value, held_as, result, stated_as, untranslatable
from vcjax.exporters.onnx.layout import rearranged, transposed


def wide(dtype: np.dtype) -> np.dtype:
    """Runtimes have few operators for booleans and narrow integers, so those are computed in int32."""
    return np.dtype(np.int32) if held_as(dtype).itemsize < 4 else held_as(dtype)


def narrowed(graph: Graph, name: str, dtype: np.dtype) -> str:
    """Undoes `wide`. An integer wraps round, as it does in JAX."""
    return name if wide(dtype) == held_as(dtype) else graph.cast(name, dtype)


def _elementwise(operator: str, **attributes: Any) -> Rule:
    def rule(graph: Graph, equation: JaxprEqn, *operands: Value) -> str:
        dtype = result(equation).dtype
        name = graph.node(operator, *(graph.cast(value, wide(dtype)) for value in operands), **attributes)
        return narrowed(graph, name, dtype)

    return rule


def _comparison(operator: str) -> Rule:
    return lambda graph, _, *operands: graph.node(operator, *(graph.cast(own, wide(own.dtype)) for own in operands))


def _logic(operator: str) -> Rule:
    return lambda graph, _, *operands: graph.node("Bitwise" * (operands[0].dtype != bool) + operator, *operands)


def _division(operator: str, **attributes: Any) -> Rule:
    """JAX lets an integer be divided by zero, as in an empty slot, where a runtime would stop."""

    def rule(graph: Graph, equation: JaxprEqn, dividend: Value, divisor: Value) -> str:
        if jnp.issubdtype(divisor.dtype, jnp.integer):
            (divisor,) = graph.call(lambda divisor: divisor + (divisor == 0), divisor)
        return _elementwise(operator, **attributes)(graph, equation, dividend, divisor)  # type: ignore[return-value]

    return rule


def _convert(graph: Graph, equation: JaxprEqn, operand: Value) -> str:
    """Features are rounded to float16 as in training. bfloat16 only saves time, which here it would not."""
    dtype = result(equation).dtype
    return graph.cast(graph.cast(operand, dtype) if dtype == np.float16 else operand, held_as(dtype))


def _reinterpret(graph: Graph, equation: JaxprEqn, operand: Value) -> str:
    types = operand.dtype, result(equation).dtype
    if types[0].itemsize != types[1].itemsize or not all(jnp.issubdtype(own, jnp.integer) for own in types):
        raise untranslatable("bitcast_convert_type, other than to change a sign")
    return graph.cast(operand, types[1])


def _select(graph: Graph, equation: JaxprEqn, which: Value, *cases: Value) -> str:
    dtype = result(equation).dtype
    chosen = graph.cast(cases[0], wide(dtype))
    for index, case in enumerate(cases[1:], start=1):
        (taken,) = [which] if which.dtype == bool else graph.call(lambda which, index=index: which == index, which)
        chosen = graph.node("Where", taken, graph.cast(case, wide(dtype)), chosen)
    return narrowed(graph, chosen, dtype)


def _round(graph: Graph, equation: JaxprEqn, operand: Value) -> str:
    if equation.params["rounding_method"] == jax.lax.RoundingMethod.TO_NEAREST_EVEN:
        return graph.node("Round", operand)
    return graph.call(lambda x: jnp.sign(x) * jnp.floor(abs(x) + 0.5), operand)[0].name


def _integer_power(x: Array, *, y: int) -> Array:
    power = functools.reduce(jnp.multiply, [x] * abs(y)) if y else jnp.ones_like(x)
    return 1 / power if y < 0 else power


def _shift_right(graph: Graph, equation: JaxprEqn, operand: Value, bits: Value) -> str:
    """ONNX shifts only unsigned integers. A negative one is inverted before and after."""

    def shift(operand: Array, bits: Array) -> Array:
        sign = -(operand < 0).astype(operand.dtype)
        return jax.lax.div(operand ^ sign, jnp.round(2.0**bits).astype(operand.dtype)) ^ sign

    return graph.call(shift, operand, bits)[0].name


def _reduction(operator: str) -> Rule:
    def rule(graph: Graph, equation: JaxprEqn, operand: Value) -> str:
        if not (axes := equation.params["axes"]):
            return operand.name
        name = graph.node(operator, graph.cast(operand, wide(operand.dtype)), axes, keepdims=0)
        return narrowed(graph, name, operand.dtype)

    return rule


def _place_of(operator: str) -> Rule:
    def rule(graph: Graph, equation: JaxprEqn, operand: Value) -> str:
        (axis,), values = equation.params["axes"], graph.cast(operand, wide(operand.dtype))
        return graph.cast(graph.node(operator, values, axis=axis, keepdims=0), result(equation).dtype)

    return rule


def _cumulative_sum(graph: Graph, equation: JaxprEqn, operand: Value) -> str:
    axis, reverse = np.int64(equation.params["axis"]), int(equation.params["reverse"])
    name = graph.node("CumSum", graph.cast(operand, wide(operand.dtype)), axis, reverse=reverse)
    return narrowed(graph, name, operand.dtype)


def _running(combine: Callable[[Array, Array], Array]) -> Rule:
    """ONNX accumulates only sums. Here each step doubles how far back a value has looked."""

    def run(x: Array, *, axis: int, reverse: bool) -> Array:
        order = slice(None, None, -1 if reverse else 1)
        x = jnp.moveaxis(x, axis, 0)[order]
        for step in range((len(x) - 1).bit_length()):
            x = jnp.concatenate([x[: 2**step], combine(x[2**step :], x[: -(2**step)])])
        return jnp.moveaxis(x[order], 0, axis)

    return stated_as(run)


def _angle(y: Array, x: Array) -> Array:
    slope = jnp.where(y == 0, 0, y / x)
    return jnp.arctan(slope) + jnp.where(x < 0, jnp.where(y < 0, -jnp.pi, jnp.pi), 0)


def _pooling(combine: Callable[[Array, Array], Array], neutral: float) -> Rule:
    def pool(x: Array, *, window_dimensions: Any, window_strides: Any, padding: Any, **dilations: Any) -> Array:
        if any(step != 1 for steps in dilations.values() for step in steps):
            raise untranslatable("reduce_window with dilation")
        x = jnp.pad(x, padding, constant_values=neutral)
        extents = np.subtract(x.shape, window_dimensions) + 1
        starts = itertools.product(*map(range, window_dimensions))
        return functools.reduce(combine, (jax.lax.slice(x, own, own + extents, window_strides) for own in starts))

    return stated_as(pool)


def _dot(graph: Graph, equation: JaxprEqn, left: Value, right: Value, numbers: Any = None) -> str:
    (summed, batch), output = numbers or equation.params["dimension_numbers"], result(equation)

    def matrices(side: int, value: Value) -> Value:
        free = [axis for axis in range(len(value.shape)) if axis not in (*summed[side], *batch[side])]
        groups = [summed[side], free] if side else [free, summed[side]]
        groups = [batch[side], *groups] if batch[side] else groups
        shape = [math.prod(value.shape[axis] for axis in group) for group in groups]
        return rearranged(graph, value, [*itertools.chain(*groups)], shape)

    factors = matrices(0, left), matrices(1, right)
    if left.dtype in (np.uint8, np.int8) and (right.dtype, output.dtype) == (np.int8, np.int32):
        zero = np.uint8(128 * (left.dtype == np.int8))
        product = graph.node("MatMulInteger", *graph.call(_safe_bytes, *factors), zero)
    else:
        product = graph.node("MatMul", *(graph.cast(own, wide(output.dtype)) for own in factors))
        product = narrowed(graph, product, output.dtype)
    return graph.node("Reshape", product, output.shape, allowzero=int(0 in output.shape))


def _safe_bytes(left: Array, right: Array) -> tuple[Array, Array]:
    """Unsigned by signed bytes, which ONNX Runtime is quickest with, and the latter as two halves that add up.

    Without VNNI it sums pairs of products in 16 bits, which whole weights would overflow.
    """
    left, half = left if left.dtype == np.uint8 else left.astype(np.uint8) ^ np.uint8(128), right >> 1
    return jnp.concatenate([left, left], axis=-1), jnp.concatenate([half, right - half], axis=-2)


def _unsigned_product(graph: Graph, equation: JaxprEqn, left: Value, right: Value) -> str:
    return _dot(graph, equation, left, right, (([len(left.shape) - 1], [1]), ([], [])))


def _convolve(graph: Graph, equation: JaxprEqn, maps: Value, kernel: Value) -> str:
    own, (of_maps, of_kernel, of_output) = equation.params, equation.params["dimension_numbers"]
    pads: Sequence[int] = [int(pad) for ends in zip(*own["padding"], strict=True) for pad in ends]
    if max(*own["lhs_dilation"], own["batch_group_count"]) > 1 or min(pads) < 0:
        raise untranslatable("transposed convolution")
    name = graph.node(
        "Conv",
        transposed(graph, maps, of_maps),
        transposed(graph, kernel, of_kernel),
        strides=own["window_strides"],
        pads=pads,
        dilations=own["rhs_dilation"],
        group=own["feature_group_count"],
    )
    return graph.node("Transpose", name, perm=np.argsort(of_output).tolist())


_NAMESAKES = "Abs Acos Add Asin Atan Ceil Cos Erf Exp Floor Log Max Min Mul Neg Pow Sign Sin Sqrt Sub Tanh"

RULES: dict[str, Rule] = {
    **{operator.lower(): _elementwise(operator) for operator in _NAMESAKES.split()},
    **{operator.lower(): _logic(operator) for operator in ("And", "Or", "Xor", "Not")},
    **{f"reduce_{kind.lower()}": _reduction(f"Reduce{kind}") for kind in ("Sum", "Prod", "Max", "Min")},
    "div": _division("Div"),
    "rem": _division("Mod", fmod=1),
    "eq": _comparison("Equal"),
    "lt": _comparison("Less"),
    "le": _comparison("LessOrEqual"),
    "gt": _comparison("Greater"),
    "ge": _comparison("GreaterOrEqual"),
    "ne": stated_as(lambda x, y: ~(x == y)),
    "is_finite": stated_as(lambda x: abs(x) < jnp.inf),
    "clamp": stated_as(lambda least, x, most: jnp.minimum(jnp.maximum(x, least), most)),
    "square": stated_as(lambda x: x * x),
    "integer_pow": stated_as(_integer_power),
    "rsqrt": stated_as(lambda x, **_: 1 / jnp.sqrt(x)),
    "logistic": stated_as(lambda x, **_: 1 / (1 + jnp.exp(-x))),
    "log1p": stated_as(lambda x, **_: jnp.log(1 + x)),
    "expm1": stated_as(lambda x, **_: jnp.exp(x) - 1),
    "erfc": stated_as(lambda x, **_: 1 - jax.lax.erf(x)),
    "exp2": stated_as(lambda x, **_: 2.0**x),
    "tan": stated_as(lambda x, **_: jnp.sin(x) / jnp.cos(x)),
    "atan2": stated_as(_angle),
    "round": _round,
    "shift_right_arithmetic": _shift_right,
    "convert_element_type": _convert,
    "bitcast_convert_type": _reinterpret,
    "select_n": _select,
    "reduce_or": stated_as(lambda x, *, axes, **_: x.sum(axes) > 0),
    "reduce_and": stated_as(lambda x, *, axes, **_: (~x).sum(axes) == 0),
    "argmax": _place_of("ArgMax"),
    "argmin": _place_of("ArgMin"),
    "cumsum": _cumulative_sum,
    "cummax": _running(jnp.maximum),
    "cummin": _running(jnp.minimum),
    "cumprod": _running(jnp.multiply),
    "reduce_window_max": _pooling(jnp.maximum, -np.inf),
    "reduce_window_sum": _pooling(jnp.add, 0),
    "dot_general": _dot,
    "unsigned_product": _unsigned_product,
    "conv_general_dilated": _convolve,
}
