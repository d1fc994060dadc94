"""Two models in a workdir: each keeps its evaluations, and going back is one step."""

import json
import os
import shutil

import pytest

import vcjax
from vcjax.store import guard
from vcjax.store.workdir import Workdir
from vcjax.workflows.revert import revert


@pytest.fixture(scope="module")
def twice(trained, vehicles_data, tmp_path_factory):
    """A workdir whose two models were each evaluated, and their scores by their `voting.supporting`."""
    workdir = shutil.copytree(trained, tmp_path_factory.mktemp("twice") / "workdir")
    scores = {45: vcjax.evaluate(vehicles_data, workdir).average_precision}
    vcjax.train(vehicles_data, workdir, {"voting.supporting": 2})
    assert shown(workdir) == (2, None)
    scores[2] = vcjax.evaluate(vehicles_data, workdir).average_precision
    assert scores[2] != scores[45]
    return workdir, scores


@pytest.fixture
def workdir(twice, tmp_path):
    return shutil.copytree(twice[0], tmp_path / "workdir")


def shown(workdir):
    """The model's `voting.supporting`, on which all files must agree, and the scores of its evaluation."""
    config, metrics = (json.loads((workdir / name).read_text()) for name in ("config.json", "metrics.json"))
    assert in_use(workdir) == config["voting"]["supporting"]
    assert (workdir / "report.html").read_text().count("<h2>Evaluation on") == ("evaluation" in metrics)
    return in_use(workdir), metrics.get("evaluation", {}).get("average_precision")


def in_use(workdir):
    home = Workdir(workdir)
    own = json.loads((home.folder("model") / "model.json").read_text())["config"]
    assert own == home.stored_config() == home.detector()[1]
    return own["voting"]["supporting"]


def test_evaluations_go_with_their_model(command, twice, workdir, vehicles_data):
    for supporting, said in (45, "The previous model"), (2, "is undone"), (45, "The previous model"):
        assert said in command("revert", "--workdir", workdir)[1]
        assert shown(workdir) == (supporting, twice[1][supporting])
    vcjax.train(vehicles_data, workdir, {"voting.supporting": 2})  # It is the previous one, made again.
    assert shown(workdir) == (2, twice[1][2])

    (older,) = (name for name in Workdir(workdir).stages() if name.startswith("previous-evaluation"))
    (Workdir(workdir).folder(older) / "metrics.json").write_text("my notes")
    vcjax.train(vehicles_data, workdir, {"voting.supporting": 3})
    assert shown(workdir) == (3, None) and len([*workdir.glob("evaluation-*")]) == 1
    assert [path.read_text() for path in workdir.glob(f"{guard.KEPT}/*/*")] == ["my notes"]
    assert "The previous model" in revert(workdir) and shown(workdir) == (2, twice[1][2])


def test_a_damaged_model_that_is_built_again_keeps_its_evaluation_and_the_previous_model(twice, workdir, vehicles_data):
    (Workdir(workdir).folder("model") / "model.json").unlink()
    vcjax.train(vehicles_data, workdir)
    assert shown(workdir) == (2, twice[1][2])
    revert(workdir)
    assert shown(workdir) == (45, twice[1][45])


def test_a_revert_that_is_cut_short_anywhere_is_finished_by_the_same_command(command, twice, workdir, monkeypatch):
    crashes, replace = [], os.replace

    def copying_first(source, target):
        crashes.append(shutil.copytree(workdir, workdir.with_name(f"crash-{len(crashes)}")))
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", copying_first)
        revert(workdir)
    assert {in_use(crash) for crash in crashes} == {2, 45}
    for crash in crashes:
        assert "The previous model" in command("revert", "--workdir", crash)[1]
        assert shown(crash) == (45, twice[1][45]) and not any(crash.glob(".vcjax-partial-*"))


def test_without_a_manifest_no_model_is_given_anothers_evaluation(workdir):
    (workdir / "manifest.json").unlink()
    assert sorted(Workdir(workdir).stages()) == ["dictionary", "model"]
