"""Without an extra, the main job works, and a job that needs it says what to install."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import vcjax
from vcjax import data, extras
from vcjax.data import decoding, matlab
from vcjax.report import curves

CHECKOUT = Path(__file__).parents[1]
OPTIONAL = [*extras.EXTRAS, "tensorboardX"]


@pytest.fixture
def bare(monkeypatch):
    for name in [*OPTIONAL, *(name for name in sys.modules if name.partition(".")[0] in OPTIONAL)]:
        monkeypatch.setitem(sys.modules, name, None)
    decoding._register_heif.cache_clear()


def test_each_message_names_an_extra_that_exists():
    declared = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert {extra for _, extra in extras.EXTRAS.values()} <= declared.keys()


def test_no_commands_module_needs_an_extra():
    script = f"""
import importlib, pkgutil, sys
sys.modules.update(dict.fromkeys({OPTIONAL}))
import vcjax.annotate, vcjax.workflows
for module in pkgutil.iter_modules(vcjax.workflows.__path__, "vcjax.workflows."):
    importlib.import_module(module.name)
import vcjax.estimators
"""
    errors = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert re.search(r"vcjax.estimators needs scikit-learn.*vcjax\[sklearn\]'\n$", errors)


def test_a_job_names_its_extra(bare, workdir, vehicles_data, tmp_path):
    (tmp_path / "a.mat").write_bytes(b"MATLAB 7.3 MAT-file")
    (tmp_path / "a.mp4").write_bytes(b"a video")
    jobs = {
        r"plain\.heic.*\[heic\]": lambda: data.load(CHECKOUT / "tests/data/heic/plain.heic"),
        r"a\.mat.*\[matlab\]": lambda: matlab.load(tmp_path / "a.mat", "anno"),
        r"a\.mp4.*\[video\]": lambda: vcjax.detect(tmp_path / "a.mp4", workdir),
        r"\[stablehlo\]": lambda: vcjax.export(workdir, tmp_path / "a", stablehlo=(64, 64)),
        r"\[onnx\]": lambda: vcjax.export(workdir, tmp_path / "a", onnx=(64, 64)),
        r"\[sklearn\]": lambda: vcjax.train(vehicles_data, workdir, {"method": "svm"}),
    }
    for message, job in jobs.items():
        with pytest.raises(vcjax.InputError, match=message):
            job()


def test_avif_and_training_curves_need_none(bare, tmp_path):
    curves.write_events(tmp_path, {"loss": {1: 0.5}})
    assert not any(tmp_path.iterdir())
    Image.fromarray(np.zeros((8, 16, 3), np.uint8)).save(tmp_path / "a.avif")
    assert data.load(tmp_path / "a.avif").examples[0].photo.read().shape == (8, 16, 3)
