"""What an architecture provides, so that `Backbone` can wrap it."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import flax.linen as nn
from jaxtyping import Array, Float, Int

from vcjax.geometry import Lattice

Params = dict[str, Any]

# Otherwise a GPU would multiply float32 in TF32, and a TPU in bfloat16.
PRECISION = "highest"


class Layer(NamedTuple):
    lattice: Lattice
    channels: int


class Network(nn.Module):
    """An architecture without its weights. The attributes are those of `Backbone`."""

    default_layer: ClassVar[str]
    zoom: ClassVar[float]

    @property
    def layers(self) -> Mapping[str, Layer]:
        """Every layer by name, shallowest first."""
        raise NotImplementedError

    def __call__(
        self, pixels: Float[Array, "n height width 3"], sizes: Int[Array, "n 2"], layers: tuple[str, ...]
    ) -> dict[str, Float[Array, "n _rows _columns _channels"]]:
        """The named layers, from standardised pixels that are zero outside each photo.

        A photo's cells must not depend on how far it is padded. The other cells may hold anything.
        """
        raise NotImplementedError
