"""The convolutions of VGG-16 (Simonyan and Zisserman, 2015), ported from torchvision's layout."""

import functools
from collections.abc import Mapping

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from vcjax.backbones import convolution
from vcjax.backbones.batching import photo_by_photo
from vcjax.backbones.checkpoint import Checkpoint
from vcjax.backbones.network import Layer, Network, Params
from vcjax.backbones.padding import zero_padding
from vcjax.backbones.precision import float_type
from vcjax.geometry import Lattice

_STAGES = ((2, 64), (2, 128), (3, 256), (3, 512), (3, 512))  # (convolutions, channels)


def _list_layers() -> dict[str, Layer]:
    layers = {}
    stride = field = 1
    for stage, (convolutions, channels) in enumerate(_STAGES, start=1):
        for index in range(1, convolutions + 1):
            field += 2 * stride
            layers[f"conv{stage}_{index}"] = layers[f"relu{stage}_{index}"] = Layer(Lattice(stride, field), channels)
        field += stride
        stride *= 2
        layers[f"pool{stage}"] = Layer(Lattice(stride, field), channels)
    return layers


# A layer's position here is also its index in torchvision's `features`.
_LAYERS = _list_layers()

# The channels into and out of each convolution.
_CONVOLUTIONS = {
    name: (inputs, layer.channels)
    for (name, layer), inputs in zip(
        _LAYERS.items(), [3, *(layer.channels for layer in _LAYERS.values())], strict=False
    )
    if name.startswith("conv")
}

# Before this layer the maps are larger than the kernels. From it on, a batch should share the work on each kernel.
_FIRST_BATCHED = list(_LAYERS).index("conv4_1")


class VGG16(Network):
    @property
    def default_layer(self) -> str:
        return "pool4"

    @property
    def layers(self) -> Mapping[str, Layer]:
        return _LAYERS

    @nn.nowrap
    def to_int8(self, params: Params) -> Params:
        _, *rounded = _CONVOLUTIONS  # The first has negative inputs.
        return params | {
            name: {"int8": convolution.int8_kernel(params[name]["kernel"]), "bias": params[name]["bias"]}
            for name in rounded
        }

    @nn.compact
    def __call__(
        self, pixels: Float[Array, "n height width 3"], sizes: Int[Array, "n 2"], layers: tuple[str, ...]
    ) -> dict[str, Float[Array, "n _rows _columns _channels"]]:
        params = {
            name: self.variable("params", name, lambda shape: _init_convolution(self.make_rng(), *shape), shape).value
            for name, shape in _CONVOLUTIONS.items()
        }

        def convolved(maps: Array, layer: Params) -> Array:
            if "int8" in layer:
                return convolution.in_int8(maps, layer["int8"]) + layer["bias"]
            return convolution.convolve(maps, layer["kernel"], float_type(self.precision)) + layer["bias"]

        def run(names: list[str], maps: Array, sizes: Array) -> tuple[Array, dict[str, Array]]:
            outputs = {}
            for name in names:
                if name in params:
                    # Past a photo's edge the kernel must meet zeros, as it would if the photo were alone.
                    maps = zero_padding(maps, sizes // int(_LAYERS[name].lattice.stride))
                    maps = convolved(maps, params[name])
                else:
                    maps = nn.relu(maps) if name.startswith("relu") else _max_pool(maps)
                if name in layers:
                    outputs[name] = maps
            return maps, outputs

        names = list(_LAYERS)
        names = names[: max(map(names.index, layers)) + 1]
        maps, early = photo_by_photo(functools.partial(run, names[:_FIRST_BATCHED]), pixels, sizes)
        _, late = run(names[_FIRST_BATCHED:], maps, sizes)
        return early | late


def _init_convolution(key: Array, inputs: int, outputs: int) -> Params:
    return {"kernel": nn.initializers.he_normal()(key, (3, 3, inputs, outputs)), "bias": jnp.zeros(outputs)}


def _max_pool(maps: Float[Array, "n rows columns channels"]) -> Float[Array, "n rows//2 columns//2 channels"]:
    maps = jnp.maximum(maps[:, :-1:2], maps[:, 1::2])
    return jnp.maximum(maps[:, :, :-1:2], maps[:, :, 1::2])


def port(checkpoint: Checkpoint) -> tuple[Network, Params]:
    params = {}
    for name, (inputs, outputs) in _CONVOLUTIONS.items():
        key = f"features.{list(_LAYERS).index(name)}"
        kernel = checkpoint.tensor(f"{key}.weight", outputs, inputs, 3, 3)
        params[name] = {"kernel": kernel.transpose(2, 3, 1, 0), "bias": checkpoint.tensor(f"{key}.bias", outputs)}
    return VGG16(), params
