"""Programs written for a release, and the files that it stored, keep working."""

import contextlib
import inspect
import json
import pkgutil
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import vcjax
from tests import public_api
from tests.stored.make import PHOTO, WEIGHTS, results, strongest
from vcjax.config.options import BackboneOptions
from vcjax.dictionaries import storage
from vcjax.features.extractor import Extractor

STORED = Path(__file__).with_name("stored")


def test_the_public_surface_is_the_recorded_one():
    assert public_api.surface() == public_api.RECORD.read_text().splitlines()


def test_the_pure_packages_load_nothing_heavy():
    script = (
        "import sys; from vcjax import aog, cluster, concepts, geometry, learned_votes, metrics, voting;"
        "print({'orbax', 'tensorflow_datasets', 'sklearn', 'matplotlib', 'ml_collections'} & sys.modules.keys())"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize("stored", sorted(STORED.glob("format-*/*/expected.json")), ids=lambda path: path.parent.name)
def test_a_stored_workdir_detects_what_it_did(stored, tmp_path):
    found = strongest(shutil.copytree(stored.parent, tmp_path / "workdir"))
    expected = json.loads(stored.read_text())
    np.testing.assert_allclose(found["wheel"], expected["wheel"], atol=1)


@pytest.mark.parametrize("stored", sorted(STORED.glob("format-*/*/results.json")), ids=lambda path: path.parent.name)
def test_a_stored_workdir_gives_the_detections_that_it_gave(stored, tmp_path):
    workdir = shutil.copytree(stored.parent, tmp_path / "workdir")
    for case, expected in json.loads(stored.read_text()).items():
        found, is_searched = (
            results(workdir, case),
            case == "search" and stored.parent.name in ("learned_votes", "asked"),
        )
        # The faintest peaks are no longer all kept, and the search for a voted object now frames it a little otherwise.
        expected = [row for row in expected if row[5] >= (0.9 if is_searched else 0.01)]
        assert is_searched or sum(row[5] >= 0.5 for row in found) == sum(row[5] >= 0.5 for row in expected), case
        for part, *box, score, occlusion in expected[:5]:
            match = min(
                (row for row in found if row[0] == part), key=lambda row: np.abs(np.subtract(row[1:5], box)).max()
            )
            assert match[1:5] == pytest.approx(box, abs=12 if is_searched else 2), case
            assert match[5:] == pytest.approx([score, occlusion], abs=0.2 if is_searched else 0.02), case


@pytest.mark.parametrize("stored", sorted(STORED.glob("format-*/concepts")), ids=lambda path: path.parent.name)
def test_stored_concepts_open(stored):
    extractor = Extractor.load(BackboneOptions(weights=str(WEIGHTS)))
    assert storage.load_source(str(stored), extractor).centers.shape == (8, 16)


@pytest.mark.parametrize("stored", sorted(STORED.glob("format-*/probe")), ids=lambda path: path.parent.name)
def test_stored_answers_are_all_there(stored, tmp_path):
    interview = vcjax.ask(PHOTO, shutil.copytree(stored, tmp_path / "workdir"), {"backbone.weights": WEIGHTS})
    assert len(interview.answers) == 2 and all(answer.boxes for answer in interview.answers)


def test_whatever_takes_or_holds_coordinates_states_their_order():
    coordinates = re.compile(r"[ '][24]'\]|tuple\[int, int\]|tuple\[float, float, float, float\]")
    order = re.compile(r"\((x0?, y|row, column|column, row|rows, columns|width, height|height, width)")
    silent = []
    for name in {line.partition("(")[0] for line in public_api.surface() if line.startswith("vcjax")}:
        with contextlib.suppress(AttributeError, TypeError, ValueError):  # It is a field or a constant.
            thing = pkgutil.resolve_name(name)
            types = re.sub(r"UInt32\[.*?\]|'thresholds 4'", "", str(inspect.signature(thing)))  # Keys, and counts.
            if coordinates.search(types) and not order.search(inspect.getdoc(thing) or ""):
                silent.append(name)
    assert not silent, ", ".join(sorted(silent))
