"""Lists folders, and reads the text, JSON and XML of annotation files."""

import csv
import io
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import defusedxml.ElementTree

from vcjax.data.limits import MAX_ANNOTATION_BYTES
from vcjax.errors import InputError
from vcjax.store import guard

HEAD_BYTES = 1 << 16
PHOTO_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".tif", ".tiff", ".heic", ".heif", ".hif", ".avif"}
    | {".bmp", ".gif", ".ppm", ".pgm", ".jp2"}
)
_STRAYS = frozenset(
    {"__MACOSX", "Thumbs.db", "desktop.ini", "@eaDir", "lost+found", "$RECYCLE.BIN", "System Volume Information"}
    | {guard.KEPT}
)
_DRAWN_BY_VCJAX = re.compile(r"\.(detections\d*|contact-sheet)\.jpg$")


def is_photo(path: PurePath) -> bool:
    return path.suffix.lower() in PHOTO_SUFFIXES


def absolute(path: Path) -> Path:
    """An absolute path without `..`. Links are not followed, so a linked photo keeps its name and place."""
    return path if path.is_absolute() and ".." not in path.parts else Path(os.path.normpath(path.absolute()))


def relative(path: Path, start: Path) -> str:
    """The way from `start` to `path`, with forward slashes. On Windows none leads to another drive, so it is whole."""
    try:
        return os.path.relpath(path, start).replace(os.sep, "/")
    except ValueError:
        return str(path).replace("\\", "/")


def parent(folder: Path) -> Path:
    """The folder above, even of `.` and `..`."""
    return Path(os.path.normpath(folder / ".."))


def walk(folder: Path) -> list[Path]:
    """The files below a folder, sorted by path, but for hidden ones, and strays from the system or vcjax."""
    found: list[str] = []
    seen: set[str] = set()
    for here, folders, names in os.walk(folder, onerror=_refuse, followlinks=True):
        real = os.path.realpath(here)
        # Links can form a loop, and a workdir is often kept among its photos.
        if real in seen or (
            seen and "manifest.json" in names and b'"vcjax_format"' in head(Path(here, "manifest.json"))
        ):
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(filter(_is_wanted, folders))
        found += [f"{here}{os.sep}{name}" for name in filter(_is_wanted, names)]
    return [Path(path) for path in sorted(found, key=lambda path: path.replace(os.sep, "/"))]


def listing(folder: Path) -> list[Path]:
    """What a folder holds, without strays. It is nothing for a folder that cannot be listed."""
    _, folders, names = next(os.walk(folder), ("", [], []))
    return [folder / name for name in sorted(filter(_is_wanted, folders + names))]


def names_in(folder: Path) -> list[str]:
    """The names of a folder's own files, without strays."""
    return sorted(filter(_is_wanted, next(os.walk(folder), ("", [], []))[2]))


def subfolders(folder: Path) -> list[Path]:
    _, folders, _ = next(os.walk(folder), ("", [], []))
    return [folder / name for name in sorted(filter(_is_wanted, folders))]


def head(path: Path) -> bytes:
    """The start of a file, for telling its form. Zero bytes are dropped, so that UTF-16 looks like ASCII."""
    try:
        with path.open("rb") as file:
            return file.read(HEAD_BYTES).replace(b"\0", b"")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def check_length(path: Path) -> None:
    if (length := path.stat().st_size) > MAX_ANNOTATION_BYTES:
        raise InputError(
            f"{path}: the file has {length / 1024**3:.1f} GiB, "
            f"past the limit of {MAX_ANNOTATION_BYTES // 1024**3} GiB on an annotation file"
        )


def read_bytes(path: Path) -> bytes:
    try:
        check_length(path)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def read_text(path: Path) -> str:
    """Reads UTF-8, UTF-16 or UTF-32, with any line ending."""
    content = read_bytes(path)
    try:
        return io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content)).read()
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: byte {error.start} is not Unicode text; save the file as UTF-8") from None


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are neither blank nor comments, stripped, with their numbers."""
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if (line := line.strip()) and not line.startswith("#"):
            yield number, line


def read_rows(path: Path) -> list[tuple[int, list[str]]]:
    """The rows of a CSV that are not blank, with their lines' numbers. Spreadsheets may put `;` or tabs in it."""
    text = read_text(path)
    reader = csv.reader(
        io.StringIO(text), delimiter=max("\t;,", key=lambda mark: _most_in_a_line(mark, text)), skipinitialspace=True
    )
    try:
        return [(reader.line_num, cells) for row in reader if any(cells := [cell.strip() for cell in row])]
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: the CSV is malformed: {error}") from None


def read_json(path: Path) -> Any:
    text = read_text(path)
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: the JSON is truncated or malformed: {error}") from None


def read_xml(path: Path) -> Element:
    """Parses XML, and drops the namespaces from its tags."""
    content = read_bytes(path)
    try:
        root = defusedxml.ElementTree.fromstring(content.lstrip())
    except defusedxml.DefusedXmlException:
        raise InputError(f"{path}: the XML declares entities, which are never expanded") from None
    except (ParseError, ValueError, LookupError) as error:
        raise InputError(f"{path}: the XML is truncated, malformed or not in its stated encoding: {error}") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root


def words(path: Path) -> set[str]:
    """What a path says of its split: `a/instances_val2017.json` gives a, instances, val2017, val and more."""
    names = [*path.parts[:-1], path.stem]
    pieces = re.findall(r"[^\W_]+", path.stem)
    return {word.casefold() for word in (*names, *pieces, *(piece.rstrip("0123456789") for piece in pieces))}


def _most_in_a_line(mark: str, text: str) -> int:
    """Counts a mark only before a word, as in a header, since a comma between digits may be a decimal's."""
    return max(len(re.findall(rf"{mark} *\"? *[^\W\d]", line)) for line in text[:HEAD_BYTES].split("\n")[:20])


def _is_wanted(name: str) -> bool:
    return not name.startswith(".") and name not in _STRAYS and not _DRAWN_BY_VCJAX.search(name)


def _refuse(error: OSError) -> None:
    raise InputError(f"{error.filename}: {error.strerror}")
