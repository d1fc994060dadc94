"""Crashes, full disks, damage and rival runs, against a small stage with a loop."""

import contextlib
import errno
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from unittest import mock

import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image

import vcjax
from vcjax.runtime import checkpoint
from vcjax.runtime import driver as driver_module
from vcjax.store.workdir import Workdir


def count_to(steps, visited, fail_at=None):
    def step(state, index):
        if index == fail_at:
            raise KeyboardInterrupt
        visited.append(index)
        return {"total": state["total"] * 2 + index}

    def build(driver):
        total = driver.loop("counting", step, {"total": np.ones(2)}, steps)["total"]
        return lambda folder: (folder / "total").write_text(str(total[0]))

    return build


@pytest.fixture
def eager_checkpoints(monkeypatch):
    monkeypatch.setattr(driver_module, "SECONDS_BETWEEN_CHECKPOINTS", 0)


@pytest.mark.parametrize("damaged", [False, True])
def test_an_interrupted_loop_resumes_or_if_damaged_starts_again(tmp_path, eager_checkpoints, damaged):
    visited = []
    with pytest.raises(KeyboardInterrupt), Workdir(tmp_path).writing() as home:
        home.stage("sum", "a", count_to(4, visited, fail_at=2))
    for path in tmp_path.rglob("counting/**/*") if damaged else []:
        if path.is_file():
            path.write_bytes(path.read_bytes()[:-3] + b"xyz")
    with Workdir(tmp_path).writing() as home:
        assert (home.stage("sum", "a", count_to(4, visited)) / "total").read_text() == "27.0"
    assert visited == ([0, 1, 0, 1, 2, 3] if damaged else [0, 1, 2, 3])


def test_a_checkpoint_that_reads_well_but_holds_other_values_is_computed_again(tmp_path, eager_checkpoints, caplog):
    visited = []
    with Workdir(tmp_path).writing() as home:
        with pytest.raises(KeyboardInterrupt):
            home.stage("sum", "a", count_to(4, [], fail_at=1))
        (path,) = tmp_path.rglob("counting/*")
        stored = checkpoint.load(path)
        shutil.rmtree(path)
        checkpoint.save(path, stored | {"0": stored["0"] * 0})
        assert (home.stage("sum", "a", count_to(4, visited)) / "total").read_text() == "27.0"
    assert visited == [0, 1, 2, 3] and "is damaged" in caplog.text


def test_a_checkpoint_outlasts_errors_in_a_step_and_in_reading_it(tmp_path, eager_checkpoints, monkeypatch):
    def fail(*arguments):
        raise RuntimeError

    visited = []
    with Workdir(tmp_path).writing() as home:
        with pytest.raises(KeyboardInterrupt):
            home.stage("sum", "a", count_to(4, [], fail_at=2))
        with monkeypatch.context() as patch, pytest.raises(RuntimeError):
            patch.setattr(checkpoint, "load", fail)
            home.stage("sum", "a", lambda driver: driver.loop("counting", fail, {"total": np.ones(2)}, 4))
        home.stage("sum", "a", count_to(4, visited))
    assert visited == [2, 3]


@contextlib.contextmanager
def files_of_at_most(size):
    """Writes past `size` fail in the system itself, as they do on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    with mock.patch("sys.dont_write_bytecode", True):  # Python would leave a module's bytecode cut short.
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_arrays_that_the_disk_does_not_take_leave_nothing_behind(tmp_path):
    arrays = {"a": np.random.default_rng(0).random(100_000)}
    with Workdir(tmp_path).writing() as home, pytest.raises(OSError, match="File too large"), files_of_at_most(99_000):
        home.stage("big", "a", lambda driver: lambda folder: checkpoint.save(folder / "arrays", arrays))
    assert {path.name for path in tmp_path.rglob("*") if path.is_file()} <= {"manifest.json", ".vcjax-lock"}


def test_occlude_on_a_full_disk_is_a_fault_of_the_system(command, vehicles_data, tmp_path):
    Image.fromarray(np.pad(np.full((40, 40, 4), 255, np.uint8), ((5, 5), (5, 5), (0, 0)))).save(tmp_path / "box.png")
    arguments = "occlude", vehicles_data, "--occluders", tmp_path / "box.png", "--level", 1, "--out", tmp_path / "out"
    with files_of_at_most(9_000):
        status, _, messages = command(*arguments)
    assert status == 1 and messages.endswith(f"vcjax: {tmp_path / 'out'}: File too large\n")
    assert not [*(tmp_path / "out").iterdir()]


@pytest.mark.parametrize("allocate", [np.ones, jnp.ones])
def test_too_little_memory_gives_one_message(command, monkeypatch, allocate):
    monkeypatch.setattr("vcjax.cli.cache.run", lambda args: float(allocate((2**23, 2**23))[0, 0]))
    assert command("cache") == (1, "", "vcjax: There is not enough memory. Finished work is kept for the next run.\n")


@pytest.mark.parametrize("damage", ['{"vcjax_format": 1, "con', '{"vcjax_format": 1}', "[]", "", None])
def test_a_damaged_manifest_names_the_way_out_and_the_model_is_kept(vehicles_data, workdir, damage):
    path, photo = workdir / "manifest.json", vehicles_data / "images/0001.png"
    before = vcjax.detect(photo, workdir)
    path.write_text(path.read_text().replace('"folder"', '"fodder"') if damage is None else damage)
    with pytest.raises(vcjax.InputError, match=r"manifest.json is damaged.*delete that file"):
        vcjax.load(workdir)
    path.unlink()
    with Workdir(workdir).writing():
        assert path.exists() and vcjax.detect(photo, workdir) == before


def test_a_resumed_loop_keeps_its_curves(tmp_path, eager_checkpoints):
    def step(state, index, stop=None):
        if index == stop:
            raise KeyboardInterrupt
        return {"figures": {"loss": np.float32(-index)}}

    with pytest.raises(KeyboardInterrupt):
        driver_module.Driver(tmp_path).loop("fit", lambda *both: step(*both, stop=1), step(None, 0), 2)
    (driver := driver_module.Driver(tmp_path)).loop("fit", step, step(None, 0), 2)
    assert driver.curves == {"loss": {1: 0, 2: -1}} and [*driver.snapshots] == [2]


def test_other_inputs_never_resume_from_a_stale_checkpoint(tmp_path, eager_checkpoints):
    visited = []
    with Workdir(tmp_path).writing() as home:
        with pytest.raises(KeyboardInterrupt):
            home.stage("sum", "a", count_to(2, [], fail_at=1))
        home.stage("sum", "b", count_to(1, visited))
    assert visited == [0]


def test_a_full_disk_is_named_and_leaves_the_last_good_model(command, vehicles_data, workdir, monkeypatch):
    def fsync(descriptor):
        if any(workdir.glob(".vcjax-partial-*/arrays.safetensors")):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = vcjax.detect(vehicles_data, workdir)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        status, _, messages = command("train", vehicles_data, "--workdir", workdir, "--config.voting.beta=0.2")
    assert status == 1 and f"{workdir}: No space left on device" in messages
    assert vcjax.detect(vehicles_data, workdir) == before


def test_a_damaged_model_is_named_and_then_rebuilt(vehicles_data, workdir):
    before = vcjax.detect(vehicles_data, workdir)
    largest = max((p for p in workdir.glob("model-*/*") if p.is_file()), key=lambda path: path.stat().st_size)
    largest.write_bytes(largest.read_bytes()[:-9])
    with pytest.raises(vcjax.InputError, match=f"{largest.name} is missing or damaged"):
        vcjax.load(workdir)
    vcjax.train(vehicles_data, workdir)
    assert vcjax.detect(vehicles_data, workdir) == before


def test_a_second_run_is_kept_out(command, vehicles_data, workdir):
    with Workdir(workdir).writing():
        status, _, messages = command("train", vehicles_data, "--workdir", workdir)
    assert status == 2 and "Another vcjax command" in messages


def test_a_newer_format_is_refused(workdir):
    manifest = json.loads((workdir / "manifest.json").read_text())
    (workdir / "manifest.json").write_text(json.dumps(manifest | {"vcjax_format": 99}))
    with pytest.raises(vcjax.InputError, match="needs a newer vcjax"):
        vcjax.load(workdir)


def test_a_crash_before_any_rename_leaves_a_model_and_a_rerun_finishes(vehicles_data, workdir, monkeypatch):
    """What kill -9 leaves is what is on disk at that moment, so each copy stands for one crash."""
    crashes, change, photo = [], {"seed": 1}, next((vehicles_data / "images").iterdir())

    def copying_first(rename):
        def wrapped(source, target):
            if str(target).startswith(f"{workdir}{os.sep}"):
                crashes.append(shutil.copytree(workdir, f"{workdir}-{len(crashes)}"))
            return rename(source, target)

        return wrapped

    old = vcjax.detect(photo, workdir)
    with monkeypatch.context() as patch:
        patch.setattr(driver_module, "SECONDS_BETWEEN_CHECKPOINTS", 0)
        for name in ("rename", "replace"):
            patch.setattr(os, name, copying_first(getattr(os, name)))
        vcjax.train(vehicles_data, workdir, change)
    new = vcjax.detect(photo, workdir)
    assert new != old and len(crashes) >= 12
    for crash in crashes:
        assert vcjax.detect(photo, crash) in (old, new)
        vcjax.train(vehicles_data, crash, change)
        assert vcjax.detect(photo, crash) == new


@pytest.mark.parametrize(
    ("method", "done", "ending", "status"),
    [("learned_votes", 7, signal.SIGKILL, -signal.SIGKILL), ("voting", 1, signal.SIGINT, 130)],
)
def test_a_fit_resumes_exactly_after_a_signal(vehicles_data, workdir, caplog, method, done, ending, status):
    change = {"method": method, "learned_votes.steps": 12, "train.views": 1, "voting.beta": 0.6}
    uninterrupted = shutil.copytree(workdir, f"{workdir}-whole")
    vcjax.train(vehicles_data, uninterrupted, change)
    script = f"""
import os, signal, sys
from vcjax import cli
from vcjax.runtime import driver

def save_then_stop(self, name, done, state, save=driver.Driver._save):
    if done == {done}:
        save(self, name, done, state)
        os.kill(os.getpid(), {int(ending)})

signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
driver.SECONDS_BETWEEN_CHECKPOINTS, driver.Driver._save = 0, save_then_stop
sys.exit(cli.main(sys.argv[1:]))
"""
    flags = [f"--config.{field}={value}" for field, value in change.items()]
    command = [sys.executable, "-c", script, "train", vehicles_data, "--workdir", workdir, *flags]
    stopped = subprocess.run(command, capture_output=True, text=True)
    assert stopped.returncode == status and "Traceback" not in stopped.stderr
    with caplog.at_level("INFO", "vcjax"):
        vcjax.train(vehicles_data, workdir, change)
    assert f"resuming after step {done}" in caplog.text
    assert vcjax.detect(vehicles_data, workdir) == vcjax.detect(vehicles_data, uninterrupted)
