"""A `Backbone` that the user tuned or built, from `train` to the exports."""

import dataclasses
import re
import shutil
import sys
from pathlib import Path

import jax
import numpy as np
import onnxruntime
import pytest
from PIL import Image

import vcjax
from tests.backbones.tiny import pattern
from tests.stored import make
from vcjax import backbones
from vcjax.backbones import saving

MANUAL = Path(__file__).parents[2] / "docs" / "backbones.md"
PHOTO = np.asarray(Image.open(make.PHOTO))
QUICK = {"method": "single_concept", "concepts.count": 8, "train.views": 1, "train.folds": 0, "data.parts": "wheel"}


def tuned(factor=3):
    net = backbones.load("dinov2_small", make.WEIGHTS)
    return net.with_params(jax.tree.map(lambda own: factor * own, net.params_of("block1")))


def features(model):
    return np.asarray(model.detector.experts[0].backbone(pattern(32, 48)[None]))


@pytest.fixture
def built(tmp_path, monkeypatch):
    """The manual's network."""
    example = re.search(r"```python\n(# my_backbone.py.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    (tmp_path / "my_backbone.py").write_text(example)
    monkeypatch.syspath_prepend(tmp_path)
    kernel = np.random.default_rng(0).standard_normal((8, 8, 3, 64), np.float32)
    yield backbones.build(__import__("my_backbone").Patches(), {"embed": {"kernel": kernel}})
    sys.modules.pop("my_backbone", None)


def test_a_tuned_backbone_stays_with_its_model(command, vehicles_data, tmp_path):
    first, second = tuned(), tuned(-3)
    expected = [np.asarray(net(pattern(32, 48)[None])) for net in (first, second)]
    for net in first, second:
        notes = vcjax.train(vehicles_data, tmp_path / "before", QUICK | {"backbone": net}).notes
    assert any("previous model's parts have an mAP" in note for note in notes)
    workdir = (tmp_path / "before").rename(tmp_path / "moved [1]")
    np.testing.assert_allclose(features(vcjax.load(workdir)), expected[1], atol=1e-5)
    with pytest.raises(vcjax.InputError, match="not trained with this Backbone"):
        vcjax.load(workdir, {"backbone": first})

    assert command("revert", "--workdir", workdir)[0] == 0
    vcjax.train(vehicles_data, workdir)  # The workdir's config names its copy.
    found = vcjax.load(workdir).detect(PHOTO, min_score=0)
    vcjax.export(workdir, path := tmp_path / "model.vcjax")
    shutil.rmtree(workdir)
    np.testing.assert_allclose(features(model := vcjax.load(path)), expected[0], atol=1e-5)
    assert found and model.detect(PHOTO, min_score=0) == found
    assert str(tmp_path).encode() not in path.read_bytes()


def test_a_built_backbone_is_exported_and_its_code_runs_only_if_named(built, vehicles_data, tmp_path):
    vcjax.train(vehicles_data, workdir := tmp_path / "workdir", QUICK | {"backbone": built})
    expected = vcjax.load(workdir, {"backbone": built}).detector(PHOTO[None])
    vcjax.export(workdir, tmp_path / "a.onnx", {"backbone": built}, onnx=PHOTO.shape[:2])
    (boxes,) = onnxruntime.InferenceSession(tmp_path / "a.onnx").run(["boxes"], {"images": PHOTO[None]})
    np.testing.assert_allclose(boxes[:, 0], expected.boxes[:, 0], atol=0.1)

    vcjax.export(workdir, path := tmp_path / "model.vcjax", {"backbone": built})
    del sys.modules["my_backbone"]
    for stored in workdir, path:
        with pytest.raises(vcjax.InputError, match="needs the code of 'my_backbone:Patches'"):
            vcjax.load(stored)
    assert "my_backbone" not in sys.modules
    model = vcjax.load(path, {"backbone.name": "my_backbone:Patches"})
    np.testing.assert_allclose(features(model), built(pattern(32, 48)[None]), atol=1e-5)


def test_a_file_cannot_name_code_without_the_colon_that_asks_for_consent(built, tmp_path):
    saved = saving.Saved.of(built)
    renamed = dataclasses.replace(saved, description=saved.description | {"name": "my_backbone.Patches"})
    (tmp_path / "a.safetensors").write_bytes(renamed.encode())
    del sys.modules["my_backbone"]
    with pytest.raises(vcjax.InputError, match="unknown architecture"):
        backbones.load("my_backbone.Patches", tmp_path / "a.safetensors")
    assert "my_backbone" not in sys.modules


def test_what_cannot_be_saved_is_refused_before_any_work(built, vehicles_data, tmp_path):
    class Local(backbones.Network):
        layers = built.network.layers

    mistakes = {
        "top level": {"backbone": backbones.build(Local(), built.params)},
        "NaN": {"backbone": tuned(np.nan)},
        "rounded to int8": {"backbone": tuned().with_precision("int8")},
        "epsilon cannot be saved": {
            "backbone": dataclasses.replace(tuned(), network=tuned().network.clone(epsilon=abs))
        },
        "not both": {"backbone": built, "backbone.name": "vgg16"},
    }
    for message, config in mistakes.items():
        with pytest.raises(vcjax.InputError, match=message):
            vcjax.train(vehicles_data, tmp_path / "workdir", config)
    assert not (tmp_path / "workdir").exists()


@pytest.mark.parametrize("stored", sorted(make.HERE.glob("backbone-*.safetensors")), ids=lambda path: path.stem)
def test_a_stored_backbone_opens_with_the_checksum_that_its_models_know(stored):
    net, photo = backbones.load("dinov2_small", stored), pattern(32, 48)[None]
    assert stored.stem == f"backbone-{net.checksum}"
    np.testing.assert_allclose(net(photo), tuned()(photo), atol=1e-5)
    with pytest.raises(vcjax.InputError, match="holds the backbone 'dinov2_small', not 'vgg16'"):
        backbones.load("vgg16", stored)
