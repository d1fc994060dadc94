"""DINOv2 (Oquab et al., 2023), ported from the layout of transformers' `Dinov2Model`."""

import dataclasses
import math
from collections.abc import Mapping

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from vcjax.backbones.batching import photo_by_photo
from vcjax.backbones.checkpoint import Checkpoint
from vcjax.backbones.network import Layer, Network, Params
from vcjax.backbones.padding import valid_cells
from vcjax.backbones.precision import product
from vcjax.geometry import Lattice

Tokens = Float[Array, "n tokens width"]
Heads = Float[Array, "n heads tokens head_width"]

# Every token sees the whole image. This nominal field, for showing patches, is that of VGG-16's pool4.
_FIELD_IN_CELLS = 100 / 16


class Dense(nn.Module):
    outputs: int
    precision: str

    @nn.compact
    def __call__(self, inputs: Float[Array, "*batch inputs"]) -> Float[Array, "*batch outputs"]:
        kernel = self.param("kernel", nn.initializers.lecun_normal(), (inputs.shape[-1], self.outputs))
        bias = self.param("bias", nn.initializers.zeros, (self.outputs,))
        return product("...i,io->...o", inputs, kernel, self.precision) + bias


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

        qkv = dense("qkv", 3 * width, normalized("norm1", tokens)).reshape(n, length, 3, self.heads, -1)
        attended = _attend(*qkv.transpose(2, 0, 3, 1, 4), valid, self.precision)
        tokens += dense("projection", width, attended.swapaxes(1, 2).reshape(tokens.shape))
        hidden = _gelu(dense("fc1", self.mlp_ratio * width, normalized("norm2", tokens)))
        return tokens + dense("fc2", width, hidden)


def _attend(queries: Heads, keys: Heads, values: Heads, valid: Bool[Array, "n tokens"], precision: str) -> Heads:
    scores = product("nhqd,nhkd->nhqk", queries / math.sqrt(queries.shape[-1]), keys, precision)
    scores += jnp.where(valid, 0.0, -jnp.inf)[:, None, None]
    # The softmax divides last, when there are far fewer values to divide.
    weights = jnp.exp(scores - jax.lax.stop_gradient(scores.max(-1, keepdims=True)))
    return product("nhqk,nhkd->nhqd", weights, values, precision) / weights.sum(-1, keepdims=True)


def _gelu(x: Array) -> Array:
    """The exact GELU. `nn.gelu` goes through erfc, which takes three times as long on a CPU."""
    return 0.5 * x * (1 + jax.lax.erf(x * math.sqrt(0.5)))


class DINOv2(Network):
    """A vision transformer. The defaults are DINOv2-small's."""

    width: int = 384
    heads: int = 6
    depth: int = 12
    mlp_ratio: int = 4
    patch: int = 14
    trained_grid: int = 37
    epsilon: float = 1e-6

    @property
    def layers(self) -> Mapping[str, Layer]:
        names = [f"block{number}" for number in range(1, self.depth + 1)] + ["norm"]
        return dict.fromkeys(names, Layer(Lattice(self.patch, _FIELD_IN_CELLS * self.patch), self.width))

    @nn.compact
    def __call__(
        self, pixels: Float[Array, "n height width 3"], sizes: Int[Array, "n 2"], layers: tuple[str, ...]
    ) -> dict[str, Float[Array, "n _rows _columns _channels"]]:
        n, rows, columns = len(pixels), pixels.shape[1] // self.patch, pixels.shape[2] // self.patch
        extents = sizes // self.patch
        patches = pixels[:, : rows * self.patch, : columns * self.patch]
        patches = patches.reshape(n, rows, self.patch, columns, -1).swapaxes(2, 3).reshape(n, rows, columns, -1)
        initial = nn.initializers.normal(0.02)
        positions = self.param("positions", initial, (self.trained_grid, self.trained_grid, self.width))
        cells = Dense(self.width, self.precision, name="embedding")(patches)
        cells += _resize_positions(positions, extents, rows, columns)

        class_token = jnp.broadcast_to(self.param("class_token", initial, (self.width,)), (n, 1, self.width))
        tokens = jnp.concatenate([class_token, cells.reshape(n, -1, self.width)], axis=1)
        valid = jnp.pad(valid_cells(extents, rows, columns).reshape(n, -1), ((0, 0), (1, 0)), constant_values=True)

        # The blocks' parameters are stacked, so that XLA compiles one block instead of twelve.
        block = Block(self.heads, self.mlp_ratio, self.epsilon, self.precision, parent=None)
        init_block = jax.vmap(lambda key: block.init(key, tokens, valid)["params"])
        blocks = self.param("blocks", lambda key: init_block(jax.random.split(key, self.depth)))

        def run_block(index: Array, tokens: Tokens) -> Tokens:
            variables = {"params": jax.tree.map(lambda stack: stack[index], blocks)}
            return photo_by_photo(lambda *photo: block.bind(variables)(*photo), tokens, valid)

        outputs = {}
        done = 0
        for number, name in enumerate(self.layers, start=1):
            if name not in layers:
                continue
            depth = min(number, self.depth)
            tokens, done = jax.lax.fori_loop(done, depth, run_block, tokens), depth
            if name == "norm":
                tokens = nn.LayerNorm(self.epsilon, use_fast_variance=False, name="norm")(tokens)
            outputs[name] = tokens[:, 1:].reshape(cells.shape)
        return outputs


def _resize_positions(
    positions: Float[Array, "grid grid width"], extents: Int[Array, "n 2"], rows: int, columns: int
) -> Float[Array, "n rows columns width"]:
    """Stretches the position embeddings over each photo's own cells, not over its padding."""
    down = _bicubic_weights(len(positions), extents[:, 0], rows)
    across = _bicubic_weights(len(positions), extents[:, 1], columns)
    return jnp.einsum("nri,ijd,ncj->nrcd", down, positions, across, precision="highest")


def _bicubic_weights(
    source: int, lengths: Int[Array, " n"], padded_length: int
) -> Float[Array, "n padded_length source"]:
    """PyTorch's bicubic resizing as matrices. `jax.image.resize` would need the lengths to be static."""
    steps = source / jnp.maximum(lengths, 1).astype(jnp.float32)
    centers = (jnp.arange(padded_length, dtype=jnp.float32) + 0.5) * steps[:, None] - 0.5
    taps = jnp.floor(centers)[..., None] + jnp.arange(-1, 3)
    distance = jnp.abs(taps - centers[..., None])
    a = -0.75  # Keys' kernel, with PyTorch's slope.
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    far = a * (((distance - 5) * distance + 8) * distance - 4)
    weights = jnp.where(distance <= 1, near, far)
    return (weights[..., None] * (jnp.clip(taps, 0, source - 1)[..., None] == jnp.arange(source))).sum(-2)


def port_small(checkpoint: Checkpoint) -> tuple[Network, Params]:
    return _port(DINOv2(), checkpoint)


def port_base(checkpoint: Checkpoint) -> tuple[Network, Params]:
    return _port(DINOv2(width=768, heads=12), checkpoint)


def _port(published: DINOv2, checkpoint: Checkpoint) -> tuple[Network, Params]:
    network = _configured(published, checkpoint)
    width, patch, grid = network.width, network.patch, network.trained_grid
    if "embeddings.register_tokens" in checkpoint:
        raise checkpoint.fault("DINOv2 with registers is not supported")

    def norm(key: str) -> Params:
        return {"scale": checkpoint.tensor(f"{key}.weight", width), "bias": checkpoint.tensor(f"{key}.bias", width)}

    def dense(key: str, inputs: int, outputs: int, scale_key: str | None = None) -> Params:
        kernel, bias = checkpoint.tensor(f"{key}.weight", outputs, inputs).T, checkpoint.tensor(f"{key}.bias", outputs)
        if scale_key is None:
            return {"kernel": kernel, "bias": bias}
        scale = checkpoint.tensor(scale_key, outputs)  # LayerScale folds into the layer before it.
        return {"kernel": kernel * scale, "bias": bias * scale}

    def block(key: str) -> Params:
        qkv = [dense(f"{key}.attention.attention.{name}", width, width) for name in ("query", "key", "value")]
        return {
            "norm1": norm(f"{key}.norm1"),
            "qkv": jax.tree.map(lambda *parts: np.concatenate(parts, axis=-1), *qkv),
            "projection": dense(f"{key}.attention.output.dense", width, width, f"{key}.layer_scale1.lambda1"),
            "norm2": norm(f"{key}.norm2"),
            "fc1": dense(f"{key}.mlp.fc1", width, network.mlp_ratio * width),
            "fc2": dense(f"{key}.mlp.fc2", network.mlp_ratio * width, width, f"{key}.layer_scale2.lambda1"),
        }

    positions = checkpoint.tensor("embeddings.position_embeddings", 1, 1 + grid**2, width)[0]
    embedding = checkpoint.tensor("embeddings.patch_embeddings.projection.weight", width, 3, patch, patch)
    blocks = [block(f"encoder.layer.{index}") for index in range(network.depth)]
    return network, {
        "class_token": checkpoint.tensor("embeddings.cls_token", 1, 1, width)[0, 0] + positions[0],
        "positions": positions[1:].reshape(grid, grid, width),
        "embedding": {
            "kernel": embedding.transpose(2, 3, 1, 0).reshape(-1, width),
            "bias": checkpoint.tensor("embeddings.patch_embeddings.projection.bias", width),
        },
        "blocks": jax.tree.map(lambda *layers: np.stack(layers), *blocks),
        "norm": norm("layernorm"),
    }


def _configured(published: DINOv2, checkpoint: Checkpoint) -> DINOv2:
    """The published architecture, changed by whatever the checkpoint's config.json says."""
    config = checkpoint.config()
    patch = config.get("patch_size", published.patch)
    return dataclasses.replace(
        published,
        width=config.get("hidden_size", published.width),
        heads=config.get("num_attention_heads", published.heads),
        depth=config.get("num_hidden_layers", published.depth),
        mlp_ratio=config.get("mlp_ratio", published.mlp_ratio),
        patch=patch,
        trained_grid=config.get("image_size", 518) // patch,
        epsilon=config.get("layer_norm_eps", published.epsilon),
    )
