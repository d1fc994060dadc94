"""What an architecture provides, so that `Backbone` can wrap it."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import flax.linen as nn
from jaxtyping import Array, Float, Int

from vcjax.backbones.statistics import IMAGENET, Statistics
from vcjax.errors import InputError
from vcjax.geometry import Lattice

Params = dict[str, Any]


class Layer(NamedTuple):
    """Where a layer's cells lie, and how many values each holds. The stride is a whole number of pixels."""

    lattice: Lattice
    channels: int


class Network(nn.Module):
    """An architecture without its weights. Subclass it to add a backbone.

    Attributes:
        precision: The type to multiply in, which `load` sets. A network may ignore it. It is "int8"
            only for one that has `to_int8`.
    """

    precision: str = dataclasses.field(default="float32", kw_only=True)

    @nn.nowrap
    def packing(self, cells: int) -> "Network | None":
        """The same network for photos of at most so many cells of 16 pixels, if it can then skip their padding."""
        return None

    @property
    def default_layer(self) -> str:
        """The layer to use when given none: unless overridden, the deepest."""
        return list(self.layers)[-1]

    @property
    def zoom(self) -> float:
        """The factor to scale a photo by, for a cell of the default layer to cover 16 of its pixels."""
        return self.layers[self.default_layer].lattice.stride / 16

    @property
    def layers(self) -> Mapping[str, Layer]:
        """Every layer by name, shallowest first."""
        raise NotImplementedError

    @property
    def pixel_statistics(self) -> Statistics:
        """The channels' means and deviations that its pixels are standardised by, for pixels from 0 to 1."""
        return IMAGENET

    @nn.nowrap
    def param_groups(self, params: Params) -> list[str]:
        """The names of what can be trained alone. The network takes each from that key of `params`, if it is there."""
        return [*params]

    @nn.nowrap
    def param_group(self, params: Params, name: str) -> Params:
        """The parameters of one of `param_groups`."""
        return params[name]

    @nn.nowrap
    def consolidated(self, params: Params) -> Params:
        """The same parameters, laid out as `init` gives them."""
        return params

    @nn.nowrap
    def to_int8(self, params: Params) -> Params:
        """The parameters to run with at the precision "int8"."""
        raise InputError(f"{type(self).__name__} cannot run in int8. Set backbone.precision to float32 or bfloat16.")

    def __call__(
        self, pixels: Float[Array, "n height width 3"], sizes: Int[Array, "n 2"], layers: tuple[str, ...]
    ) -> dict[str, Float[Array, "n _rows _columns _channels"]]:
        """The named layers, from standardised pixels that are zero outside each photo.

        A layer has `height // stride` rows and `width // stride` columns. A photo's cells must not depend on how far
        it is padded, though the other cells may hold anything.
        """
        raise NotImplementedError
