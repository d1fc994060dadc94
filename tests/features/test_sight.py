import jax
import numpy as np
import pytest

from vcjax import backbones
from vcjax.data import Photo
from vcjax.features.extractor import Extractor
from vcjax.features.sight import Sight, observe
from vcjax.features.views import View

see = jax.jit(observe, static_argnames="sight")


@pytest.fixture(scope="module")
def backbone(tiny_weights):
    return backbones.load("dinov2_small", tiny_weights)


def test_the_detector_sees_what_the_cache_holds_whatever_the_padding(backbone):
    view = View.of(Photo.from_array(np.random.default_rng(0).integers(0, 256, (80, 112, 3), np.uint8)), side=80)
    sight, image = Sight.in_detail(backbone, "norm", levels=2), view.render(backbone.zoom)
    padded = np.pad(image, [(0, 14), (0, 28), (0, 0)], constant_values=255)
    seen, extractor = see(backbone, padded[None], np.array([image.shape[:2]]), sight), Extractor(backbone, sight.layers)
    np.testing.assert_allclose(seen.values[0, :5, :7], extractor.read(view), atol=3e-3)
    np.testing.assert_allclose(seen.detail[0, :5, :7], extractor.read(view, sight.detail), atol=3e-3)
    np.testing.assert_allclose(seen.detail[0, 1, 2, -432:].mean(), image[14:28, 28:42].mean() / 255, atol=0.01)

    halved = image.reshape(35, 2, 49, 2, 3).mean((1, 3))
    assert seen.overview.valid.sum() == 6 and seen.overview.overview is None
    np.testing.assert_allclose(seen.overview.values[0, :2, :3], backbone(halved[None])[0], atol=3e-3)
