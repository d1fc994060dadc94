"""On an accelerator, whose default is to round float32 products, the backbones must still give the CPU's results."""

import dataclasses

import jax
import numpy as np
import pytest
from safetensors.numpy import load_file

from tests.backbones import oracles, tiny
from tests.backbones.oracles import relative_error
from vcjax import backbones

pytestmark = pytest.mark.skipif(jax.default_backend() == "cpu", reason="needs a GPU or a TPU")

PHOTOS = [tiny.pattern(70, 131), tiny.pattern(100, 45)]
BATCH = tiny.padded_batch(PHOTOS, (112, 140))


@pytest.fixture(scope="module", params=["vgg16", "dinov2_small"])
def case(request, tmp_path_factory):
    """A backbone's name, a file of random weights, and a function that computes its layers in NumPy."""
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "vgg16":
        tensors = tiny.vgg16_tensors()
        return "vgg16", tiny.write_tensors(folder / "vgg.safetensors", tensors), lambda p: oracles.vgg16(tensors, p)
    tiny.write_tiny_dinov2(folder, width=384, heads=6, depth=3, grid=37, mixing=1.0)
    return "dinov2_small", folder, lambda p: oracles.dinov2(load_file(folder / "model.safetensors"), p, heads=6)


def worst_error(net, oracle):
    features = jax.device_get(net.features(*BATCH)[net.layer])
    expected = [oracle(photo)[net.layer].reshape(-1, net.channels()) for photo in PHOTOS]
    return np.max([relative_error(features.values[i][features.valid[i]], expected[i]) for i in range(len(PHOTOS))])


def gradient(net):
    def loss(params):
        return dataclasses.replace(net, params=params).features(*BATCH)[net.layer].values[..., ::7].sum()

    return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(jax.jit(jax.grad(loss))(net.params))])


def test_float32_is_not_rounded(case):
    name, weights, oracle = case
    with jax.default_matmul_precision("tensorfloat32"):
        assert worst_error(backbones.load(name, weights), oracle) < 2e-5


def test_float32_equals_the_cpus(case):
    net = backbones.load(*case[:2])
    on_cpu = jax.device_put(net, jax.devices("cpu")[0])
    values, expected = (each.features(*BATCH)[net.layer].values for each in (net, on_cpu))
    assert values.devices() != expected.devices()
    assert relative_error(values, np.asarray(expected)) < 2e-5


@pytest.mark.parametrize(("precision", "most"), [("bfloat16", 3e-2), ("int8", 6e-2)])
def test_lower_precisions_are_near(case, precision, most):
    name, weights, oracle = case
    assert 1e-4 < worst_error(backbones.load(name, weights, precision=precision), oracle) < most


def test_gradients_agree_between_precisions(case):
    exact, rough = (gradient(backbones.load(*case[:2], precision=each)) for each in ("float32", "bfloat16"))
    assert exact @ rough / np.linalg.norm(exact) / np.linalg.norm(rough) > 0.98
