"""Seeing a large view in overlapping tiles.

The tiles' features are stitched into one map, which is decoded as any other. So no seam doubles a part, or loses one.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array

from vcjax.backbones.backbone import Backbone

Maps = TypeVar("Maps")

_MOST_CELLS_AT_ONCE = 48 * 48  # Attention grows with its square.
_TILE, _MARGIN = 32, 4  # In cells. A margin is seen but not kept. Both stay whole at a half and a quarter of the size.
_STEP = _TILE - 2 * _MARGIN


def in_tiles(observe: Callable[[Array, Array], Maps], backbone: Backbone, images: Array, sizes: Array) -> Maps:
    """`observe(images, sizes)`, which gives maps of the cells, for any size in the memory that one tile takes."""
    cell = round(16 * backbone.zoom)
    cells = getattr(backbone.network, "most_cells", None) or images.shape[1] * images.shape[2] / cell**2
    if cells <= _MOST_CELLS_AT_ONCE:
        return observe(images, sizes)
    return jax.lax.map(lambda photo: _observe_photo(observe, cell, *photo), (images, sizes))


def _observe_photo(observe: Callable[[Array, Array], Any], cell: int, image: Array, size: Array) -> Any:
    cells = [length // cell for length in image.shape[:2]]
    image = jnp.pad(image, [(0, _TILE * cell), (0, _TILE * cell), (0, 0)])
    # The last tile moves back into the photo, so that it has as much context as the others.
    last = -(-(size // cell - _TILE) // _MARGIN) * _MARGIN
    starts = [
        (_STEP * jnp.arange(-(-cells[axis] // _STEP)) - _MARGIN).clip(None, last[axis]).clip(0) for axis in (0, 1)
    ]

    def see(start: Array) -> Any:
        tile = jax.lax.dynamic_slice(image, (*(start * cell), 0), (_TILE * cell, _TILE * cell, 3))
        features = observe(tile[None], (size - start * cell).clip(0, _TILE * cell)[None])
        return jax.tree.map(lambda leaf: leaf[0], features)

    def see_if_needed(place: Array) -> Any:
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
