"""What a method sees of a photo. The cache and the detector compute it by the same pure functions."""

import dataclasses
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from vcjax.backbones import Backbone, FeatureMap
from vcjax.backbones.backbone import CELL_PIXELS, Images, Sizes
from vcjax.concepts import unit
from vcjax.geometry import Lattice

PIXELS = "pixels"


@dataclasses.dataclass(frozen=True)
class Sight:
    """Which fields of a `FeatureMap` are filled, and with what.

    Attributes:
        layer: The layer of its `values`. `a+b` is the unit features of both, side by side.
        detail: The layers of its `detail`, which end in `pixels`; or nothing.
        levels: The sizes at which the photo is seen. Each `overview` is half as large as the last.
    """

    layer: str
    detail: str = ""
    levels: int = 1

    @classmethod
    def in_detail(cls, backbone: Backbone, layer: str, levels: int) -> "Sight":
        """Adds the pixels, and the layers of the same stride that lie a third and two thirds of the way to `layer`."""
        last = layer.split("+")[-1]
        before = backbone.layers[: backbone.layers.index(last)]
        alike = [name for name in before if backbone.lattice(name).stride == backbone.lattice(last).stride]
        early = dict.fromkeys(alike[(len(alike) - 1) * thirds // 3] for thirds in (1, 2) if alike)
        return cls(layer, "+".join([*early, PIXELS]), levels)

    @property
    def layers(self) -> tuple[str, ...]:
        return (self.layer, self.detail) if self.detail else (self.layer,)


def observe(backbone: Backbone, images: Images, sizes: Sizes | None, sight: Sight) -> FeatureMap:
    """A padded batch as a method sees it. The images are `backbone.zoom` times the size of the working frame."""
    sizes = np.tile(np.array(images.shape[1:3], np.int32), (len(images), 1)) if sizes is None else sizes
    maps, valid = joined(backbone, images, sizes, sight.layers)
    overview = None
    if sight.levels > 1 and min(valid.shape[1:]) >= 2:
        smaller = dataclasses.replace(sight, levels=sight.levels - 1)
        overview = observe(backbone, _halved(images), sizes // 2, smaller)
    return FeatureMap(maps[sight.layer], valid, lattice(backbone, sight.layer), maps.get(sight.detail), overview)


def joined(
    backbone: Backbone, images: Images, sizes: Sizes, layers: Sequence[str]
) -> tuple[dict[str, Float[Array, "n _rows _columns _channels"]], Array]:
    """Some layers in float16, from one pass; and the valid cells of the first, on whose lattice `pixels` lie."""
    names = sorted({name for layer in layers for name in layer.split("+")} - {PIXELS})
    maps = backbone.features(images, sizes, names, white=255)
    first, largest = maps[layers[0].split("+")[-1]], float(jnp.finfo(jnp.float16).max)

    def values(layer: str) -> Array:
        if layer in maps:
            return maps[layer].values.clip(-largest, largest)
        parts = [_pixels(images, first) if name == PIXELS else unit(maps[name].values) for name in layer.split("+")]
        return jnp.concatenate(parts, axis=-1)

    return {layer: values(layer).astype(jnp.float16) for layer in layers}, first.valid


def lattice(backbone: Backbone, layer: str) -> Lattice:
    """Where a layer's cells are in the working frame."""
    own = backbone.lattice(layer.split("+")[-1])
    return Lattice(round(own.stride / backbone.zoom, 6), own.receptive_field / backbone.zoom)


def _pixels(images: Images, features: FeatureMap) -> Float[Array, "n rows columns values"]:
    """Each cell's own pixels, from 0 to 1. They are resized cell by cell, so that no padding bleeds in."""
    (n, rows, columns), side = features.valid.shape, int(features.lattice.stride)
    cells = jnp.asarray(images[:, : rows * side, : columns * side], jnp.float32).reshape(
        n, rows, side, columns, side, 3
    )
    resize = jax.image.resize(jnp.eye(side), (CELL_PIXELS, side), "linear")
    pixels = jnp.einsum("nrycxk,ay,bx->nrcabk", cells / 255, resize, resize, precision="highest")
    return jnp.where(features.valid[..., None], jax.lax.collapse(pixels, 3), 0)


def _halved(images: Images) -> Array:
    n, rows, columns = len(images), images.shape[1] // 2, images.shape[2] // 2
    return (
        jnp.asarray(images[:, : 2 * rows, : 2 * columns], jnp.float32).reshape(n, rows, 2, columns, 2, 3).mean((2, 4))
    )
