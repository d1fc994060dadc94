"""Programs written for a release, and the files that it stored, keep working."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import vcjax
from tests import public_api

STORED = Path(__file__).with_name("stored")


def test_the_public_surface_is_the_recorded_one():
    assert public_api.surface() == public_api.RECORD.read_text().splitlines()


def test_the_pure_packages_load_nothing_heavy():
    script = (
        "import sys; from vcjax import aog, cluster, concepts, geometry, metrics, voting;"
        "print({'orbax', 'tensorflow_datasets', 'sklearn', 'matplotlib', 'ml_collections'} & sys.modules.keys())"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize("stored", sorted(STORED.glob("format-*/*/expected.json")), ids=lambda path: path.parent.name)
def test_a_stored_workdir_detects_what_it_did(stored, tmp_path):
    workdir = shutil.copytree(stored.parent, tmp_path / "workdir")
    found = vcjax.detect(STORED / "vehicle.png", workdir, {"backbone.weights": STORED / "weights"})
    strongest = {result["part"]: [*result["bbox"], 100 * result["score"]] for result in reversed(found)}
    expected = json.loads(stored.read_text())
    assert strongest.keys() == expected.keys()
    np.testing.assert_allclose([strongest[part] for part in expected], [*expected.values()], atol=1)
