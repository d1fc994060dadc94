import hashlib
import json
from pathlib import Path

import pytest

from vcjax.errors import InputError
from vcjax.store import folders, guard, record


def write(folder, files):
    with folders.replacing(folder, list(files)) as aside:
        for name, text in files.items():
            (aside / name).write_text(text)


def contents(folder):
    paths = [path for path in folder.rglob("*") if path.is_file() and path.name != record.FILE]
    return {path.relative_to(folder).as_posix(): path.read_text() for path in paths}


def test_a_rerun_replaces_its_own_files_and_keeps_all_others(tmp_path):
    write(tmp_path, {"a/kept": "1", "a/stale": "1", "a/edited": "1"})
    (tmp_path / "a/notes").write_text("mine")
    (tmp_path / "a/edited").write_text("mine")
    write(tmp_path, {"a/kept": "2"})
    assert contents(tmp_path) == {"a/kept": "2", "a/notes": "mine", "a/edited": "mine"}


@pytest.mark.parametrize(("name", "cause"), [("old", "was changed"), ("new", "did not write"), ("a", "not a folder")])
def test_a_file_in_the_way_is_refused_before_any_work(tmp_path, name, cause):
    write(tmp_path, {"old": "1"})
    (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"), folders.replacing(tmp_path, ["old", "new", "a/b/c"]):
        pytest.fail("the work began")
    assert contents(tmp_path) == before


def test_a_file_that_appears_or_is_edited_during_the_work_is_set_aside(tmp_path):
    write(tmp_path, {"a": "1"})
    with folders.replacing(tmp_path, ["a", "b"]) as aside:
        for name in "ab":
            (aside / name).write_text("2")
            (tmp_path / name).write_text("mine")
    assert contents(tmp_path) == {"a": "2", "b": "2", f"{guard.KEPT}/a": "mine", f"{guard.KEPT}/b": "mine"}


def test_failed_work_leaves_the_earlier_files(tmp_path):
    write(tmp_path, {"a": "1"})
    with pytest.raises(KeyboardInterrupt), folders.replacing(tmp_path, ["a"]) as aside:
        (aside / "a").write_text("2")
        raise KeyboardInterrupt
    assert contents(tmp_path) == {"a": "1"}


def test_a_rerun_recovers_from_an_interruption_among_the_moves(tmp_path, monkeypatch):
    write(tmp_path, {"a": "1", "b": "1"})
    move = Path.replace

    def interrupted(path, target):
        if path.name == "b":
            raise KeyboardInterrupt
        return move(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", interrupted)
        write(tmp_path, {"a": "2", "b": "2"})
    assert contents(tmp_path) == {"a": "2"}
    write(tmp_path, {"a": "3", "b": "3"})
    assert contents(tmp_path) == {"a": "3", "b": "3"}


def test_a_released_folders_list_is_read_but_reaches_nothing_outside_it(tmp_path):
    (out := tmp_path / "out").mkdir()
    names = "a", "stale", "../outside", str(tmp_path / "absolute")
    for name in names:
        (out / name).write_text("1")
    listed = [[name, hashlib.sha256(b"1").hexdigest()] for name in names]
    (out / ".vcjax-files.json").write_text(json.dumps({"format": 1, "files": listed}))
    write(out, {"a": "2"})
    assert contents(tmp_path).keys() == {"out/a", "out/.vcjax-files.json", "outside", "absolute"}
