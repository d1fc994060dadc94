"""The one place that decides whether a path may be written.

The rule, for every kind of output: a file is replaced only if its folder's record shows that vcjax wrote those very
bytes, as the same kind, and it is not an input. Any other is refused before the work begins, or set aside.
"""

import contextlib
import functools
import itertools
import os
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from vcjax.errors import InputError
from vcjax.runtime.progress import log
from vcjax.store import files, released
from vcjax.store.record import Record

KEPT = "vcjax-kept"  # The folder for what is set aside.

_FOREIGN = "this command did not write it"
_CHANGED = "it was changed after vcjax wrote it"
_MOST_NAMED = 3


class Outputs:
    """The paths that a command means to write. Making it raises `InputError` if one of them must be kept.

    Args:
        claims: Each path, with the name of its kind. None is passed over.
        inputs: The files that the command reads.
        root: The folder whose record lists them all. By default each is listed in its own.
    """

    def __init__(
        self, claims: Iterable[tuple[Path | None, str]], inputs: Iterable[Path] = (), root: Path | None = None
    ) -> None:
        self._root, self._record = root, functools.cache(Record)
        self._kinds: dict[Path, str] = {}
        self._kept = 0
        places, existing = set(), {}
        for path, kind in claims:
            if path is None:
                continue
            if (place := path.parent.resolve() / path.name) in places:
                raise InputError(f"{path}: it cannot hold two outputs.")
            places.add(place)
            self._kinds[path] = kind
            above = next(folder for folder in place.parents if os.path.lexists(folder))
            if not above.is_dir():
                raise InputError(f"{above}: it is not a folder, and one is needed there.")
            if not os.path.lexists(path):
                continue
            if reason := self._refusal(path):
                raise InputError(f"{path}: {reason}, so it is kept. Move it, or write somewhere else.")
            existing[_identity(path)] = path
        for source in inputs if existing else ():
            if source.is_file() and (path := existing.get(_identity(source))):
                raise InputError(
                    f"{path}: it is part of the data that is being read, so it is kept. Write somewhere else."
                )
        for folder in {root or path.parent for path in self._kinds}:
            files.sweep(folder)

    def replacing(self, path: Path, *, durable: bool = True) -> contextlib.AbstractContextManager[IO[bytes]]:
        """`files.replacing`, for one of the claims."""
        return files.replacing(path, durable=durable, move=self.move_in)

    def move_in(self, finished: Path, path: Path) -> None:
        """The work may have taken long, so what lies there now and may hold an edit is set aside."""
        record, name = self._listing(path)
        if path.is_file() and not self.is_replaceable(path):
            self._kept += 1
            set_aside(path, record.folder, quiet=self._kept > _MOST_NAMED)
            if self._kept == _MOST_NAMED + 1:
                log.warning("More such files are kept in %s.", record.folder / KEPT)
        record.add(name, self._kinds[path], files.digest(finished))
        finished.replace(path)

    def is_replaceable(self, path: Path) -> bool:
        record, name = self._listing(path)
        return not path.stat().st_size or (self._kinds[path], files.digest(path)) in record.written[name]

    def _refusal(self, path: Path) -> str:
        if not path.is_file():
            return _FOREIGN
        if self.is_replaceable(path):
            return ""
        record, name = self._listing(path)
        if any(kind == self._kinds[path] for kind, _ in record.written[name]):
            return _CHANGED
        return "" if released.looks_like(self._kinds[path], path) else _FOREIGN

    def _listing(self, path: Path) -> tuple[Record, str]:
        folder = self._root or path.parent
        return self._record(folder), path.relative_to(folder).as_posix()


def set_aside(path: Path, folder: Path, *, quiet: bool = False) -> None:
    """Moves a file that may hold an edit from somewhere below `folder` to its folder of kept files."""
    first = folder / KEPT / path.relative_to(folder)
    names = itertools.chain([first], (first.with_name(f"{number}-{path.name}") for number in itertools.count(2)))
    kept = next(name for name in names if not os.path.lexists(name))
    kept.parent.mkdir(parents=True, exist_ok=True)
    path.rename(kept)
    if not quiet:
        log.warning("%s may have been edited, so it is kept as %s.", path, kept)


def _identity(path: Path) -> tuple[int, int]:
    """The same for every name of a file: links, and other letter case where that is ignored."""
    status = path.stat()
    return status.st_dev, status.st_ino
