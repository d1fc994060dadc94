import jax
import jax.numpy as jnp
import numpy as np
import pytest

from vcjax.backbones import tiling


class Unzoomed:
    zoom, network = 1, None


@pytest.mark.parametrize("cells", [(70, 90), (33, 81), (20, 57)])
def test_tiles_are_stitched_with_each_cell_once_and_in_its_place(cells):
    def every_so_often(images, sizes):
        inside = (jnp.indices(images.shape[1:3]).transpose(1, 2, 0) < sizes[0]).all(-1)[None, ..., None]
        return [(images * inside)[:, ::step, ::step] for step in (8, 16, 32)]

    image = jnp.asarray(np.random.default_rng(0).integers(1, 255, (1, 80 * 16, 96 * 16, 3), np.uint8))
    sizes = 16 * np.array([cells])
    tiled = tiling.in_tiles(every_so_often, Unzoomed, image, sizes)
    jax.tree.map(np.testing.assert_array_equal, tiled, every_so_often(image, sizes))
