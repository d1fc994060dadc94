import jax
import numpy as np
import pytest
from safetensors.numpy import load_file

from tests.backbones import oracles
from tests.backbones.oracles import relative_error
from tests.backbones.tiny import padded_batch, pattern
from vcjax import backbones
from vcjax.backbones import convolution, int8, precision
from vcjax.errors import InputError

RNG = np.random.default_rng(0)
WEIGHT = np.float32(RNG.standard_normal((24, 70)) * RNG.uniform(0.01, 10, (24, 1)))
INPUTS = np.float32(RNG.standard_normal((2, 9, 70)) * RNG.uniform(0.01, 10, (2, 9, 1)) + 1)


@pytest.fixture(params=[False, True], ids=["signed", "unsigned"])
def dense(request, monkeypatch):
    """Either product is right on any processor. Each gets a function of its own, so that `jit` traces it afresh."""
    monkeypatch.setattr(int8, "has_vnni", lambda: request.param)
    return lambda inputs, weight: int8.dense(inputs, weight)


def test_the_product_is_that_of_the_rounded_factors(dense):
    steps = np.abs(WEIGHT).max(1, keepdims=True) / 127
    least, step = INPUTS.min(-1, keepdims=True), np.ptp(np.float64(INPUTS), -1, keepdims=True) / 255
    expected = (least + np.rint((INPUTS - least) / step) * step) @ (np.rint(WEIGHT / steps) * steps).T
    assert relative_error(jax.jit(dense)(INPUTS, int8.quantized(WEIGHT)), expected) < 1e-5


def test_flat_inputs_and_zero_weights_are_exact(dense):
    weight = np.float32([[0, 0, 0], [127, -3, 5]])
    np.testing.assert_allclose(dense(np.float32([[0] * 3, [2] * 3]), int8.quantized(weight)), [[0, 0], [0, 258]])


def test_it_maps_and_exports(dense):
    weight, weights = int8.quantized(WEIGHT), int8.quantized(np.stack([WEIGHT, -WEIGHT]))
    expected = np.asarray(jax.jit(dense)(INPUTS, weight))
    assert relative_error(jax.jit(jax.vmap(dense, (1, None), 1))(INPUTS, weight), expected) < 1e-5
    assert relative_error(jax.jit(jax.vmap(dense))(INPUTS, weights), expected * [[[1]], [[-1]]]) < 1e-5
    exported = jax.export.export(jax.jit(dense), platforms=["cpu", "cuda"])(INPUTS, weight).serialize()
    assert relative_error(jax.export.deserialize(exported).call(INPUTS, weight), expected) < 1e-5


def test_the_gradient_passes_through_the_rounding(dense):
    gradient = jax.jit(jax.grad(lambda inputs: dense(inputs, int8.quantized(WEIGHT)).sum()))(INPUTS)
    assert relative_error(gradient, np.broadcast_to(WEIGHT.sum(0), INPUTS.shape)) < 2e-2


def test_dinov2_stays_near_and_has_its_own_fingerprint(tiny, tiny_folder, tiny_tensors):
    net, photo = backbones.load("dinov2_small", tiny_folder, precision="int8"), pattern(45, 60)
    values = np.asarray(net.features(*padded_batch([photo, pattern(0, 0)], (70, 70)))["norm"].values)
    assert 1e-3 < relative_error(values[0, :3, :4], oracles.dinov2(tiny_tensors, photo, heads=2)["norm"]) < 3e-2
    assert np.isfinite(values).all()
    assert (net.checksum, net.fingerprint) == (tiny.checksum, f"{tiny.checksum}-int8")
    with pytest.raises(InputError, match="rounded to int8"):
        net.with_precision("float32")


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="reads a processor's flags")
@pytest.mark.parametrize(
    ("flags", "fastest"), [({"avx2"}, "float32"), ({"avx512_vnni"}, "int8"), ({"avx512_vnni", "avx512_bf16"}, "int8")]
)
def test_the_fastest_precision_follows_the_processor(monkeypatch, flags, fastest):
    monkeypatch.setattr(precision, "_processor_flags", lambda: flags)
    assert backbones.fastest_precision() == fastest


def test_a_convolution_in_strips_is_exact_on_whole_levels_and_so_is_its_derivative():
    maps, direction = np.float32(RNG.integers(0, 256, (2, 2, 47, 50, 5)))
    kernel = np.float32(RNG.integers(-127, 128, (3, 3, 5, 4)))
    kernel[0, 0, 0] = 127
    maps[1] /= 16

    def convolve(maps):
        return convolution.in_int8(maps, convolution.int8_kernel(kernel))

    results = jax.jit(lambda: jax.jvp(convolve, [maps], [direction]))()
    for inputs, result in zip((maps, direction), results, strict=True):
        for one, convolved in zip(inputs, result, strict=True):
            assert relative_error(convolved, oracles.convolve(one, kernel.transpose(3, 2, 0, 1))) < 1e-5


def test_vgg16_stays_near_whatever_the_padding(vgg_file):
    net, photo = backbones.load("vgg16", vgg_file, "pool2", precision="int8"), pattern(35, 40)
    values = np.asarray(net.features(*padded_batch([photo], (40, 52)))["pool2"].values)
    assert 1e-3 < relative_error(values[0, :8, :10], oracles.vgg16(load_file(vgg_file), photo)["pool2"]) < 3e-2
