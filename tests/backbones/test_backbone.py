import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

from tests.backbones.tiny import padded_batch, pattern
from vcjax.backbones.backbone import _features
from vcjax.errors import InputError

IMAGES, SIZES = padded_batch([pattern(30, 45), pattern(13, 56), pattern(0, 0)], (42, 56))


def test_only_whole_cells_are_valid_and_the_rest_are_zero(tiny):
    features = jax.device_get(tiny.features(IMAGES, SIZES)["norm"])
    assert features.valid.sum((1, 2)).tolist() == [6, 0, 0]
    assert features.valid[0, :2, :3].all()
    assert not features.values[~features.valid].any()
    assert features.lattice.scaled(1 / tiny.zoom).stride == 16


def test_padding_may_hold_nan(tiny):
    images = np.full(IMAGES.shape, np.nan, np.float32)
    images[0, :30, :45] = IMAGES[0, :30, :45]
    values, expected = (tiny.features(each, SIZES, white=255)["norm"].values for each in (images, IMAGES))
    np.testing.assert_allclose(values, expected, atol=1e-5)


def test_floats_must_state_their_range_even_under_jit(tiny):
    for run in tiny, lambda images: jax.jit(type(tiny).__call__)(tiny, images):
        with pytest.raises(InputError, match="white=1 if they run from 0 to 1"):
            run(IMAGES / 255)
    with pytest.raises(InputError, match="above 0"):
        tiny(IMAGES / 255, white=0)
    np.testing.assert_allclose(tiny(IMAGES / 255, white=1), tiny(IMAGES), atol=1e-4)


def test_other_sizes_in_the_same_array_do_not_compile_again(tiny):
    tiny.features(IMAGES, SIZES)
    compiled = _features._cache_size()
    tiny.features(IMAGES, SIZES[::-1].tolist())
    tiny.features(IMAGES)
    assert _features._cache_size() == compiled


def test_an_empty_batch_has_no_features(tiny):
    assert tiny(IMAGES[:0]).shape == (0, 3, 4, 32)


def test_a_sharded_batch_gives_the_same_features_without_communication(tiny_folder, vgg_file):
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
    command = [sys.executable, "-m", "tests.backbones.sharded", tiny_folder, vgg_file]
    result = subprocess.run(command, env=environment, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((IMAGES[0],), r"shape \(n, height, width, 3\)"),
        ((IMAGES.transpose(0, 3, 1, 2),), r"shape \(n, height, width, 3\)"),
        ((IMAGES[:, :13],), "56 wide and 13 high is too small"),
        ((IMAGES.astype(np.uint16),), "must be uint8, not uint16"),
        ((IMAGES, SIZES[:2]), r"sizes must have shape \(3, 2\)"),
        ((IMAGES, SIZES[:, ::-1]), "do not all fit"),
        ((IMAGES, SIZES, ["pool4"]), "no layer 'pool4'. Its layers are block1, block2, norm"),
        ((IMAGES, SIZES, []), "at least one layer"),
    ],
)
def test_bad_arguments_are_named(tiny, arguments, message):
    with pytest.raises(InputError, match=message):
        tiny.features(*arguments)


def test_only_vgg_classifies(tiny):
    with pytest.raises(InputError, match="no classifier"):
        tiny.classify(IMAGES)
