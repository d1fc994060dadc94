import dataclasses

import jax
import numpy as np
import pytest

import vcjax
from tests.backbones.tiny import pattern
from vcjax import backbones
from vcjax.backbones.dinov2 import DINOv2
from vcjax.features import programs
from vcjax.features.sight import Sight, observe
from vcjax.methods.learned_votes import LearnedVotes
from vcjax.store.cache import Cache

X = np.arange(3, dtype=np.float32)


@pytest.fixture(autouse=True)
def keeping(monkeypatch, tmp_path):
    monkeypatch.setenv("VCJAX_CACHE", str(tmp_path))
    monkeypatch.setattr(programs, "_folder", Cache.from_environment())


@pytest.fixture
def traces():
    return []


@pytest.fixture
def new_process(traces):
    """Gives the function as a new process has it: with nothing in memory."""

    def define():
        def power(x, exponent, backbone=None):
            traces.append(exponent)
            return x**exponent

        return programs.kept("exponent")(power)

    return define


def test_a_program_is_traced_once_for_each_setting_shape_and_type(new_process, traces):
    for _ in range(2):
        power = new_process()
        for x, exponent in [(X, 2), (X + 1, 2), (X, 3), (X[:2], 2), (np.int32(X), 2)]:
            np.testing.assert_array_equal(power(x, exponent), x**exponent, strict=True)
    assert traces == [2, 3, 2, 2]


@pytest.mark.parametrize("change", ["code", "damage", "clearing"])
def test_it_is_traced_again_after_a_change(new_process, traces, change, monkeypatch, tmp_path):
    new_process()(X, 2)
    if change == "code":
        monkeypatch.setattr(programs, "_surroundings", lambda: ["another version"])
    elif change == "damage":
        (path,) = tmp_path.rglob("*.npz")
        path.write_bytes(path.read_bytes()[:300] + b"?" * 8 + path.read_bytes()[308:])
    else:
        Cache.from_environment().clear()
    np.testing.assert_array_equal(new_process()(X, 2), X**2)
    assert traces == [2, 2]


def test_nothing_is_kept_of_a_users_network_or_within_their_jit(new_process, tiny_weights, tmp_path):
    class Own(DINOv2):
        pass

    net = dataclasses.replace(backbones.load("dinov2_small", tiny_weights), network=Own())
    new_process()(X, 2, net)
    np.testing.assert_array_equal(jax.grad(lambda x: new_process()(x, 2).sum())(X), 2 * X)
    assert not list(tmp_path.rglob("*.npz"))


def test_nothing_is_kept_of_a_users_method(tmp_path):
    class Own(LearnedVotes):
        pass

    scaled = programs.kept("method")(lambda x, method: x * method.steps)
    np.testing.assert_array_equal(scaled(X, Own(steps=2)), 2 * X)
    assert not list(tmp_path.rglob("*.npz"))
    np.testing.assert_array_equal(scaled(X, LearnedVotes(steps=3)), 3 * X)
    assert list(tmp_path.rglob("*.npz"))


def test_a_folder_that_cannot_be_written_only_costs_time(new_process, tmp_path):
    (tmp_path / "features").write_text("a file, where the folder would be")
    np.testing.assert_array_equal(new_process()(X, 2), X**2)


def test_kept_features_are_the_same_and_follow_the_precision(tiny_weights, tmp_path):
    net, images = backbones.load("dinov2_small", tiny_weights), pattern(28, 42)[None]
    arguments = images, np.array([[28, 30]]), Sight("norm", "pixels", 2)
    kept = programs.kept("sight")(observe)
    found, expected = kept(net, *arguments), jax.jit(observe, static_argnums=3)(net, *arguments)
    jax.tree.map(np.testing.assert_array_equal, found, expected)
    assert not np.array_equal(kept(net.with_precision("bfloat16"), *arguments).values, found.values)
    assert len(list(tmp_path.rglob("*.npz"))) == 2


def test_a_model_finds_the_same_with_kept_programs(trained, vehicles_data, monkeypatch, tmp_path):
    model, photo = vcjax.load(trained), min((vehicles_data / "images").iterdir())
    found = model.detect(photo)
    assert found
    assert list(tmp_path.rglob("*.npz"))
    monkeypatch.setattr(programs, "_folder", None)
    assert model.detect(photo) == found
