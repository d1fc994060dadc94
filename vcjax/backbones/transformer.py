"""One block of a vision transformer, which ignores padded tokens."""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from vcjax.backbones.precision import product

Tokens = Float[Array, "n tokens width"]
Heads = Float[Array, "n heads tokens head_width"]

# Attending with only so many at once makes memory grow with a photo's area, rather than with its square.
_MOST_QUERIES = 768


class Dense(nn.Module):
    """Keeps its weight as PyTorch does, (outputs, inputs), which is quicker both to load and to multiply by."""

    outputs: int
    precision: str

    @nn.compact
    def __call__(self, inputs: Float[Array, "*batch inputs"]) -> Float[Array, "*batch outputs"]:
        weight = self.param("weight", nn.initializers.normal(0.02), (self.outputs, inputs.shape[-1]))
        bias = self.param("bias", nn.initializers.zeros, (self.outputs,))
        return product("...i,oi->...o", inputs, weight, self.precision) + bias


class Block(nn.Module):
    heads: int
    mlp_ratio: int
    epsilon: float
    precision: str

    @nn.compact
    def __call__(self, tokens: Tokens, valid: Bool[Array, "n tokens"]) -> Tokens:
        n, length, width = tokens.shape

        def normalized(name: str, inputs: Array) -> Array:
            return nn.LayerNorm(self.epsilon, use_fast_variance=False, name=name)(inputs)

        def dense(name: str, outputs: int, inputs: Array) -> Array:
            return Dense(outputs, self.precision, name=name)(inputs)

        qkv = dense("qkv", 3 * width, normalized("norm1", tokens)).reshape(
            n, length, 3, self.heads, width // self.heads
        )
        queries, keys, values = qkv.transpose(2, 0, 3, 1, 4)
        attended = _attend(queries, keys, values, valid, self.precision)
        tokens += dense("projection", width, attended.swapaxes(1, 2).reshape(tokens.shape))
        hidden = _gelu(dense("fc1", self.mlp_ratio * width, normalized("norm2", tokens)))
        return tokens + dense("fc2", width, hidden)


def _attend(queries: Heads, keys: Heads, values: Heads, valid: Bool[Array, "n tokens"], precision: str) -> Heads:
    mask = jnp.where(valid, 0.0, -jnp.inf)[:, None, None]

    def attend(queries: Array) -> Array:
        scores = product("nhqd,nhkd->nhqk", queries / math.sqrt(queries.shape[-1]), keys, precision) + mask
        # The softmax divides last, when there are far fewer values to divide.
        weights = jnp.exp(scores - jax.lax.stop_gradient(scores.max(-1, keepdims=True)))
        return product("nhqk,nhkd->nhqd", weights, values, precision) / weights.sum(-1, keepdims=True)

    n, heads, length, width = queries.shape
    if length <= _MOST_QUERIES:
        return attend(queries)
    steps = -(-length // _MOST_QUERIES)
    groups = jnp.pad(queries, ((0, 0), (0, 0), (0, -length % steps), (0, 0))).reshape(n, heads, steps, -1, width)
    attended = jax.lax.map(attend, jnp.moveaxis(groups, 2, 0))
    return jnp.moveaxis(attended, 0, 2).reshape(n, heads, -1, width)[:, :, :length]


def _gelu(x: Array) -> Array:
    """The exact GELU. `nn.gelu` goes through erfc, which takes three times as long on a CPU."""
    return 0.5 * x * (1 + jax.lax.erf(x * math.sqrt(0.5)))
