"""No command replaces an input or a file that it did not make, and each replaces its own earlier output."""

import json
import shutil
from pathlib import Path

import pytest

import vcjax
from vcjax import data
from vcjax.asking.answers import AnswerStore
from vcjax.store import guard

ANYTHING = guard.starting(b"")
RELEASED = Path(__file__).parents[1] / "stored/format-1"


@pytest.fixture
def cars(vehicles_data, tmp_path):
    return shutil.copytree(vehicles_data, tmp_path / "cars")


def unseal(path):
    """Leaves the file as version 0.1 wrote it."""
    path.write_text(json.dumps({k: v for k, v in json.loads(path.read_text()).items() if k != "vcjax_seal"}))


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_an_input_is_known_by_any_of_its_names(tmp_path, link):
    (source := tmp_path / "source").write_text("labels")
    link(tmp_path / "other", source)
    guard.check([(tmp_path / "other", ANYTHING)])
    for output, read in ("other", "source"), ("source", "other"):
        with pytest.raises(vcjax.InputError, match="part of the data"):
            guard.check([(tmp_path / output, ANYTHING)], [tmp_path / read])


def test_paths_that_cannot_hold_a_file_are_refused(tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "dangling").symlink_to(tmp_path / "nowhere")
    guard.check([(tmp_path / "empty", guard.starting(b"mark")), (tmp_path / "new/deep", ANYTHING)])
    causes = {("",): "did not write", ("dangling",): "did not write", ("empty/a",): "not a folder", ("a", "a"): "two"}
    for names, cause in causes.items():
        with pytest.raises(vcjax.InputError, match=cause):
            guard.check([(tmp_path / name, ANYTHING) for name in names])


@pytest.mark.parametrize("maker", ["vehicles", "write_coco", "release", "edited"])
def test_inspect_keeps_labels_that_it_did_not_write_or_that_were_changed(cars, maker):
    labels = cars / "annotations.json"
    if maker == "write_coco":
        data.write_coco(data.load(cars), labels)
    elif maker == "release":
        unseal(labels)
    elif maker == "edited":
        vcjax.inspect(cars, out=(labels := cars / "converted.json"))
        labels.write_text(labels.read_text().replace("wheel", "tyre"))
    before = labels.read_bytes()
    with pytest.raises(vcjax.InputError, match=f"{labels.name}: .* so it is kept"):
        vcjax.inspect(cars / "images", out=labels)
    assert labels.read_bytes() == before


def test_inspect_replaces_what_it_or_the_release_wrote(cars, tmp_path):
    vcjax.inspect(cars, out=(out := tmp_path / "out.json"))
    unseal(out)
    vcjax.inspect(cars, out=out)
    vcjax.inspect(cars, {"data.parts": "wheel"}, out=out)
    assert list(data.load(out).parts) == ["wheel"]


def test_ask_keeps_the_users_labels_and_replaces_its_own(cars, tmp_path, tiny_weights):
    config = {"backbone.weights": tiny_weights, "questions.part": "wheel", "method": "probe"}
    theirs = (cars / "annotations.json").rename(cars / "labels.json")
    unseal(theirs)
    before = theirs.read_bytes()
    with pytest.raises(vcjax.InputError, match=r"labels.json: it holds labels that would be lost"):
        vcjax.ask(cars, cars, config, oracle=1)
    interview = vcjax.ask(f"coco:{theirs}", tmp_path / "work", config, oracle=2)
    with pytest.raises(vcjax.InputError, match="so it is kept"):
        interview.export(theirs)
    assert theirs.read_bytes() == before

    interview.export(out := tmp_path / "out.json")
    for path in out, tmp_path / "work/labels.json":
        unseal(path)
    interview.undo()
    for _ in range(2):
        interview.save()
        interview.export(out)
    assert sum(bool(example.labelled) for example in data.load(out).examples) == 1
    with pytest.raises(vcjax.InputError, match="part of the data"):
        vcjax.ask(f"coco:{out}", tmp_path / "work").export(out)
    (tmp_path / "work/answers.sqlite").write_bytes(b"")  # Now labels.json is the last copy of the answers.
    with pytest.raises(vcjax.InputError, match="would be lost"):
        vcjax.ask(cars, tmp_path / "work")


def test_the_labels_in_a_released_workdir_are_known_by_its_answers(tmp_path):
    workdir = shutil.copytree(RELEASED / "two_parts", tmp_path / "work")
    boxes = AnswerStore.mended(workdir / "answers.sqlite").every_box()
    assert not guard.labels("ask", boxes, strict=True)(workdir / "labels.json")
    assert guard.labels("ask", boxes[1:], strict=True)(workdir / "labels.json")
