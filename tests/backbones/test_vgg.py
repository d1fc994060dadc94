import dataclasses

import jax
import numpy as np
import pytest
from safetensors.numpy import load_file

from tests.backbones import oracles
from tests.backbones.oracles import relative_error
from tests.backbones.tiny import classifier_tensors, padded_batch, pattern, write_tensors
from vcjax import backbones
from vcjax.backbones import classifier, convolution
from vcjax.backbones.checkpoint import Checkpoint
from vcjax.errors import InputError
from vcjax.geometry import Lattice

PHOTOS = [pattern(35, 67), pattern(50, 33)]


@pytest.fixture(scope="module")
def tensors(vgg_file):
    return load_file(vgg_file)


@pytest.fixture(scope="module")
def net(vgg_file):
    return backbones.load("vgg16", vgg_file, classifier=True)


def test_a_padded_batch_matches_each_photo_alone(net, tensors):
    layers = ["conv1_1", "pool3", "conv4_3", "relu4_3", "pool4", "pool5"]
    run = jax.jit(lambda net, *batch: net.features(*batch, layers))
    maps = jax.device_get(run(net, *padded_batch(PHOTOS, (53, 70))))
    for index, photo in enumerate(PHOTOS):
        expected = oracles.vgg16(tensors, photo)
        assert tuple(expected) == net.layers
        for layer in layers:
            values = maps[layer].values[index][maps[layer].valid[index]]
            assert relative_error(values, expected[layer].reshape(-1, net.channels(layer))) < 2e-5


def test_classify_gives_the_logits_of_a_padded_photo(net, tensors):
    logits = net.classify(*padded_batch(PHOTOS[1:], (50, 64)))
    assert relative_error(logits[0], oracles.vgg16_logits(tensors, oracles.vgg16(tensors, PHOTOS[1])["pool5"])) < 2e-5


def test_the_lattices_are_the_papers(net):
    assert (net.layer, net.zoom) == ("pool4", 1.0)
    assert [net.lattice(f"pool{stage}") for stage in (3, 4, 5)] == [Lattice(8, 44), Lattice(16, 100), Lattice(32, 212)]


def test_a_cells_gradient_covers_its_receptive_field_and_is_right(net, tensors):
    photo = np.random.default_rng(0).uniform(0, 255, (16, 20, 3))

    def response(params, image):
        return dataclasses.replace(net, params=params, layer="conv2_1")(image[None], white=255)[0, 3, 5].sum()

    by_params, by_pixels = jax.device_get(jax.jit(jax.grad(response, (0, 1)))(net.params, photo))
    lattice = net.lattice("conv2_1")
    for axis, cell in enumerate((3, 5)):
        # Winograd's rounding leaks a trace further.
        seen = np.nonzero(np.abs(by_pixels) > 1e-4 * np.abs(by_pixels).max())[axis]
        assert seen.max() + 1 - seen.min() == lattice.receptive_field
        assert (seen.max() + 1 + seen.min()) / 2 == lattice.to_pixels(cell)

    # The response is linear in the last kernel, so that kernel's gradient is the window that it meets.
    window = oracles.vgg16(tensors, np.pad(photo, ((0, 16), (0, 12), (0, 0))))["pool1"][2:5, 4:7]
    assert relative_error(by_params["conv2_1"]["kernel"][..., 0], window) < 1e-4


@pytest.mark.parametrize("algorithm", [convolution.native, convolution.winograd])
@pytest.mark.parametrize(
    ("shape", "precision", "least", "most"),
    [((1, 1), "float32", 0, 1e-5), ((7, 10), "float32", 0, 1e-5), ((4, 8), "bfloat16", 1e-4, 5e-2)],
)
def test_both_convolutions_match_the_definition(algorithm, shape, precision, least, most):
    rng = np.random.default_rng(0)
    maps, kernel = rng.standard_normal((2, *shape, 5), np.float32), rng.standard_normal((3, 3, 5, 4), np.float32)
    expected = np.stack([oracles.convolve(each, kernel.transpose(3, 2, 0, 1)) for each in maps])
    assert least <= relative_error(jax.jit(algorithm, static_argnums=2)(maps, kernel, precision), expected) < most


def test_the_classifier_pools_any_size_and_reads_timms_layout(tmp_path):
    tensors = classifier_tensors()
    timm = {
        "pre_logits.fc1.weight": tensors["classifier.0.weight"].reshape(-1, 512, 7, 7),
        "pre_logits.fc2.weight": tensors["classifier.3.weight"][..., None, None],
        "head.fc.weight": tensors["classifier.6.weight"],
        "pre_logits.fc1.bias": tensors["classifier.0.bias"],
        "pre_logits.fc2.bias": tensors["classifier.3.bias"],
        "head.fc.bias": tensors["classifier.6.bias"],
    }
    params = classifier.port(Checkpoint("vgg16", write_tensors(tmp_path / "timm.safetensors", timm)))
    extents = [(7, 7), (3, 16), (10, 1)]
    pool5 = np.random.default_rng(0).random((3, 10, 16, 512), np.float32)
    valid = np.array([np.outer(np.arange(10) < rows, np.arange(16) < columns) for rows, columns in extents])
    expected = [oracles.vgg16_logits(tensors, each[:r, :c]) for each, (r, c) in zip(pool5, extents, strict=True)]
    assert relative_error(classifier.logits(params, pool5, valid), np.array(expected)) < 1e-5


def test_a_file_without_a_classifier_says_so(tiny_folder):
    with pytest.raises(InputError, match="no classifier"):
        classifier.port(Checkpoint.from_path("vgg16", tiny_folder))
