"""Seeing a large view in overlapping tiles.

The tiles' features are stitched into one map, which is decoded as any other. So no seam doubles a part, or loses one.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, UInt8

from vcjax.backbones import Backbone, FeatureMap
from vcjax.features.sight import Sight, observe
from vcjax.features.views import CELL

MOST_CELLS = 50_000  # 12.8 megapixels of the working frame.
_MOST_CELLS_AT_ONCE = 48 * 48  # Attention grows with its square.
_TILE, _MARGIN = 32, 4  # In cells. A margin is seen but not kept. Both stay whole in each overview.
_STEP = _TILE - 2 * _MARGIN


def is_large(backbone: Backbone, images: UInt8[Array, "n height width 3"]) -> bool:
    return images.shape[1] * images.shape[2] > _MOST_CELLS_AT_ONCE * (CELL * backbone.zoom) ** 2


def observe_in_tiles(
    backbone: Backbone, images: UInt8[Array, "n height width 3"], sizes: Int[Array, "n 2"], sight: Sight
) -> FeatureMap:
    """`observe`, for any size, in the backbone's memory for one tile."""
    return jax.lax.map(lambda photo: _observe_photo(backbone, photo[0], photo[1], sight), (images, sizes))


def _observe_photo(backbone: Backbone, image: Array, size: Array, sight: Sight) -> FeatureMap:
    cell = round(CELL * backbone.zoom)
    cells = [length // cell for length in image.shape[:2]]
    image = jnp.pad(image, [(0, _TILE * cell), (0, _TILE * cell), (0, 0)])
    # The last tile moves back into the photo, so that it has as much context as the others.
    last = -(-(size // cell - _TILE) // _MARGIN) * _MARGIN
    starts = [
        (_STEP * jnp.arange(-(-cells[axis] // _STEP)) - _MARGIN).clip(None, last[axis]).clip(0) for axis in (0, 1)
    ]

    def see(start: Array) -> FeatureMap:
        tile = jax.lax.dynamic_slice(image, (*(start * cell), 0), (_TILE * cell, _TILE * cell, 3))
        features = observe(backbone, tile[None], (size - start * cell).clip(0, _TILE * cell)[None], sight)
        return jax.tree.map(lambda leaf: leaf[0], features)

    def see_if_needed(place: Array) -> FeatureMap:
        start = jnp.stack([starts[0][place[0]], starts[1][place[1]]])
        blank = jax.tree.map(jnp.zeros_like, jax.eval_shape(see, start))
        return jax.lax.cond(jnp.all(place * _STEP * cell < size), see, lambda _: blank, start)

    tiles = jax.lax.map(see_if_needed, jnp.indices([len(along) for along in starts]).reshape(2, -1).T)

    def stitched(leaf: Array) -> Array:
        side = leaf.shape[1]  # A layer's own cells, which may be finer or coarser than 16 pixels.
        places = [jnp.arange(cells[axis] * side // _TILE) for axis in (0, 1)]
        down, across = (place * _TILE // (_STEP * side) for place in places)
        rows, columns = places[0] - starts[0][down] * side // _TILE, places[1] - starts[1][across] * side // _TILE
        return leaf.at[down[:, None] * len(starts[1]) + across, rows[:, None], columns].get(mode="fill", fill_value=0)

    return jax.tree.map(stitched, tiles)
