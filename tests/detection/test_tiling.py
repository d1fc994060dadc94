import jax.numpy as jnp
import numpy as np
import pytest

from vcjax.backbones import FeatureMap
from vcjax.detection import tiling
from vcjax.geometry import Lattice


class Unzoomed:
    zoom = 1


@pytest.mark.parametrize("cells", [(70, 90), (33, 81), (20, 57)])
def test_tiles_are_stitched_with_each_cell_once_and_in_its_place(cells, monkeypatch):
    def every_so_often(backbone, images, sizes, sight):
        inside = (jnp.indices(images.shape[1:3]).transpose(1, 2, 0) < sizes[0]).all(-1)[None]
        overview = FeatureMap(images[:, ::32, ::32], inside[:, ::32, ::32], Lattice(32, 32))
        return FeatureMap(images[:, ::16, ::16], inside[:, ::16, ::16], Lattice(16, 16), images[:, ::8, ::8], overview)

    monkeypatch.setattr(tiling, "observe", every_so_often)
    image = np.random.default_rng(0).integers(1, 255, (1, 80 * 16, 96 * 16, 3), np.uint8)
    sizes = 16 * np.array([cells])
    tiled = tiling.observe_in_tiles(Unzoomed, jnp.asarray(image), sizes, None)
    whole = every_so_often(None, image, sizes, None)
    for ours, expected in ((tiled, whole), (tiled.overview, whole.overview)):
        np.testing.assert_array_equal(ours.valid, expected.valid)
        np.testing.assert_array_equal(ours.values[expected.valid], expected.values[expected.valid])
    inside = np.s_[:, : 2 * cells[0], : 2 * cells[1]]
    np.testing.assert_array_equal(tiled.detail[inside], whole.detail[inside])
