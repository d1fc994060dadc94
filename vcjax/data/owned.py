"""Writes a set of files into a folder, and replaces only those that an earlier call wrote and nobody has changed."""

import contextlib
import hashlib
import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from vcjax.errors import InputError

RECORD = ".vcjax-files.json"
FORMAT_VERSION = 1

_Entry = tuple[str, str]  # a file's name from the folder, and the hash of what was written to it


@contextlib.contextmanager
def replacing(folder: Path, names: Sequence[str]) -> Iterator[Path]:
    """Yields a folder to write some or all of `names` in. If all goes well they move to `folder`, in that order.

    Files from an earlier call are then removed, unless they were changed. Other files are left alone.

    Raises:
        InputError: Before any work, if one of the names is taken by a file that is not ours.
    """
    try:
        _replaceable(folder, names)
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".vcjax-partial-", dir=folder) as temporary:
            aside = Path(temporary)
            for name in names:
                (aside / name).parent.mkdir(parents=True, exist_ok=True)
            yield aside
            _move_in(aside, folder, [name for name in names if (aside / name).exists()])
    except OSError as error:
        raise InputError(f"{error.filename or folder}: cannot write there: {error.strerror or error}") from error


def written(folder: Path) -> set[Path]:
    """The files that an earlier call wrote, and that the next may remove."""
    return {(folder / name).resolve() for name, _ in _read_record(folder)}


def _move_in(aside: Path, folder: Path, names: Sequence[str]) -> None:
    old = _replaceable(folder, names)  # again, as the work may have taken long
    new = [(name, _digest(aside / name)) for name in names]
    _write_record(aside, folder, old + new)  # After a crash from here on, either version is known to be ours.
    for name, _ in reversed(old):
        (folder / name).unlink(missing_ok=True)
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (aside / name).replace(folder / name)
    _write_record(aside, folder, new)


def _replaceable(folder: Path, names: Sequence[str]) -> list[_Entry]:
    """The recorded files that are still as they were written. Raises if any other file stands in the way of `names`."""
    recorded = _read_record(folder)
    ours = [(name, digest) for name, digest in recorded if _digest(folder / name) == digest]
    for parent in sorted({(folder / name).parent for name in names}):
        existing = next(path for path in (parent, *parent.parents) if os.path.lexists(path))
        if not existing.is_dir():
            raise InputError(f"{existing}: it is not a folder, and one is needed there. Choose another output folder.")
    for name in sorted(set(names) - {name for name, _ in ours}):
        if os.path.lexists(folder / name):
            cause = "it was changed after vcjax wrote it" if name in dict(recorded) else "this command did not write it"
            raise InputError(f"{folder / name}: {cause}, so it is kept. Move it, or choose another output folder.")
    return ours


def _digest(path: Path) -> str:
    if path.is_symlink() or not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read_record(folder: Path) -> list[_Entry]:
    if not (path := folder / RECORD).exists():
        return []
    with contextlib.suppress(ValueError, KeyError, TypeError):
        record = json.loads(path.read_bytes())
        entries = [(name, digest) for name, digest in record["files"]]
        inside = all(digest and not Path(name).anchor and ".." not in Path(name).parts for name, digest in entries)
        if record["format"] == FORMAT_VERSION and inside:
            return entries
    raise InputError(f"{path}: this list of files is damaged, or from a newer vcjax. Choose another output folder.")


def _write_record(aside: Path, folder: Path, entries: list[_Entry]) -> None:
    (aside / RECORD).write_text(json.dumps({"format": FORMAT_VERSION, "files": entries}), encoding="ascii")
    (aside / RECORD).replace(folder / RECORD)
