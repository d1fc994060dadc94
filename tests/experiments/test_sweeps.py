import csv
import json
import sys
from pathlib import Path

import pytest

KIND = """
import dataclasses
from pathlib import Path

from vcjax.experiments import ExperimentOptions

@dataclasses.dataclass(frozen=True)
class Options(ExperimentOptions):
    gain: float = 1.0

def score(config, options, folder):
    with open("calls", "a") as file:
        file.write("x")
    if Path("broken").exists() and (config.seed, config.train.photos) == (2, 10):
        raise RuntimeError("boom")
    return [{"level": level, "score": options.gain * config.train.photos + config.seed * factor}
            for level, factor in (("clear", 1), ("hidden", 2))]

def nothing(config, options, folder):
    pass
"""
CONFIG = """
from ml_collections import ConfigDict

def get_config():
    sweep = {"seed": range(3), "train": {"photos": (5, 10)}}
    return ConfigDict({"experiment": {"kind": "my_kind:score", "data": "data"}, "sweep": sweep})
"""


@pytest.fixture
def run(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    for name, text in {"my_kind.py": KIND, "config.py": CONFIG, "data": "labels"}.items():
        Path(name).write_text(text)
    yield lambda *flags: command("run", "--workdir=w", *flags)
    sys.modules.pop("my_kind", None)


def table():
    (path,) = Path("w").glob("experiment-*/*.csv")
    return [*csv.reader(path.read_text("utf-8-sig").splitlines())]


def calls():
    count = len(Path("calls").read_text())
    Path("calls").write_text("")
    return count


def test_a_sweep_survives_a_failure_resumes_and_gives_means_and_deviations(run):
    Path("broken").touch()
    status, output, messages = run("--config=config.py")
    assert status == 2 and "seed=2, train.photos=10: RuntimeError: boom" in messages and "hidden" in output
    assert calls() == 6 and table()[3][:4] == ["10", "clear", "2", "10.5"]

    Path("broken").unlink()
    assert run("--config=config.py")[0] == 0 and calls() == 1
    assert table() == [
        ["train.photos", "level", "runs", "score", "score sd"],
        ["5", "clear", "3", "6.0", "1.0"],
        ["5", "hidden", "3", "7.0", "2.0"],
        ["10", "clear", "3", "11.0", "1.0"],
        ["10", "hidden", "3", "12.0", "2.0"],
    ]
    assert [*Path("w").glob("experiment-*/sweep.png")] and "Failed" not in Path("w/report.html").read_text("utf-8")


def test_a_run_is_repeated_when_its_config_data_or_code_changes(run):
    one = "--config=config.py", "--config.sweep.seed=0", "--config.sweep.train.photos=(5,)"
    assert run(*one)[0] == 0 and calls() == 1 and table()[1] == ["5", "clear", "1", "5.0", ""]
    for change in (Path("data"), Path("my_kind.py")):
        change.write_text(change.read_text() + "\n")
        assert run(*one)[0] == 0 and calls() == 1
    assert run(*one, "--config.experiment.gain=2")[0] == 0 and table()[1][3] == "10.0"


def test_a_bad_value_fails_only_its_own_run(run):
    status, _, messages = run("--config=config.py", "--config.sweep.seed=0,-1", "--config.sweep.train.photos=5")
    assert status == 2 and "seed must be from" in messages and table()[1][3] == "5.0"


def test_an_own_kind_runs_alone(run):
    assert run("--config.experiment.kind=my_kind:score", "--config.train.photos=4")[0] == 0
    assert json.loads(Path("w/metrics.json").read_bytes())["experiment"]["results"][0] == {"level": "clear", "score": 4}


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--config.sweep.sede=0,1", "Did you mean 'seed'"),
        ("--config.sweep.seed=", "has no values"),
        ("--config.sweep=3", "must be a mapping"),
        ("--config.experiment.kind=comparision", "one of comparison, concept_detectors"),
        ("--config.experiment.kind=my_kind:absent", "cannot be imported"),
        ("--config.experiment.kind=os:getcwd", "function of (config, options, folder)"),
        ("--config.experiment.kind=my_kind:nothing", "must return"),
        ("--config=experiments/absent.py", "experiments/comparison.py"),
    ],
)
def test_a_wrong_config_is_named(run, flag, cause):
    status, _, messages = run(flag)
    assert status == 2 and cause in messages
