"""A DINOv2's pixels are standardised as its preprocessor_config.json says."""

import json
import shutil

import numpy as np
import pytest

import vcjax
from tests.backbones import oracles
from tests.backbones.tiny import pattern
from tests.stored import make
from vcjax import backbones

MEAN, DEVIATION = [0.7, 0.5, 0.6], [0.1, 0.3, 0.2]
OWN = {"image_mean": MEAN, "image_std": DEVIATION}


def with_preprocessor(weights, folder, config):
    shutil.copytree(weights, folder)
    (folder / "preprocessor_config.json").write_text(json.dumps(config))
    return folder


@pytest.mark.parametrize(
    ("config", "standardize"),
    [
        (OWN, lambda photo: (photo / 255 - MEAN) / DEVIATION),
        (OWN | {"do_normalize": False}, lambda photo: photo / 255),
        ({"do_rescale": False, "image_mean": 120, "image_std": [60]}, lambda photo: (photo - 120.0) / 60),
        ({"rescale_factor": 1 / 127.5, "image_mean": 1, "image_std": 1}, lambda photo: photo / 127.5 - 1),
    ],
)
def test_features_follow_the_file(tiny, tiny_folder, tiny_tensors, tmp_path, monkeypatch, config, standardize):
    net, photo = backbones.load("dinov2_small", with_preprocessor(tiny_folder, tmp_path / "w", config)), pattern(14, 28)
    monkeypatch.setattr(oracles, "standardize", standardize)
    assert oracles.relative_error(net(photo[None])[0], oracles.dinov2(tiny_tensors, photo, heads=2)["norm"]) < 1e-4
    assert net.checksum != tiny.checksum


def test_imagenets_own_change_nothing(tiny, tiny_folder, tmp_path):
    config = {
        "image_mean": [0.485, 0.456, 0.406],
        "image_std": [0.229, 0.224, 0.225],
        "rescale_factor": 0.00392156862745098,
    }
    net = backbones.load("dinov2_small", with_preprocessor(tiny_folder, tmp_path / "w", config))
    assert net.checksum == tiny.checksum


@pytest.mark.parametrize("config", [{"image_std": 0}, {"image_mean": [1, 2]}, {"image_mean": None}, {"image_std": "a"}])
def test_bad_statistics_are_named(tiny_folder, tmp_path, config):
    with pytest.raises(vcjax.InputError, match=r"preprocessor_config\.json has statistics"):
        backbones.load("dinov2_small", with_preprocessor(tiny_folder, tmp_path / "w", config))


def test_a_model_keeps_the_statistics_that_it_learned_with(tmp_path):
    """The stored one learned with ImageNet's, whatever lay beside its weights."""
    config = {"backbone.weights": with_preprocessor(make.WEIGHTS, tmp_path / "weights", OWN)}
    interview = vcjax.ask(make.PHOTO, tmp_path / "new", config | {"method": "probe"})
    interview.correct(interview.next(), [make.OBJECT_BOX])
    for workdir, mean in {make.HERE / "format-2/voting": [0.485, 0.456, 0.406], tmp_path / "new": MEAN}.items():
        vcjax.export(workdir, tmp_path / "model.vcjax", config)
        for model in vcjax.load(workdir, config), vcjax.load(tmp_path / "model.vcjax"):
            np.testing.assert_allclose(model.detector.experts[0].backbone.network.pixel_statistics[0], mean)
