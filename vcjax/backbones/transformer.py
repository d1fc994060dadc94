"""One block of a vision transformer, which ignores padded tokens."""

import math
from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from vcjax.backbones import int8
from vcjax.backbones.batching import on_cpu
from vcjax.backbones.precision import float_type, product

Tokens = Float[Array, "n tokens width"]
Heads = Float[Array, "n heads tokens head_width"]

# Attending with only so many at once makes memory grow with a photo's area, rather than with its square.
_MOST_QUERIES = 768
# A processor takes as many heads at once as keep their scores in its cache: 4 MB.
_MOST_SCORES_ON_CPU = 2**20
_KEYS_AT_ONCE = 64  # Matrix kernels are quickest with whole tiles.


class Dense(nn.Module):
    """Keeps its weight as PyTorch does, (outputs, inputs), which is quicker both to load and to multiply by."""

    outputs: int
    precision: str

    @nn.compact
    def __call__(self, inputs: Float[Array, "*batch inputs"]) -> Float[Array, "*batch outputs"]:
        bias = self.param("bias", nn.initializers.zeros, (self.outputs,))
        if self.has_variable("params", "int8"):
            return int8.dense(inputs, self.get_variable("params", "int8")) + bias
        weight = self.param("weight", nn.initializers.normal(0.02), (self.outputs, inputs.shape[-1]))
        return product("...i,oi->...o", inputs, weight, float_type(self.precision)) + bias


class Block(nn.Module):
    """Attention, then a perceptron with `hidden` units: SwiGLU if `gated`, and otherwise GELU."""

    heads: int
    hidden: int
    gated: bool
    epsilon: float
    precision: str

    @nn.compact
    def __call__(self, tokens: Tokens, valid: Bool[Array, "n tokens"]) -> Tokens:
        n, length, width = tokens.shape

        def normalized(name: str, inputs: Array) -> Array:
            return nn.LayerNorm(self.epsilon, use_fast_variance=False, name=name)(inputs)

        def dense(name: str, outputs: int, inputs: Array) -> Array:
            return Dense(outputs, self.precision, name=name)(inputs)

        qkv = dense("qkv", 3 * width, normalized("norm1", tokens))
        qkv = qkv.reshape(n, length, 3, self.heads, width // self.heads)
        queries, keys, values = (qkv[:, :, index].swapaxes(1, 2) for index in range(3))
        attended = _attend(queries, keys, values, valid, float_type(self.precision))
        tokens += dense("projection", width, attended.swapaxes(1, 2).reshape(tokens.shape))
        hidden = dense("fc1", (1 + self.gated) * self.hidden, normalized("norm2", tokens))
        return tokens + dense("fc2", width, _swiglu(hidden) if self.gated else _gelu(hidden))


def _attend(queries: Heads, keys: Heads, values: Heads, valid: Bool[Array, "n tokens"], dtype: str) -> Heads:
    n, heads, length, width = queries.shape
    steps = -(-length // _MOST_QUERIES)
    fitting = max(_MOST_SCORES_ON_CPU * steps // length**2, 1) if on_cpu() else heads
    together = max(count for count in range(1, min(fitting, heads) + 1) if heads % count == 0)

    def attend(queries: Array, keys: Array, values: Array) -> Array:
        # With two batch axes, XLA would multiply bfloat16 in float32 on a CPU.
        queries, keys, values = (jax.lax.collapse(factor, 0, 2) for factor in (queries, keys, values))
        scores = product("hqd,hkd->hqk", queries, keys, dtype)
        weights = jnp.exp(scores - jax.lax.stop_gradient(scores.max(-1, keepdims=True))).astype(dtype)
        # The softmax divides last, when there are far fewer values to divide.
        attended = product("hqk,hkd->hqd", weights, values, dtype) / weights.sum(-1, jnp.float32, keepdims=True)
        return attended.reshape(n, together, *attended.shape[1:])

    def attend_in_steps(queries: Array, keys: Array, values: Array) -> Array:
        return _in_pieces(lambda some: attend(some, keys, values), steps, 2, queries)

    def padded(factor: Array, tokens: int, channels: int = 0, value: float = 0) -> Array:
        return jnp.pad(factor, ((0, 0), (0, 0), (0, tokens), (0, channels)), constant_values=value).astype(dtype)

    # One more channel adds the mask within the product, which saves a pass over the scores.
    more = -length % _KEYS_AT_ONCE
    mask = jnp.where(jnp.pad(valid, ((0, 0), (0, more))), 0, -1e30)[:, None, :, None].astype(dtype)
    keys = jnp.where(jnp.arange(width + 2) == width, mask, padded(keys, more, 2))
    queries = padded(queries / math.sqrt(width), -length % steps, 2, 1)
    return _in_pieces(attend_in_steps, heads // together, 1, queries, keys, padded(values, more))[:, :, :length]


def _in_pieces(function: Callable[..., Array], pieces: int, axis: int, *arrays: Array) -> Array:
    """`function(*arrays)`, for one equal piece of an axis at a time."""
    if pieces == 1:
        return function(*arrays)
    shapes = [(*a.shape[:axis], pieces, a.shape[axis] // pieces, *a.shape[axis + 1 :]) for a in arrays]
    cut = [jnp.moveaxis(array.reshape(shape), axis, 0) for array, shape in zip(arrays, shapes, strict=True)]
    return jax.lax.collapse(jnp.moveaxis(jax.lax.map(lambda piece: function(*piece), cut), 0, axis), axis, axis + 2)


def _gelu(x: Array) -> Array:
    """The exact GELU. `nn.gelu` goes through erfc, which takes three times as long on a CPU."""
    return 0.5 * x * (1 + jax.lax.erf(x * math.sqrt(0.5)))


def _swiglu(x: Array) -> Array:
    gate, values = jnp.split(x, 2, axis=-1)
    return nn.silu(gate) * values
