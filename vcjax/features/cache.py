"""The feature cache: arrays on disk, shared between runs. Any entry may be deleted at any time."""

import contextlib
import errno
import functools
import io
import os
import tempfile
import threading
import zipfile
from pathlib import Path

import numpy as np
import platformdirs

from vcjax.config.fields import convert
from vcjax.errors import InputError, require_range
from vcjax.runtime.progress import log
from vcjax.store import files

_ENTRIES = "[0-9a-f]" * 2 + "/" + "[0-9a-f]" * 32 + ".npz"
_MOST_TRACED_BYTES = 1e8
_LEFTOVERS = "[0-9a-f]" * 2 + "/.*vcjax-partial*"
# NumPy reads a header with `ast`, which in Python 3.11 fails now and then if two threads use it at once.
_PARSING = threading.Lock()


def cache_folder() -> Path:
    """The user's cache or, if that cannot be written, a folder that lasts as long as this process."""
    folder = Path(os.environ.get("VCJAX_CACHE") or platformdirs.user_cache_dir("vcjax")).expanduser()
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    return folder if nearest.is_dir() and os.access(nearest, os.W_OK) else Path(_stand_in(folder).name)


@functools.cache
def _stand_in(folder: Path) -> tempfile.TemporaryDirectory[str]:
    log.info("The cache %s cannot be written, so nothing is kept for the next run. VCJAX_CACHE moves it.", folder)
    return tempfile.TemporaryDirectory(prefix="vcjax-cache-")


def compilation_folder() -> Path:
    return cache_folder() / "compiled"


def traced_programs() -> "FeatureCache":
    return FeatureCache(compilation_folder() / "traced", _MOST_TRACED_BYTES)


def clear_compiled() -> None:
    traced_programs().clear()
    for path in compilation_folder().glob("jit_*-cache"):
        path.unlink(missing_ok=True)


class FeatureCache:
    """Keeps up to `limit` bytes, and drops the entries that were used least recently."""

    def __init__(self, folder: Path, limit: float) -> None:
        self.folder = folder
        self.limit = limit
        self._size: int | None = None

    @classmethod
    def from_environment(cls) -> "FeatureCache":
        gigabytes = convert("VCJAX_CACHE_GB", os.environ.get("VCJAX_CACHE_GB", 20), float)
        require_range("VCJAX_CACHE_GB", gigabytes, 0, 10**9)
        return cls(cache_folder() / "features", gigabytes * 1e9)

    def __contains__(self, key: str) -> bool:
        return os.path.exists(self._path(key))  # noqa: PTH110, since Path.exists raises without permission

    def get(self, key: str) -> np.ndarray | None:
        """The entry, or None if it is missing or fails the archive's checksum."""
        try:
            with zipfile.ZipFile(self._path(key)) as archive:
                content = archive.read("values.npy")
            with _PARSING:
                values = np.load(io.BytesIO(content))
        except (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile):
            return None
        with contextlib.suppress(OSError):  # It may have been dropped meanwhile, or belong to another user.
            os.utime(self._path(key))
        return values

    def put(self, key: str, values: np.ndarray) -> None:
        """Stores an entry, if the disk takes it."""
        try:
            with files.replacing(self._path(key), durable=False) as file:
                np.savez(file, values=values)
                self._size = (self.size() if self._size is None else self._size) + file.tell()
            if self._size > self.limit:
                self.shrink(0.9 * self.limit)
        except (OSError, InputError) as error:
            if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):  # Results need the room more.
                self.limit = self.size() / 2
                with contextlib.suppress(OSError):
                    self.shrink(self.limit)

    def size(self) -> int:
        return sum(size for _, size, _ in self._entries())

    def shrink(self, size: float) -> None:
        entries = sorted(self._entries())
        self._size = sum(size for _, size, _ in entries)
        for _, freed, path in entries:
            if self._size <= size:
                break
            path.unlink(missing_ok=True)
            self._size -= freed

    def clear(self) -> None:
        self.shrink(-1)
        for path in self.folder.glob(_LEFTOVERS):
            path.unlink(missing_ok=True)

    def _entries(self) -> list[tuple[float, int, Path]]:
        entries = []
        for path in self.folder.glob(_ENTRIES):
            with contextlib.suppress(FileNotFoundError):  # Another run is dropping entries too.
                status = path.stat()
                entries.append((status.st_mtime, status.st_size, path))
        return entries

    def _path(self, key: str) -> Path:
        return self.folder / key[:2] / f"{key}.npz"
