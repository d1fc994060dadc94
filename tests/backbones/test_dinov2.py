import dataclasses
import json

import jax
import numpy as np
import pytest

from tests.backbones import oracles
from tests.backbones.oracles import relative_error
from tests.backbones.tiny import padded_batch, pattern, write_tensors
from vcjax import backbones
from vcjax.backbones.positions import resize_positions

PHOTOS = [pattern(45, 101), pattern(90, 30)]  # Their position grids are stretched one way and squeezed the other.
BATCH = padded_batch(PHOTOS, (98, 112))


def test_every_layer_of_a_padded_batch_matches_each_photo_alone(tiny, tiny_tensors):
    maps = tiny.features(*BATCH, tiny.layers)
    for index, photo in enumerate(PHOTOS):
        for layer, expected in oracles.dinov2(tiny_tensors, photo, heads=2).items():
            values = np.asarray(maps[layer].values)[index]
            assert relative_error(values[: expected.shape[0], : expected.shape[1]], expected) < 1e-5


def test_the_published_weights_give_what_transformers_does():
    # Recorded from Dinov2Model of transformers 5.27.1: cells [::2, ::2], channels [::128].
    recorded = [
        [[0.30829, 0.15727, -1.50094], [0.42931, 3.63132, -0.72242], [0.08071, 3.21290, -0.38376]],
        [[0.63768, 4.64052, -0.61604], [-0.44978, 4.10469, -0.05032], [0.31496, 3.62767, 0.73265]],
    ]
    features = np.asarray(backbones.load("dinov2_small")(pattern(45, 75)[None]))
    assert features.shape == (1, 3, 5, 384)
    assert relative_error(features[0, ::2, ::2, ::128], np.array(recorded)) < 1e-4


def test_registers_and_swiglu_match_each_photo_alone(tiny_folder, tiny_tensors, tmp_path):
    normal = np.random.default_rng(0).standard_normal
    tensors = tiny_tensors | {"embeddings.register_tokens": normal((1, 3, 32))}
    for block in ("encoder.layer.0", "encoder.layer.1"):
        for name, shape in {"weights_in": (2 * 88, 32), "weights_out": (32, 88)}.items():
            tensors |= {f"{block}.mlp.{name}.weight": normal(shape) / 6, f"{block}.mlp.{name}.bias": normal(shape[0])}
    config = json.loads((tiny_folder / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"use_swiglu_ffn": True}))
    net = backbones.load("someone/dinov2-tiny", write_tensors(tmp_path / "model.safetensors", tensors))
    for values, photo in zip(np.asarray(net.features(*BATCH)["norm"].values), PHOTOS, strict=True):
        expected = oracles.dinov2(tensors, photo, heads=2)["norm"]
        assert relative_error(values[: expected.shape[0], : expected.shape[1]], expected) < 1e-5


def test_a_large_photo_attends_in_groups(tiny, tiny_tensors):
    photo = pattern(34 * 14, 34 * 14)  # 1,157 tokens: one head at a time, in two groups that do not divide them.
    assert relative_error(tiny(photo[None])[0], oracles.dinov2(tiny_tensors, photo, heads=2)["norm"]) < 1e-5


def test_a_huge_photo_needs_no_matrix_of_all_pairs_of_cells(tiny):
    images = jax.ShapeDtypeStruct((1, 1400, 2800, 3), np.uint8)
    compiled = jax.jit(lambda net, images: net(images)).lower(tiny, images).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 4 * (100 * 200) ** 2 / 4


def test_the_flax_module_initialises_parameters_like_the_ported_ones(tiny):
    pixels, sizes = np.zeros((2, 28, 28, 3), np.float32), np.full((2, 2), 28)
    fresh = jax.eval_shape(lambda key: tiny.network.init(key, pixels, sizes, ("norm",)), jax.random.key(0))
    assert jax.tree.map(np.shape, fresh["params"]) == jax.tree.map(np.shape, tiny.params)


def test_positions_stretch_over_each_photos_own_cells():
    positions = np.random.default_rng(0).standard_normal((37, 37, 2), np.float32)
    extents = np.array([[1, 1], [16, 23], [37, 37], [40, 50]])
    resized = np.asarray(jax.jit(resize_positions, static_argnums=(2, 3))(positions, extents, 40, 50))
    for grid, (rows, columns) in zip(resized, extents, strict=True):
        expected = oracles.bicubic(oracles.bicubic(positions, rows).swapaxes(0, 1), columns).swapaxes(0, 1)
        assert relative_error(grid[:rows, :columns], expected) < 1e-5


def test_bfloat16_is_near_float32_and_has_its_own_fingerprint(tiny, tiny_folder):
    rough = backbones.load("dinov2_small", tiny_folder, precision="bfloat16")
    values, exact = (net.features(*BATCH, net.layers)["norm"].values for net in (rough, tiny))
    assert values.dtype == np.float32
    assert 1e-4 < relative_error(values, exact) < 3e-2
    assert rough.checksum == tiny.checksum
    assert rough.fingerprint != tiny.fingerprint


def test_gradients_match_finite_differences_and_ignore_the_padding(tiny, tiny_tensors):
    rng = np.random.default_rng(0)
    images, sizes = padded_batch([pattern(28, 42), pattern(0, 0)], (42, 42))
    direction, readout = rng.standard_normal((28, 42, 3)), rng.standard_normal((2, 3, 32))

    def loss(params, images):
        values = dataclasses.replace(tiny, params=params).features(images, sizes, white=255)["norm"].values
        return (values[:, :2] * readout).sum()

    def oracle_loss(step=0.0, scale=1.0):
        key = "encoder.layer.0.mlp.fc1.weight"
        tensors = tiny_tensors | {key: scale * np.float64(tiny_tensors[key])}
        return (oracles.dinov2(tensors, pattern(28, 42) + step * direction, heads=2)["norm"] * readout).sum()

    by_params, by_images = jax.device_get(jax.jit(jax.grad(loss, (0, 1)))(tiny.params, np.float32(images)))
    along_pixels = (by_images[0, :28] * direction).sum()
    along_scale = (by_params["blocks"]["fc1"]["weight"] * np.asarray(tiny.params["blocks"]["fc1"]["weight"]))[0].sum()
    assert along_pixels == pytest.approx((oracle_loss(step=1e-3) - oracle_loss(step=-1e-3)) / 2e-3, rel=1e-3)
    assert along_scale == pytest.approx((oracle_loss(scale=1.0001) - oracle_loss(scale=0.9999)) / 2e-4, rel=1e-3)
    assert not by_images[0, 28:].any()
    assert not by_images[1].any()
