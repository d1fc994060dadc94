"""The convolutions of VGG-16 (Simonyan and Zisserman, 2015), ported from torchvision's layout."""

from collections.abc import Mapping

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from vcjax.backbones.checkpoint import Checkpoint
from vcjax.backbones.convolution import convolve
from vcjax.backbones.network import Layer, Network, Params
from vcjax.backbones.padding import zero_padding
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


class Conv3x3(nn.Module):
    channels: int
    precision: str

    @nn.compact
    def __call__(self, maps: Float[Array, "n rows columns inputs"]) -> Float[Array, "n rows columns channels"]:
        kernel = self.param("kernel", nn.initializers.he_normal(), (3, 3, maps.shape[-1], self.channels))
        return convolve(maps, kernel, self.precision) + self.param("bias", nn.initializers.zeros, (self.channels,))


class VGG16(Network):
    @property
    def default_layer(self) -> str:
        return "pool4"

    @property
    def layers(self) -> Mapping[str, Layer]:
        return _LAYERS

    @nn.compact
    def __call__(
        self, pixels: Float[Array, "n height width 3"], sizes: Int[Array, "n 2"], layers: tuple[str, ...]
    ) -> dict[str, Float[Array, "n _rows _columns _channels"]]:
        maps = pixels
        outputs: dict[str, Array] = {}
        for name, (lattice, channels) in _LAYERS.items():
            if outputs.keys() == set(layers):
                break
            if name.startswith("conv"):
                # Past a photo's edge the kernel must meet zeros, as it would if the photo were alone.
                maps = Conv3x3(channels, self.precision, name=name)(zero_padding(maps, sizes // int(lattice.stride)))
            elif name.startswith("relu"):
                maps = nn.relu(maps)
            else:
                maps = _max_pool(maps)
            if name in layers:
                outputs[name] = maps
        return outputs


def _max_pool(maps: Float[Array, "n rows columns channels"]) -> Float[Array, "n rows//2 columns//2 channels"]:
    maps = jnp.maximum(maps[:, :-1:2], maps[:, 1::2])
    return jnp.maximum(maps[:, :, :-1:2], maps[:, :, 1::2])


def port(checkpoint: Checkpoint) -> tuple[Network, Params]:
    params = {}
    inputs = 3
    for index, (name, layer) in enumerate(_LAYERS.items()):
        if name.startswith("conv"):
            kernel = checkpoint.tensor(f"features.{index}.weight", layer.channels, inputs, 3, 3)
            bias = checkpoint.tensor(f"features.{index}.bias", layer.channels)
            params[name] = {"kernel": kernel.transpose(2, 3, 1, 0), "bias": bias}
            inputs = layer.channels
    return VGG16(), params
