import jax
import numpy as np
import pytest

from vcjax import backbones
from vcjax.backbones import layers
from vcjax.data import Photo
from vcjax.features.extractor import Extractor
from vcjax.features.views import View
from vcjax.methods.learned_votes import LearnedVotes
from vcjax.methods.scenes import cells_of, unit


@pytest.fixture(scope="module")
def backbone(tiny_weights):
    return backbones.load("dinov2_small", tiny_weights)


def test_the_detector_sees_what_the_cache_holds_whatever_the_padding(backbone):
    view = View.of(Photo.from_array(np.random.default_rng(0).integers(0, 256, (80, 112, 3), np.uint8)), side=80)
    method, image = LearnedVotes(octaves=2, detail=layers.detail_of(backbone, "norm")), view.render(backbone.zoom)
    padded = np.pad(image, [(0, 14), (0, 28), (0, 0)], constant_values=255)
    seen = jax.jit(method.observe, static_argnums=1)(backbone, "norm", padded[None], np.array([image.shape[:2]]))
    (full, half), extractor = seen.octaves, Extractor(backbone, ["norm", method.detail])
    cached = cells_of(extractor.read(view), extractor.read(view, method.detail), np.ones((5, 7), bool))
    jax.tree.map(lambda ours, theirs: np.testing.assert_allclose(ours[0, :5, :7], theirs, atol=3e-3), full, cached)
    np.testing.assert_allclose(full.pixels[0, 1, 2].mean(), image[14:28, 28:42].mean() / 255, atol=0.01)

    halved = np.asarray(backbone(image.reshape(1, 35, 2, 49, 2, 3).mean((2, 4)), white=255)[0])
    assert half.valid.sum() == 6
    np.testing.assert_allclose(half.features[0, :2, :3, : halved.shape[-1]], unit(halved), atol=3e-3)
