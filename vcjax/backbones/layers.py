"""Layers as methods read them: in the working frame, side by side, and rounded as the cache holds them."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from vcjax.backbones.backbone import Backbone, FeatureMap, Images, Sizes
from vcjax.concepts import unit
from vcjax.geometry import Lattice

PIXELS = "pixels"  # As a layer, each cell's own RGB pixels from 0 to 1,
CELL_PIXELS = 12  # resized to this side.


def observe(backbone: Backbone, images: Images, sizes: Sizes, layers: Sequence[str]) -> list[FeatureMap]:
    """Some layers in float16, from one pass over images that are `backbone.zoom` times the working frame.

    A layer `a+b` is the unit features of both, side by side. `pixels` lie on the cells of the first layer.
    """
    names = sorted({name for layer in layers for name in layer.split("+")} - {PIXELS})
    maps, largest = backbone.features(images, sizes, names, white=255), float(jnp.finfo(jnp.float16).max)

    def joined(layer: str) -> FeatureMap:
        like = (layers[0] if layer.endswith(PIXELS) else layer).split("+")[-1]
        pieces = [_pixels(images, maps[like]) if own == PIXELS else unit(maps[own].values) for own in layer.split("+")]
        values = maps[layer].values.clip(-largest, largest) if layer in maps else jnp.concatenate(pieces, axis=-1)
        return FeatureMap(values.astype(jnp.float16), maps[like].valid, lattice(backbone, like))

    return [*map(joined, layers)]


def detail_of(backbone: Backbone, layer: str) -> str:
    """The layers of the same stride that lie a third and two thirds of the way to `layer`, and the pixels."""
    last = layer.split("+")[-1]
    before = backbone.layers[: backbone.layers.index(last)]
    alike = [name for name in before if backbone.lattice(name).stride == backbone.lattice(last).stride]
    return "+".join([*dict.fromkeys(alike[(len(alike) - 1) * thirds // 3] for thirds in (1, 2) if alike), PIXELS])


def lattice(backbone: Backbone, layer: str) -> Lattice:
    """Where a layer's cells are in the working frame."""
    own = backbone.lattice(layer.split("+")[-1])
    return Lattice(round(own.stride / backbone.zoom, 6), own.receptive_field / backbone.zoom)


def _pixels(images: Images, features: FeatureMap) -> Float[Array, "n rows columns values"]:
    """They are resized cell by cell, so that no padding bleeds in."""
    (n, rows, columns), side = features.valid.shape, int(features.lattice.stride)
    cells = jnp.asarray(images[:, : rows * side, : columns * side], jnp.float32) / 255
    cells, resize = (
        cells.reshape(n, rows, side, columns, side, 3),
        jax.image.resize(jnp.eye(side), (CELL_PIXELS, side), "linear"),
    )
    pixels = jnp.einsum("nrycxk,ay,bx->nrcabk", cells, resize, resize, precision="highest")
    return jnp.where(features.valid[..., None], jax.lax.collapse(pixels, 3), 0)
