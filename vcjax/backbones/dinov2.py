"""DINOv2 (Oquab et al., 2023), with registers (Darcet et al., 2024) or without, ported from transformers' layout."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from vcjax.backbones import int8, statistics
from vcjax.backbones.batching import photo_by_photo
from vcjax.backbones.checkpoint import PREPROCESSOR_FILE, Checkpoint
from vcjax.backbones.network import Layer, Network, Params
from vcjax.backbones.positions import resize_positions
from vcjax.backbones.transformer import Block, Dense, Tokens
from vcjax.geometry import Lattice

# Every token sees the whole image. This nominal field, for showing patches, is that of VGG-16's pool4.
_FIELD_IN_CELLS = 100 / 16
_REGISTERS = "embeddings.register_tokens"

MODEL_TYPES = ("dinov2", "dinov2_with_registers")  # As a config.json names them.


class DINOv2(Network):
    """A vision transformer. The defaults are DINOv2-small's.

    Attributes:
        registers: How many learned tokens join the class token, if any.
        gated_width: The hidden units of a perceptron with SwiGLU, if it has that rather than GELU.
        own_statistics: Those of its pixels, if they are not ImageNet's.
        most_cells: No photo has more, so the blocks run on just so many tokens, however far the photos are padded.
    """

    width: int = 384
    heads: int = 6
    depth: int = 12
    mlp_ratio: int = 4
    patch: int = 14
    trained_grid: int = 37
    epsilon: float = 1e-6
    # None, unlike 0, is left out of the checksum, by which stored models know their backbone.
    registers: int | None = None
    gated_width: int | None = None
    most_cells: int | None = None
    own_statistics: statistics.Statistics | None = None

    @property
    def pixel_statistics(self) -> statistics.Statistics:
        return self.own_statistics or statistics.IMAGENET

    @property
    def hidden(self) -> int:
        return self.gated_width or self.mlp_ratio * self.width

    @property
    def layers(self) -> Mapping[str, Layer]:
        layer = Layer(Lattice(self.patch, _FIELD_IN_CELLS * self.patch), self.width)
        return dict.fromkeys([*self.block_names, "norm"], layer)

    @property
    def block_names(self) -> list[str]:
        return [f"block{number}" for number in range(1, self.depth + 1)]

    @nn.compact
    def __call__(
        self, pixels: Float[Array, "n height width 3"], sizes: Int[Array, "n 2"], layers: tuple[str, ...]
    ) -> dict[str, Float[Array, "n _rows _columns _channels"]]:
        n, rows, columns = len(pixels), pixels.shape[1] // self.patch, pixels.shape[2] // self.patch
        extents = sizes // self.patch
        patches = pixels[:, : rows * self.patch, : columns * self.patch]
        patches = patches.reshape(n, rows, self.patch, columns, 3 * self.patch).swapaxes(2, 3)
        patches = jax.lax.collapse(patches, 3)
        initial = nn.initializers.normal(0.02)
        positions = self.param("positions", initial, (self.trained_grid, self.trained_grid, self.width))
        cells = Dense(self.width, self.precision, name="embedding")(patches)
        cells += resize_positions(positions, extents, rows, columns, antialias=bool(self.registers))

        learned = self.param("class_token", initial, (self.width,))[None]
        if self.registers:
            learned = jnp.concatenate([learned, self.param("register_tokens", initial, (self.registers, self.width))])
        # Each photo's own cells come first, row by row.
        slots = jnp.arange(min(self.most_cells or rows * columns, rows * columns))
        packed = _take(cells, *jnp.divmod(slots, extents[:, 1:].clip(1)))
        tokens = jnp.concatenate([jnp.tile(learned, (n, 1, 1)), packed], axis=1)
        valid = jnp.pad(slots < extents.prod(1, keepdims=True), ((0, 0), (len(learned), 0)), constant_values=True)

        depths = {name: self.depth if name == "norm" else int(name.removeprefix("block")) for name in layers}
        outputs = self._run_blocks(tokens, valid, sorted(set(depths.values())))
        norm = nn.LayerNorm(self.epsilon, use_fast_variance=False, name="norm")
        maps = {name: norm(outputs[depth]) if name == "norm" else outputs[depth] for name, depth in depths.items()}
        places = len(learned) + jnp.arange(rows)[:, None] * extents[:, 1, None, None] + jnp.arange(columns)
        return {name: _take(values, places) for name, values in maps.items()}

    @nn.nowrap
    def packing(self, cells: int) -> Network:
        return dataclasses.replace(self, most_cells=cells)

    @nn.nowrap
    def param_groups(self, params: Params) -> list[str]:
        return [name for name in params if not name.startswith("block")] + self.block_names

    @nn.nowrap
    def param_group(self, params: Params, name: str) -> Params:
        """The blocks are stacked, but for those that were given a key of their own."""
        if name in params:
            return params[name]
        return jax.tree.map(lambda stack: stack[self.block_names.index(name)], params["blocks"])

    @nn.nowrap
    def consolidated(self, params: Params) -> Params:
        if params.keys().isdisjoint(self.block_names):
            return params
        blocks = jax.tree.map(
            lambda *own: jnp.stack(own), *(self.param_group(params, name) for name in self.block_names)
        )
        return {name: own for name, own in params.items() if name not in self.block_names} | {"blocks": blocks}

    @nn.nowrap
    def to_int8(self, params: Params) -> Params:
        params = self.consolidated(params)
        layers = {name: layer for name, layer in params["blocks"].items() if "weight" in layer}
        rounded = {name: {"int8": int8.quantized(own["weight"]), "bias": own["bias"]} for name, own in layers.items()}
        return params | {"blocks": params["blocks"] | rounded}

    @nn.nowrap
    def _run_blocks(self, tokens: Tokens, valid: Bool[Array, "n tokens"], depths: list[int]) -> dict[int, Tokens]:
        """The tokens after each of `depths` blocks. It is one loop over stacked weights, so XLA compiles one block."""
        block = Block(self.heads, self.hidden, bool(self.gated_width), self.epsilon, self.precision, parent=None)
        init = jax.vmap(lambda key: block.init(key, tokens, valid)["params"])
        # `self.param` would trace a whole block on every call, just to check the shapes.
        stacks = self.variable("params", "blocks", lambda: init(jax.random.split(self.make_rng(), self.depth))).value

        def run(params: Params, tokens: Tokens) -> Tokens:
            return photo_by_photo(lambda *photo: block.bind({"params": params})(*photo), tokens, valid)

        def step(index: Array, state: tuple[Tokens, Array]) -> tuple[Tokens, Array]:
            tokens, kept = state
            tokens = run(jax.tree.map(lambda stack: stack[index], stacks), tokens)
            # Each block overwrites the place of the next wanted depth, whose own block does so last.
            return tokens, kept.at[(jnp.array(depths) <= index).sum()].set(tokens)

        # The loop stops before the first block that is being trained, so that no gradient has to go through it.
        names, params = self.block_names[: depths[-1]], {**self.variables["params"]}
        looped = next((index for index, name in enumerate(names) if name in params), len(names))
        tokens, kept = jax.lax.fori_loop(0, looped, step, (tokens, jnp.stack([tokens] * len(depths))))
        outputs = dict(zip(depths, kept, strict=True))
        for depth, name in enumerate(names[looped:], start=looped + 1):
            outputs[depth] = tokens = run(self.param_group(params, name), tokens)
        return outputs


@jax.vmap
def _take(values: Array, *indices: Array) -> Array:
    """From each photo's own values. An index for the photo would make a sharded batch's devices exchange them."""
    return values.at[indices].get(mode="clip")


def port(checkpoint: Checkpoint, published: DINOv2 = DINOv2()) -> tuple[Network, Params]:  # noqa: B008 (it is frozen)
    """`published` is the architecture, as far as no config.json beside the checkpoint says otherwise."""
    network = _configured(published, checkpoint)
    width, hidden, patch, grid = network.width, network.hidden, network.patch, network.trained_grid

    def norm(key: str) -> Params:
        return {"scale": checkpoint.tensor(f"{key}.weight", width), "bias": checkpoint.tensor(f"{key}.bias", width)}

    def dense(key: str, inputs: int, outputs: int, scale_key: str | None = None) -> Params:
        weight, bias = checkpoint.tensor(f"{key}.weight", outputs, inputs), checkpoint.tensor(f"{key}.bias", outputs)
        if scale_key is None:
            return {"weight": weight, "bias": bias}
        scale = checkpoint.tensor(scale_key, outputs)  # LayerScale folds into the layer before it.
        return {"weight": weight * scale[:, None], "bias": bias * scale}

    def block(key: str) -> Params:
        qkv = [dense(f"{key}.attention.attention.{name}", width, width) for name in ("query", "key", "value")]
        fc1, fc2, gates = ("weights_in", "weights_out", hidden) if network.gated_width else ("fc1", "fc2", 0)
        return {
            "norm1": norm(f"{key}.norm1"),
            "qkv": jax.tree.map(lambda *parts: np.concatenate(parts), *qkv),
            "projection": dense(f"{key}.attention.output.dense", width, width, f"{key}.layer_scale1.lambda1"),
            "norm2": norm(f"{key}.norm2"),
            "fc1": dense(f"{key}.mlp.{fc1}", width, gates + hidden),
            "fc2": dense(f"{key}.mlp.{fc2}", hidden, width, f"{key}.layer_scale2.lambda1"),
        }

    positions = checkpoint.tensor("embeddings.position_embeddings", 1, 1 + grid**2, width)[0]
    embedding = checkpoint.tensor("embeddings.patch_embeddings.projection.weight", width, 3, patch, patch)
    blocks = [block(f"encoder.layer.{index}") for index in range(network.depth)]
    params = {
        "class_token": checkpoint.tensor("embeddings.cls_token", 1, 1, width)[0, 0] + positions[0],
        "positions": positions[1:].reshape(grid, grid, width),
        "embedding": {
            "weight": embedding.transpose(0, 2, 3, 1).reshape(width, -1),
            "bias": checkpoint.tensor("embeddings.patch_embeddings.projection.bias", width),
        },
        "blocks": jax.tree.map(lambda *layers: np.stack(layers), *blocks),
        "norm": norm("layernorm"),
    }
    if network.registers:
        params["register_tokens"] = checkpoint.tensor(_REGISTERS, 1, network.registers, width)[0]
    return network, params


def _configured(published: DINOv2, checkpoint: Checkpoint) -> DINOv2:
    """The published architecture, changed by whatever the checkpoint's config.json says."""
    config = checkpoint.config()

    def setting(key: str, default: Any) -> Any:
        value = config.get(key, default)
        if not isinstance(value, type(default)) or not value > 0:
            raise checkpoint.fault(f"{key} in its config.json must be a positive number, not {value!r}")
        return value

    if config.get("hidden_act", "gelu") != "gelu":
        raise checkpoint.fault("its config.json asks for another activation than GELU, which is not supported")
    width, heads = setting("hidden_size", published.width), setting("num_attention_heads", published.heads)
    if width % heads:
        raise checkpoint.fault(f"its config.json divides a hidden_size of {width} among {heads} heads")
    patch, mlp_ratio = setting("patch_size", published.patch), setting("mlp_ratio", published.mlp_ratio)
    try:
        own_statistics = statistics.from_preprocessor(checkpoint.preprocessor)
    except (ValueError, TypeError) as error:
        raise checkpoint.fault(f"its {PREPROCESSOR_FILE} has statistics that cannot be used ({error})") from None
    return DINOv2(
        width=width,
        heads=heads,
        depth=setting("num_hidden_layers", published.depth),
        mlp_ratio=mlp_ratio,
        patch=patch,
        trained_grid=setting("image_size", published.trained_grid * published.patch) // patch,
        epsilon=setting("layer_norm_eps", published.epsilon),
        registers=checkpoint.tensor(_REGISTERS, 1, None, width).shape[1] if _REGISTERS in checkpoint else None,
        gated_width=(width * mlp_ratio * 2 // 3 + 7) // 8 * 8 if config.get("use_swiglu_ffn") else None,
        own_statistics=own_statistics,
    )
