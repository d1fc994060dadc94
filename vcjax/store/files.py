"""Writing a file so that a crash leaves either the old one or the new one."""

import contextlib
import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

import filelock

from vcjax.errors import PATH_FAULTS, InputError

PARTIAL = ".vcjax-partial-"

_LOCK = ".lock"


@contextlib.contextmanager
def replacing(
    path: Path, *, durable: bool = True, move: Callable[[Path, Path], object] | None = None
) -> Iterator[IO[bytes]]:
    """Opens a file that takes the place of `path` once it is complete. `durable` makes it survive a power cut."""
    with naming(path), partial(path.parent) as aside:
        with aside.open("wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        (move or Path.replace)(aside, path)


@contextlib.contextmanager
def partial(folder: Path) -> Iterator[Path]:
    """A free name for an unfinished file or folder, which is removed afterwards: by `sweep`, if this process dies."""
    folder.mkdir(parents=True, exist_ok=True)
    with _holding(aside := folder / f"{PARTIAL}{uuid.uuid4().hex}", wait=True):
        yield aside


def sweep(folder: Path) -> None:
    """Removes what killed runs left in a folder. A run that lives holds the lock of its own, and keeps it."""
    with contextlib.suppress(OSError):
        for name in {path.name.removesuffix(_LOCK) for path in folder.glob(f"{PARTIAL}*")}:
            with contextlib.suppress(OSError), _holding(folder / name, wait=False):  # A lock's Timeout is one too.
                pass


@contextlib.contextmanager
def _holding(aside: Path, *, wait: bool) -> Iterator[None]:
    """Locks a name, and at the end removes whatever has it."""
    lock = filelock.FileLock(f"{aside}{_LOCK}")
    lock.acquire(blocking=wait)
    try:
        yield
    finally:
        lock.release()
        shutil.rmtree(aside, ignore_errors=True)
        for path in aside, Path(lock.lock_file):
            with contextlib.suppress(OSError):
                path.unlink()


@contextlib.contextmanager
def naming(path: Path) -> Iterator[None]:
    """Reports a failure to write as one of `path`: the system names no file, or a temporary one."""
    try:
        yield
    except OSError as error:
        if error.filename and PARTIAL not in str(error.filename):
            raise
        if isinstance(error, PATH_FAULTS):
            raise InputError(f"{path}: cannot write there: {error.strerror}") from error
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error


def digest(path: Path) -> str:
    """A hash of a file, or "" if there is none."""
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, allow_nan=False) + "\n")


def fingerprint(*inputs: Any) -> str:
    """A hash of values that JSON can hold. It refuses all others, whose `repr` might change or leave something out."""
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:32]
