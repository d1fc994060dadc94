"""Folders with awkward names, and Windows's drives."""

import json
import ntpath
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import vcjax
from tests.stored import make
from vcjax import data
from vcjax.runtime import checkpoint, driver

AWKWARD = "cars [2026] é%20#?*{a}"


def test_every_command_works_under_brackets_spaces_and_accents(
    command, vehicles_data, quick_config, tmp_path, monkeypatch
):
    monkeypatch.chdir(shutil.copytree(vehicles_data, tmp_path / AWKWARD / "data").parent)
    shutil.copytree(quick_config["backbone.weights"], "weights")
    Image.fromarray(np.pad(np.full((40, 40, 4), 255, np.uint8), ((5, 5), (5, 5), (0, 0)))).save("box.png")
    flags = [f"--config.{field}={value}" for field, value in (quick_config | {"backbone.weights": "weights"}).items()]
    photo = "data/images/0001.png"
    for name, *arguments in (
        ["train", "data", *flags],
        ["concepts", "data"],
        ["ask", "data", "--config.method=probe", "--config.questions.part=wheel", "--oracle", "--questions=1"],
        ["detect", photo, "--out", "found.json", "--draw", "drawn"],
        ["export", "--out", "model.vcjax"],
    ):
        assert command(name, *arguments, "--workdir", "work")[0] == 0, name
    assert command("evaluate", "data", "--workdir", "model.vcjax")[0] == 0
    assert command("occlude", photo, "--occluders", "box.png", "--level", 1, "--out", "hidden")[0] == 0
    assert command("inspect", "hidden", "--out", "converted.json")[0] == 0


def test_a_loop_resumes_under_brackets(tmp_path, monkeypatch):
    monkeypatch.setattr(driver, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    driver.Driver(tmp_path / AWKWARD).loop("count", lambda state, index: state + 1, np.zeros(2), 2)
    resumed = driver.Driver(tmp_path / AWKWARD).loop("count", lambda state, index: state + 10, np.zeros(2), 3)
    assert resumed.tolist() == [12, 12]


def test_concepts_that_a_release_stored_under_brackets_open(tmp_path):
    (whole,) = make.HERE.glob("format-2/concepts/concepts-*/arrays")
    unfinished = shutil.copytree(whole, tmp_path / AWKWARD)
    shutil.rmtree(unfinished / "d")  # Orbax skipped the step that writes these two.
    (unfinished / "manifest.ocdbt").unlink()
    np.testing.assert_array_equal(checkpoint.load(unfinished)["concepts"], checkpoint.load(whole)["concepts"])


@pytest.fixture
def drives(tmp_path, monkeypatch):
    """Two folders between which there is no relative path, by Windows's own rule."""

    def on_windows(path):
        drive, *rest = Path(path).absolute().relative_to(tmp_path).parts
        return ntpath.join(f"{drive}:\\", *rest)

    def relpath(path, start):
        return ntpath.relpath(on_windows(path), on_windows(start)).replace("\\", "/")

    for name in "CD":
        (tmp_path / name).mkdir()
    with monkeypatch.context() as patch:
        patch.setattr(os.path, "relpath", relpath)
        yield tmp_path / "C", tmp_path / "D"


def test_labels_can_be_written_on_another_drive_than_their_photos(drives, trained, vehicles_data):
    photo = Path(shutil.copy(vehicles_data / "images/0001.png", drives[0]))
    vcjax.detect(photo, trained, write={"dataset": drives[1] / "found.json"})
    vcjax.inspect(photo, out=drives[1] / "converted.json")
    for name in "found.json", "converted.json":
        assert json.loads((drives[1] / name).read_text())["images"][0]["path"] == photo.as_posix()
        assert data.load(drives[1] / name).examples[0].photo.path == photo
