"""Writes a set of files into a folder, and replaces only those that an earlier call wrote and nobody has changed."""

import contextlib
import json
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from vcjax.errors import InputError
from vcjax.store import files, guard

RECORD = ".vcjax-files.json"
FORMAT_VERSION = 1

_Entry = tuple[str, str]  # a file's name from the folder, and the hash of what was written to it


@contextlib.contextmanager
def replacing(folder: Path, names: Sequence[str], inputs: Sequence[Path] = ()) -> Iterator[Path]:
    """Yields a folder to write some or all of `names` in. If all goes well they move to `folder`, in that order.

    Files from an earlier call are then removed, unless they were changed. Other files are left alone.

    Raises:
        InputError: Before any work, if that would cost one of `inputs`, or a file that is not ours.
    """
    _replaceable(folder, names, inputs)
    with files.naming(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=files.PARTIAL, dir=folder) as temporary:
            aside = Path(temporary)
            for name in names:
                (aside / name).parent.mkdir(parents=True, exist_ok=True)
            yield aside
            written = [name for name in names if (aside / name).exists()]
            _move_in(aside, folder, written, _replaceable(folder, written, inputs))  # The work may have taken long.


def _move_in(aside: Path, folder: Path, names: Sequence[str], old: list[_Entry]) -> None:
    new = [(name, files.digest(aside / name)) for name in names]
    _write_record(folder, old + new)  # After a crash from here on, either version is known to be ours.
    for name, _ in reversed(old):
        (folder / name).unlink(missing_ok=True)
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (aside / name).replace(folder / name)
    _write_record(folder, new)


def _replaceable(folder: Path, names: Sequence[str], inputs: Sequence[Path]) -> list[_Entry]:
    """The recorded files that are still as they were written, once the guard has let them and `names` go."""
    recorded = _read_record(folder)
    ours = [(name, digest) for name, digest in recorded if files.digest(folder / name) == digest]
    reasons = {folder / name: guard.CHANGED for name, _ in recorded} | {folder / name: "" for name, _ in ours}
    affected = sorted({*names, *dict(ours)})
    guard.check([(folder / name, lambda path: reasons.get(path, guard.FOREIGN)) for name in affected], inputs)
    return ours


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


def _write_record(folder: Path, entries: list[_Entry]) -> None:
    files.write_json(folder / RECORD, {"format": FORMAT_VERSION, "files": entries})
