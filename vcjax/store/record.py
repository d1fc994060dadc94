"""A folder's hidden list of the outputs that vcjax wrote there, each with its hash. It moves with the folder.

It has a line of JSON for each file, and is appended to, so that runs can share a folder and a crash costs one line.
"""

import collections
import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from vcjax.store import files, released

FILE = ".vcjax-outputs"
FORMAT_VERSION = 1

# Rewriting may drop a line that another run is adding, whose file is then kept rather than replaced. So it is rare.
_SPARE_LINES = 1000


class Record:
    """`written` has, for each file's name from the folder, the kind and hash of every version that vcjax wrote."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.written: dict[str, list[tuple[str, str]]] = collections.defaultdict(list)
        for entry in (*released.folder_entries(folder), *self._entries()):
            match entry:
                case [version, str(name), str(kind), str(digest)] if version == FORMAT_VERSION and _is_inside(name):
                    self.written[name].append((kind, digest))
        self._may_be_long = True

    def add(self, name: str, kind: str, digest: str) -> None:
        """Call it before the file takes its place. After a crash, either version is then known to be vcjax's."""
        if self.written[name][-1:] == [(kind, digest)]:
            return
        with contextlib.suppress(PermissionError):  # In a shared folder the list may be another user's.
            if self._may_be_long:
                self._may_be_long = False
                self._shorten()
            with (self.folder / FILE).open("a", encoding="ascii") as file:
                file.write(_line(name, kind, digest))
        self.written[name].append((kind, digest))

    def _entries(self) -> Iterator[Any]:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            for line in (self.folder / FILE).read_bytes().splitlines():
                with contextlib.suppress(ValueError):
                    yield json.loads(line)

    def _shorten(self) -> None:
        if (length := sum(map(len, self.written.values()))) <= _SPARE_LINES:
            return
        # The one before the last is still in place, if a crash came between.
        present = {name: own[-2:] for name, own in self.written.items() if (self.folder / name).exists()}
        lines = [_line(name, *version) for name, own in present.items() for version in own]
        if length > len(lines) + _SPARE_LINES:
            with files.partial(self.folder) as aside:
                aside.write_text("".join(lines), "ascii")
                aside.replace(self.folder / FILE)


def _line(name: str, kind: str, digest: str) -> str:
    """The break comes first, so that a line which was cut off does not spoil the next."""
    return "\n" + json.dumps([FORMAT_VERSION, name, kind, digest])


def _is_inside(name: str) -> bool:
    return not Path(name).anchor and ".." not in Path(name).parts
