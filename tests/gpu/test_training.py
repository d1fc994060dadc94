"""The default method from photos to detections, on an accelerator."""

import jax
import numpy as np
import pytest

import vcjax

pytestmark = pytest.mark.skipif(jax.default_backend() == "cpu", reason="needs a GPU or a TPU")


def test_training_twice_gives_the_same_model(vehicles_data, quick_config, tmp_path):
    config, models = quick_config | {"method": "learned_votes", "learned_votes.steps": 200}, []
    for name in ("first", "second"):
        vcjax.train(vehicles_data, tmp_path / name, config)
        models.append(vcjax.load(tmp_path / name))
    jax.tree.map(np.testing.assert_array_equal, *(model.detector for model in models))
    assert models[0].detect(min((vehicles_data / "images").iterdir()))
