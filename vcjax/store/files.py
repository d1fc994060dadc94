"""Writing a file so that a crash leaves either the old one or the new one."""

import contextlib
import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from vcjax.errors import PATH_FAULTS, InputError

PARTIAL = ".vcjax-partial-"


@contextlib.contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[IO[bytes]]:
    """Opens a file that takes the place of `path` once it is complete. `durable` makes it survive a power cut."""
    aside = path.parent / f"{PARTIAL}{uuid.uuid4().hex}"
    with naming(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with aside.open("wb") as file:
                yield file
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            aside.replace(path)
        finally:
            aside.unlink(missing_ok=True)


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
