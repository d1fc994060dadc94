"""No command replaces an input, an edit or a file that it did not make, and each replaces its own earlier output."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import vcjax
from tests.stored import make
from vcjax import data
from vcjax.store import files, guard, record


@pytest.fixture
def cars(vehicles_data, tmp_path):
    return shutil.copytree(vehicles_data, tmp_path / "cars")


def write(path, content, kind="notes"):
    with guard.Outputs([(path, kind)]).replacing(path) as file:
        file.write(content)
    return path


def kept(folder):
    return {path.name: path.read_bytes() for path in folder.glob(f"{guard.KEPT}/*")}


@pytest.fixture(scope="module")
def outputs(trained, vehicles_data, tmp_path_factory):
    """A function that writes an output of each kind in a folder, and a folder in which it has."""
    photo = min((vehicles_data / "images").iterdir())

    def run(folder):
        more = {"deeplabcut": folder / "poses.csv", "dataset": folder / "labels.json"}
        vcjax.detect(photo, trained, out=folder / "found.json", csv=folder / "found.csv", draw=folder, write=more)
        vcjax.export(trained, folder / "model.vcjax")
        vcjax.inspect(photo, out=folder / "converted.json", sheet=folder / "sheet.jpg")

    run(first := tmp_path_factory.mktemp("outputs"))
    return run, first


def test_an_edit_anywhere_in_any_output_is_kept_and_without_one_all_are_replaced(outputs, tmp_path):
    run, first = outputs
    paths = sorted(shutil.copytree(first, moved := tmp_path / "moved").glob("[!.]*"))
    assert len(paths) == 9
    for path in paths:
        path.write_bytes(edited := (written := path.read_bytes()) + b"\n")
        with pytest.raises(vcjax.InputError, match=f"{path.name}: it was changed"):
            run(moved)
        assert path.read_bytes() == edited
        path.write_bytes(written)
    before = [path.stat().st_ino for path in paths]
    (links := tmp_path / "links").mkdir()  # They keep the old files' numbers from being used again.
    for path in paths:
        (links / path.name).hardlink_to(path)
    run(moved)
    assert sorted(moved.glob("[!.]*")) == paths and set(before).isdisjoint(path.stat().st_ino for path in paths)


def test_outputs_of_a_release_that_kept_no_record_are_set_aside_once(outputs, tmp_path, caplog):
    run, first = outputs
    old = shutil.copytree(first, tmp_path / "old", ignore=shutil.ignore_patterns(record.FILE))
    for name, command in {"labels.json": "detect", "converted.json": "inspect"}.items():
        (old / name).write_text(json.dumps({"vcjax_seal": f"{command} 0"} | json.loads((old / name).read_text())))
    before = {path.name: path.read_bytes() for path in old.iterdir()}
    run(old)
    run(old)
    assert kept(old) == before and f"kept as {old / guard.KEPT}" in caplog.text
    assert not [path for path in data.files.walk(old) if guard.KEPT in path.parts]


def test_an_edit_during_the_work_is_set_aside_beside_earlier_ones(tmp_path):
    path = write(tmp_path / "a", b"0")
    for edit in b"first", b"second":
        with guard.Outputs([(path, "notes")]).replacing(path) as file:
            file.write(b"1")
            path.write_bytes(edit)
    assert path.read_bytes() == b"1" and kept(tmp_path) == {"a": b"first", "2-a": b"second"}


def test_a_record_outlasts_a_cut_line_and_stays_short(tmp_path, monkeypatch):
    monkeypatch.setattr(record, "_SPARE_LINES", 4)
    write(tmp_path / "other", b"0")
    with (tmp_path / record.FILE).open("a") as file:
        file.write('\n[1, "a", "no')
    for number in range(30):
        write(tmp_path / "a", b"%d" % (number % 7))
    write(tmp_path / "other", b"1")
    assert len((tmp_path / record.FILE).read_text().splitlines()) < 12 and not kept(tmp_path)


def test_the_next_run_removes_what_a_killed_one_left_but_not_what_a_live_one_is_writing(tmp_path):
    script = """
import pathlib, sys
from vcjax.store import files
folder = pathlib.Path(sys.argv[1])
with files.replacing(folder / "a"), files.partial(folder) as aside:
    (aside / "images").mkdir(parents=True)
    print(flush=True)
    input()
"""
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], stdin=-1, stdout=-1) as other:
        other.stdout.readline()
        theirs = {*tmp_path.glob(f"{files.PARTIAL}*")}
        (tmp_path / f"{files.PARTIAL}of-a-release").touch()
        write(tmp_path / "b", b"1")
        assert theirs and {*tmp_path.glob(f"{files.PARTIAL}*")} == theirs
        other.kill()
    write(tmp_path / "b", b"2")
    assert {path.name for path in tmp_path.iterdir()} == {"b", record.FILE}


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_an_input_is_known_by_any_of_its_names(tmp_path, link):
    link(tmp_path / "other", write(tmp_path / "source", b"labels"))
    guard.Outputs([(tmp_path / "source", "notes")])
    with pytest.raises(vcjax.InputError, match="part of the data"):
        guard.Outputs([(tmp_path / "source", "notes")], [tmp_path / "other"])


def test_paths_that_cannot_hold_a_file_are_refused(tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "dangling").symlink_to(tmp_path / "nowhere")
    guard.Outputs([(tmp_path / "empty", "notes"), (tmp_path / "new/deep", "notes")])
    causes = {("",): "did not write", ("dangling",): "did not write", ("empty/a",): "not a folder", ("a", "a"): "two"}
    for names, cause in causes.items():
        with pytest.raises(vcjax.InputError, match=cause):
            guard.Outputs([(tmp_path / name, "notes") for name in names])


@pytest.mark.parametrize("maker", ["vehicles", "write_coco", "edited"])
def test_inspect_keeps_labels_that_it_did_not_write_or_that_were_changed(cars, maker):
    labels = cars / "annotations.json"
    if maker == "write_coco":
        data.write_coco(data.load(cars), labels)
    elif maker == "edited":
        vcjax.inspect(cars, out=(labels := cars / "converted.json"))
        labels.write_text(labels.read_text().replace("wheel", "tyre"))
    before = labels.read_bytes()
    with pytest.raises(vcjax.InputError, match=f"{labels.name}: .* so it is kept"):
        vcjax.inspect(cars / "images", out=labels)
    assert labels.read_bytes() == before


def test_ask_keeps_the_users_labels_and_replaces_its_own(cars, tmp_path, tiny_weights):
    config = {"backbone.weights": tiny_weights, "questions.part": "wheel", "method": "probe"}
    theirs = (cars / "annotations.json").rename(cars / "labels.json")
    before = theirs.read_bytes()
    with pytest.raises(vcjax.InputError, match=r"labels.json: it holds labels that would be lost"):
        vcjax.ask(cars, cars, config, oracle=1)
    interview = vcjax.ask(f"coco:{theirs}", tmp_path / "work", config, oracle=2)
    with pytest.raises(vcjax.InputError, match="so it is kept"):
        interview.export(theirs)
    assert theirs.read_bytes() == before

    interview.export(out := tmp_path / "out.json")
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


@pytest.mark.parametrize("version", [1, 2])
def test_the_labels_in_a_released_workdir_do_not_stand_in_the_way_and_are_not_lost(tmp_path, version):
    workdir = shutil.copytree(make.HERE / f"format-{version}/probe", tmp_path / "work")
    before = (workdir / "labels.json").read_bytes()
    interview = vcjax.ask(make.PHOTO, workdir, {"backbone.weights": make.WEIGHTS})
    for _ in range(2):
        interview.export(workdir / "labels.json")
    assert kept(workdir) == {"labels.json": before}
