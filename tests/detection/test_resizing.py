import jax
import numpy as np
import pytest
from PIL import Image

from vcjax.detection.resizing import resize


@pytest.mark.parametrize("size", [(37, 53), (14, 28), (98, 70), (37, 5), (30, 112), (9, 40), (9, 39)])
def test_it_equals_pillow(size):
    image = np.random.default_rng(0).integers(0, 256, (37, 53, 3), np.uint8)
    expected = Image.fromarray(image).resize(size[::-1], Image.Resampling.BICUBIC)
    np.testing.assert_array_equal(jax.jit(resize, static_argnums=1)(image[None], size)[0], expected)
