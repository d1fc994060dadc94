"""Products of bytes. Weights are rounded once, row by row, and inputs on the fly, so nothing is calibrated."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters import batching, mlir
from jaxtyping import Array, Float, Int8, Int32, UInt8

from vcjax.backbones.network import Params
from vcjax.backbones.precision import has_vnni, product


def quantized(weight: Float[Array | np.ndarray, "*stack outputs inputs"]) -> Params:
    """A matrix as whole `levels` from -127 to 127, each row's `step`, and each row's `total` of levels."""
    weight = np.ascontiguousarray(weight)
    step = np.maximum(np.abs(weight).max(-1), 1e-30) / 127
    levels = np.rint(weight / step[..., None])
    return {"levels": levels.astype(np.int8), "step": step, "total": levels.sum(-1)}


@jax.custom_jvp
def dense(inputs: Float[Array, "*batch inputs"], weight: Params) -> Float[Array, "*batch outputs"]:
    """`inputs @ weight.T`. Each row of inputs is rounded to 256 levels between its own least and greatest value."""
    least = inputs.min(-1, keepdims=True)
    step = jnp.maximum(inputs.max(-1, keepdims=True) - least, 1e-30) / 255
    return multiply(to_levels(inputs - least, step), step, least, weight)


@dense.defjvp
def _differentiate_as_if_unrounded(primals: tuple[Array, Params], tangents: tuple[Array, Any]) -> tuple[Array, Array]:
    inputs, weight = primals
    return dense(inputs, weight), product("...i,oi->...o", tangents[0], weight["levels"]) * weight["step"]


def to_levels(values: Float[Array, "*shape"], step: Array) -> UInt8[Array, "*shape"]:
    """The nearest multiples of `step`, for values from 0 to 255 steps."""
    return (values * (1 / step) + 0.5).astype(jnp.uint8)


def multiply(
    levels: UInt8[Array, "*batch inputs"], step: Array, least: Array | float, weight: Params
) -> Float[Array, "*batch outputs"]:
    """`(least + step * levels) @ weight.T`."""
    if has_vnni():
        sums = _unsigned_product.bind(levels, weight["levels"])
    else:
        sums = _product(_signed(levels), weight["levels"])
        least += 128 * step
    return (step * sums + least * weight["total"]) * weight["step"]


def _signed(levels: UInt8[Array, "*shape"]) -> Int8[Array, "*shape"]:
    """Hardware without VNNI multiplies signed bytes, so there the levels count from the middle."""
    return jax.lax.bitcast_convert_type(levels ^ 128, jnp.int8)


def _product(left: Array, right: Int8[Array, "outputs inputs"]) -> Int32[Array, "*batch outputs"]:
    return jax.lax.dot_general(left, right, (((left.ndim - 1,), (1,)), ((), ())), preferred_element_type=jnp.int32)


# `_product` of unsigned by signed bytes. JAX would widen both to int32 first, which hides XLA's VNNI kernel.
_unsigned_product = Primitive("unsigned_product")


@_unsigned_product.def_abstract_eval
def _describe(left: Any, right: Any) -> Any:
    return left.update(shape=(*left.shape[:-1], right.shape[0]), dtype=np.dtype(np.int32))


def _lower(context: mlir.LoweringRuleContext, left: Any, right: Any) -> list[Any]:
    (result,) = context.avals_out
    shape = [length if isinstance(length, int) else mlir.ir.ShapedType.get_dynamic_size() for length in result.shape]
    result_type = mlir.ir.RankedTensorType.get(shape, mlir.ir.IntegerType.get_signless(32))
    axes = stablehlo.DotDimensionNumbers.get([], [], [result.ndim - 1], [1])
    return [stablehlo.dot_general(result_type, left, right, axes)]


def _lower_elsewhere(left: Array, right: Array) -> Array:
    """For a function that was traced on a CPU, and exported for other devices too."""
    return _product(_signed(left), right) + 128 * right.sum(-1, jnp.int32)


def _batch(arguments: tuple[Array, Array], axes: tuple[int | None, int | None]) -> tuple[Array, int]:
    if axes[0] is None or axes[1] is not None:
        return jax.vmap(_product, axes)(*arguments), 0
    return _unsigned_product.bind(jnp.moveaxis(arguments[0], axes[0], 0), arguments[1]), 0


_unsigned_product.def_impl(_product)
mlir.register_lowering(_unsigned_product, mlir.lower_fun(_lower_elsewhere, multiple_results=False))
mlir.register_lowering(_unsigned_product, _lower, platform="cpu")
batching.primitive_batchers[_unsigned_product] = _batch
