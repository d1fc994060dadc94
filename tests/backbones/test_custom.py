import re
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.backbones import oracles
from tests.backbones.tiny import padded_batch, pattern
from vcjax import backbones
from vcjax.errors import InputError

MANUAL = Path(__file__).parents[2] / "docs" / "backbones.md"
MISTAKES = """
def no_network(weights): return "network", {}
def positional(path): ...

class Overlapping(Patches):
    def __call__(self, pixels, sizes, layers): return {"patches": pixels[:, ::4, ::4]}

def wrong_shape(weights): return Overlapping(), {}
"""


@pytest.fixture(autouse=True)
def module(tmp_path, monkeypatch):
    """The manual's example, importable as `my_backbone`."""
    example = re.search(r"```python\n(# my_backbone.py.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    (tmp_path / "my_backbone.py").write_text(example + MISTAKES)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("my_backbone", None)


def save_kernel(path, seed):
    kernel = np.random.default_rng(seed).standard_normal((8, 8, 3, 64), np.float32)
    np.save(path, kernel)
    return kernel


def test_the_manuals_example_works(tmp_path):
    kernel = save_kernel(tmp_path / "kernel.npy", seed=0)
    net = backbones.load("my_backbone:build", tmp_path / "kernel.npy")
    assert (net.layer, net.zoom, net.channels()) == ("patches", 0.5, 64)

    photo = pattern(17, 24)
    features = net.features(*padded_batch([photo], (32, 32)))["patches"]
    expected = np.einsum("rycxi,yxio->rco", oracles.standardize(photo[:16]).reshape(2, 8, 3, 8, 3), kernel)
    assert oracles.relative_error(features.values[0, :2, :3], expected) < 1e-5
    assert features.valid.sum() == 6


def test_the_checksum_follows_the_weights(tmp_path):
    checksums = []
    for seed in (0, 0, 1):
        save_kernel(tmp_path / "kernel.npy", seed)
        checksums.append(backbones.load("my_backbone:build", tmp_path / "kernel.npy").checksum)
    assert checksums[0] == checksums[1] != checksums[2]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent_module:build", "Cannot import.*No module named 'absent_module'"),
        ("my_backbone:absent", "Cannot import.*no attribute 'absent'"),
        ("my_backbone:positional", "one argument, called weights"),
        ("my_backbone:no_network", "must return a vcjax.backbones.Network"),
        ("my_backbone:wrong_shape", r"patches of shape \(1, 4, 4, 3\), where its layers promise \(1, 2, 2, 64\)"),
    ],
)
def test_mistakes_are_named(name, message):
    with pytest.raises(InputError, match=message):
        backbones.load(name)(pattern(16, 16)[None])
