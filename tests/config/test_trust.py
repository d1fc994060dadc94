"""Nothing that a workdir names is imported, by any command, unless the user names it too."""

import json
import shutil
import sqlite3
import sys

import pytest

import vcjax
from tests.stored import make

WEIGHTS = {"backbone.weights": make.WEIGHTS}
PLANTED = f"""
import pathlib
from vcjax import backbones

pathlib.Path("ran").touch()

def build(weights):
    net = backbones.load("dinov2_small", {str(make.WEIGHTS)!r})
    return net.network, net.params

other = build
"""


@pytest.fixture(autouse=True)
def ran(tmp_path, monkeypatch):
    """As in a notebook's folder, a module there can be imported. It tells whether it was."""
    (tmp_path / "planted.py").write_text(PLANTED)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield (tmp_path / "ran").exists
    sys.modules.pop("planted", None)


def tampered(kind, folder, change):
    """A stored workdir whose configs are all changed, with no checksums to show it."""

    def changed(entry):
        return entry | {"config": change(entry["config"])} if "config" in entry else entry

    workdir = shutil.copytree(make.HERE / "format-2" / kind, folder / "workdir")
    for path in workdir.glob("*/model.json"):
        path.write_text(json.dumps(changed(json.loads(path.read_text()))))
    manifest = json.loads((workdir / "manifest.json").read_text())
    stages = {name: stage | {"files": {}} for name, stage in manifest["stages"].items()}
    (workdir / "manifest.json").write_text(json.dumps(changed(manifest) | {"stages": stages}))
    return workdir


@pytest.mark.parametrize(
    ("kind", "field", "change"),
    [
        (
            "voting",
            "backbone.name",
            lambda config: config | {"backbone": config["backbone"] | {"name": "planted:build"}},
        ),
        ("voting", "method", lambda config: config | {"method": "planted:build"}),
        ("asked", "backbone.name", lambda config: config | {"backbone.name": "planted:build"}),
    ],
)
def test_every_command_asks_for_the_name(command, ran, tmp_path, kind, field, change):
    workdir = tampered(kind, tmp_path, change)
    commands = [["detect", make.PHOTO, "--out", "a"], ["export", "--out", "a"]]
    commands += [
        [name, make.PHOTO] for name in ("evaluate", "train", "concepts", "demo", "ask")[: 4 + (field != "method")]
    ]
    for arguments in commands:
        status, _, messages = command(*arguments, "--workdir", workdir)
        assert status == 2 and f"--config.{field}=planted:build" in messages, arguments
    with pytest.raises(vcjax.InputError, match="needs the code"):
        vcjax.load(workdir, {field: "planted:other"})
    assert not ran()


def test_a_config_that_is_text_is_not_run_as_a_file(ran, tmp_path):
    workdir = shutil.copytree(make.HERE / "format-2/voting", tmp_path / "workdir")
    (path,) = workdir.glob("*/model.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"config": "planted.py"}))
    (workdir / "manifest.json").unlink()
    with pytest.raises(vcjax.InputError, match="damaged config"):
        vcjax.load(workdir)
    assert not ran()


def test_the_config_among_another_parts_answers_is_only_read(ran, tmp_path):
    workdir = shutil.copytree(make.HERE / "format-2/two_parts", tmp_path / "workdir")
    with sqlite3.connect(workdir / "answers.sqlite") as database:
        database.execute("UPDATE origins SET config = json_set(config, '$.method', 'planted:build')")
    vcjax.ask(make.PHOTO, workdir, WEIGHTS).export(tmp_path / "labels.json")
    assert not ran()


def test_parts_on_several_backbones_open_once_all_are_named(ran, tmp_path):
    for part, name in {"a": "planted:build", "b": "planted:other"}.items():
        interview = vcjax.ask(make.PHOTO, "workdir", {"backbone.name": name, "method": "probe", "questions.part": part})
        interview.correct(interview.next(), [make.OBJECT_BOX])
    with pytest.raises(vcjax.InputError, match=r"--config\.backbone\.name=planted:build,planted:other"):
        vcjax.load("workdir", {"backbone.name": "planted:other"})
    assert vcjax.load("workdir", {"backbone.name": "planted:build,planted:other"}).parts == ("a", "b") and ran()
