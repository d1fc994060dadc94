"""The cache: features and JAX's compiled programs, shared between runs. Any entry may be deleted at any time."""

import contextlib
import errno
import functools
import glob
import io
import os
import tempfile
import threading
import zipfile
import zlib
from pathlib import Path

import numpy as np
import platformdirs

from vcjax.errors import InputError, require_range
from vcjax.runtime.progress import log
from vcjax.store import files

_HEX = "[0-9a-f]"
_ARRAYS = f"{_HEX * 2}/{_HEX * 32}.npz"
# Nothing writes traced programs any more, but a cache may hold them.
_ENTRIES = (f"features/{_ARRAYS}", f"compiled/*-{_HEX * 8}*-cache", f"compiled/traced/{_ARRAYS}")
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


def drop_damaged_programs(folder: Path, name: str) -> int:
    """Deletes a function's cut-off entries, and counts them. JAX neither writes one atomically nor overwrites it."""
    dropped = 0
    for path in folder.glob(f"{glob.escape(name)}-*-cache"):
        with contextlib.suppress(OSError):
            try:
                zlib.decompress(path.read_bytes())
            except zlib.error:  # Where JAX packs them with zstd, the function's sound entries go too.
                path.unlink()
                dropped += 1
    return dropped


class Cache:
    """Keeps up to `limit` bytes in all, and drops the entries that were used least recently."""

    def __init__(self, folder: Path, limit: float) -> None:
        self.folder = folder
        self.limit = limit
        self._size: int | None = None

    @classmethod
    def from_environment(cls) -> "Cache":
        try:
            gigabytes = float(text := os.environ.get("VCJAX_CACHE_GB", "20"))
        except ValueError:
            raise InputError(f"VCJAX_CACHE_GB must be a number, not {text!r}.") from None
        require_range("VCJAX_CACHE_GB", gigabytes, 0, 10**9)
        return cls(cache_folder(), gigabytes * 1e9)

    @property
    def compiled(self) -> Path:
        """The folder for JAX's own entries."""
        return self.folder / "compiled"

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
                length = file.tell()
            if self._size is None or self._size + length > self.limit:
                self.trim()
            else:
                self._size += length
        except (OSError, InputError) as error:
            if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):  # Results need the room more.
                self.limit = self.size() / 2
                with contextlib.suppress(OSError):
                    self.shrink(self.limit)

    def size(self) -> int:
        return sum(size for _, size, _ in self._entries())

    def trim(self) -> None:
        """If it is over its limit, it makes some room."""
        self._size = self.size()
        if self._size > self.limit:
            self.shrink(0.9 * self.limit)

    def shrink(self, size: float) -> None:
        entries = sorted(self._entries())
        self._size = sum(size for _, size, _ in entries)
        for _, freed, path in entries:
            if self._size <= size:
                break
            with contextlib.suppress(FileNotFoundError, PermissionError):
                path.unlink()
            self._size -= freed

    def clear(self) -> None:
        self.shrink(-1)

    def _entries(self) -> list[tuple[float, int, Path]]:
        for folder in self.folder.glob(f"features/{_HEX * 2}"):
            files.sweep(folder)
        entries = []
        for path in (path for pattern in _ENTRIES for path in self.folder.glob(pattern)):
            with contextlib.suppress(FileNotFoundError):  # Another run is dropping entries too.
                status = path.stat()  # JAX only reads an entry that it uses.
                entries.append((max(status.st_mtime, status.st_atime), status.st_size, path))
        return entries

    def _path(self, key: str) -> Path:
        return self.folder / "features" / key[:2] / f"{key}.npz"
