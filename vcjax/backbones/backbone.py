"""A network with its weights: photos in, feature maps out."""

import dataclasses
import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec
from jaxtyping import Array, Bool, Float, Int, Real

from vcjax.backbones import classifier
from vcjax.backbones.network import Layer, Network, Params
from vcjax.backbones.padding import valid_cells, zero_padding
from vcjax.backbones.precision import require_known
from vcjax.errors import InputError
from vcjax.geometry import Lattice

Images = Real[Array | np.ndarray, "n height width 3"]
Sizes = Int[Array | np.ndarray, "n 2"]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class FeatureMap:
    """One layer's response to a batch of photos.

    Attributes:
        values: The features; zero where not `valid`.
        valid: Which cells lie wholly in their photo, rather than in its padding.
        lattice: Where the cells are, in the pixels that the backbone was given.
    """

    values: Float[Array, "n rows columns channels"]
    valid: Bool[Array, "n rows columns"]
    lattice: Lattice = dataclasses.field(metadata={"static": True})


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Backbone:
    """A pytree of a network's weights. Pass it to `jit` as an argument, so that they do not become constants.

    Attributes:
        params: The Flax parameters of `network`.
        classifier: The parameters behind `classify`, if they were loaded.
        network: The Flax module.
        name: The name it was loaded by.
        layer: The layer that methods use when given none.
        checksum: A hash of the architecture and of the weights as loaded, whatever the precision or tuning.
    """

    params: Params = dataclasses.field(repr=False)
    classifier: Params | None = dataclasses.field(repr=False)
    network: Network = dataclasses.field(repr=False, metadata={"static": True})
    name: str = dataclasses.field(metadata={"static": True})
    layer: str = dataclasses.field(metadata={"static": True})
    checksum: str = dataclasses.field(metadata={"static": True})

    @property
    def precision(self) -> str:
        return self.network.precision

    @property
    def fingerprint(self) -> str:
        """Identifies the features, for a cache: the checksum and the precision."""
        return f"{self.checksum}-{self.precision}"

    @property
    def layers(self) -> tuple[str, ...]:
        """The names of all layers, shallowest first."""
        return tuple(self.network.layers)

    @property
    def zoom(self) -> float:
        """The factor to scale a photo by, for a cell of the network's usual layer to cover 16 of its pixels."""
        return self.network.zoom

    def with_precision(self, precision: str) -> "Backbone":
        """The same weights, multiplied in another of `load`'s precisions."""
        require_known(precision)
        if precision == self.precision:
            return self
        if self.precision == "int8":
            raise InputError(f"This {self.name}'s weights are rounded to int8, so it cannot run in {precision}.")
        params = jax.device_put(self.network.to_int8(self.params)) if precision == "int8" else self.params
        return dataclasses.replace(self, params=params, network=dataclasses.replace(self.network, precision=precision))

    def params_of(self, *groups: str) -> Params:
        """Some groups of parameters, to train them alone. A group is a key of `params`, or a DINOv2's block."""
        if self.precision == "int8":
            raise InputError(f"This {self.name}'s weights are rounded to int8. Load it in float32 to train them.")
        self._require_groups(groups)
        return {name: self.network.param_group(self.params, name) for name in groups}

    def with_params(self, groups: Params) -> "Backbone":
        """With new values for what `params_of` gave. A gradient by them goes back no further than the first."""
        self._require_groups([*groups])
        return dataclasses.replace(self, params={**self.params, **groups})

    def packing(self, cells: int) -> "Backbone":
        """The same backbone for photos of at most so many cells, whose padding it skips if its network can."""
        return dataclasses.replace(self, network=self.network.packing(cells) or self.network)

    def lattice(self, layer: str | None = None) -> Lattice:
        """Where a layer's cells lie, in the pixels that the backbone is given."""
        return self._describe(layer).lattice

    def channels(self, layer: str | None = None) -> int:
        return self._describe(layer).channels

    def __call__(self, images: Images, *, white: float | None = None) -> Float[Array, "n rows columns channels"]:
        """The default layer's features of unpadded photos."""
        return self.features(images, white=white)[self.layer].values

    def features(
        self,
        images: Images,
        sizes: Sizes | None = None,
        layers: Sequence[str] | None = None,
        *,
        white: float | None = None,
    ) -> dict[str, FeatureMap]:
        """Runs the network as deep as `layers` need. It compiles once per shape of `images`, whatever the `sizes`.

        Args:
            images: RGB: uint8, or with `white`, floats to differentiate by. They are never resized. Each photo
                starts at the top left, and the padding may hold anything.
            sizes: Each photo's (height, width); by default it fills the array. One smaller than a cell has no valid
                cells, so (0, 0) can fill up a batch.
            layers: The layers to return; by default only `self.layer`.
            white: The value of a white pixel, such as 1 or 255. Black is 0. Any type but uint8 needs it.
        """
        if isinstance(layers, str):
            raise TypeError(f"layers must be a sequence of names, such as [{layers!r}]")
        layers = (self.layer,) if layers is None else tuple(layers)
        if not layers:
            raise InputError("layers must name at least one layer.")
        sizes = _checked_sizes(images, sizes)
        images = _up_to_255(images, white)
        for layer in layers:
            self._require_a_cell(images, layer)
        return _features(self.network, self.params, images, sizes, layers)

    def classify(
        self, images: Images, sizes: Sizes | None = None, *, white: float | None = None
    ) -> Float[Array, "n classes"]:
        """VGG-16's class logits, for photos of any size from 32 x 32. As in `features`, `sizes` are (height, width)."""
        if self.classifier is None:
            raise InputError(f'This {self.name} has no classifier. Use load("vgg16", classifier=True).')
        pool5 = self.features(images, sizes, ["pool5"], white=white)["pool5"]
        return classifier.logits(self.classifier, pool5.values, pool5.valid)

    def _describe(self, layer: str | None) -> Layer:
        return describe_layer(self.name, self.network, self.layer if layer is None else layer)

    def _require_groups(self, groups: Sequence[str]) -> None:
        known = self.network.param_groups(self.params)
        if unknown := [name for name in groups if name not in known]:
            raise InputError(f"{self.name} has no parameters {unknown[0]!r}. Its groups are {', '.join(known)}.")

    def _require_a_cell(self, images: Images, layer: str) -> None:
        lattice = self.lattice(layer)
        height, width = images.shape[1:3]
        if min(lattice.shape(height, width)) == 0:
            raise InputError(
                f"An image {width} wide and {height} high is too small for {self.name}'s {layer}, "
                f"which needs {lattice.stride:g} pixels each way."
            )


def describe_layer(name: str, network: Network, layer: str) -> Layer:
    if layer not in network.layers:
        raise InputError(f"{name} has no layer {layer!r}. Its layers are {', '.join(network.layers)}.")
    return network.layers[layer]


def _checked_sizes(images: Images, sizes: Sizes | None) -> Sizes:
    if images.ndim != 4 or images.shape[-1] != 3:
        raise InputError(f"images must have shape (n, height, width, 3), not {images.shape}.")
    if sizes is None:
        return np.tile(np.array(images.shape[1:3], np.int32), (len(images), 1))
    if np.shape(sizes) != (len(images), 2):
        raise InputError(f"sizes must have shape ({len(images)}, 2), a (height, width) each, not {np.shape(sizes)}.")
    if isinstance(sizes, jax.Array):  # It may be traced; if not, reading it would wait for the device.
        return sizes
    sizes = np.asarray(sizes, np.int32)
    if np.any((sizes < 0) | (sizes > images.shape[1:3])):
        raise InputError(f"sizes are (height, width), and {sizes.tolist()} do not all fit in {images.shape[1:3]}.")
    return sizes


def _up_to_255(images: Images, white: float | None) -> Images:
    """Only a type can be checked under `jit`, and only uint8 tells its own range."""
    if white is None and images.dtype != np.uint8:
        raise InputError(
            f"images must be uint8, not {images.dtype}, unless their range is stated: "
            "pass white=1 if they run from 0 to 1, or white=255 if to 255."
        )
    if white is not None and not 0 < white < np.inf:
        raise InputError(f"white is the value of a white pixel, and must be above 0, not {white}.")
    return images if white is None or white == 255 else jnp.asarray(images, jnp.float32) * (255 / white)


@functools.partial(jax.jit, static_argnames=("network", "layers"))
def _features(
    network: Network, params: Params, images: Array, sizes: Array, layers: tuple[str, ...]
) -> dict[str, FeatureMap]:
    run = functools.partial(_run, network, layers)
    sharding = jax.typeof(images).sharding
    if sharding.mesh.explicit_axes:  # These would have every reshape in a network state its sharding.
        run = jax.sharding.auto_axes(run, out_sharding=NamedSharding(sharding.mesh, PartitionSpec(sharding.spec[0])))
    return run(params, images, sizes)


def _run(
    network: Network, layers: tuple[str, ...], params: Params, images: Array, sizes: Array
) -> dict[str, FeatureMap]:
    mean, deviation = 255 * np.array(network.pixel_statistics, np.float32)
    pixels = zero_padding((images.astype(jnp.float32) - mean) / deviation, sizes)
    outputs = network.bind({"params": params})(pixels, sizes, layers)
    maps = {}
    for layer in layers:
        values, (lattice, channels) = outputs[layer], network.layers[layer]
        grid = lattice.shape(*images.shape[1:3])
        if values.shape != (promised := (len(images), *grid, channels)):
            raise InputError(
                f"{type(network).__name__} gave {layer} of shape {values.shape}, where its layers promise {promised}."
            )
        extents = sizes // int(lattice.stride)
        maps[layer] = FeatureMap(zero_padding(values, extents), valid_cells(extents, *grid), lattice)
    return maps
