"""A person's answers, and the SQLite file that keeps them. Every model derives from these; nothing invalidates them."""

import contextlib
import dataclasses
import enum
import functools
import json
import shutil
import sqlite3
import uuid
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

from vcjax.asking import marks as marking
from vcjax.asking.marks import Mark, Tally
from vcjax.data.example import Box
from vcjax.errors import InputError
from vcjax.store import files

FILE = "answers.sqlite"
FORMAT_VERSION = 2  # A file of format 1 is read as it is, and gets this number with its next answer.
_APPLICATION_ID = int.from_bytes(b"vcjx")
_LEAST_ROW_BYTES = 16
_FAULTS = (sqlite3.DatabaseError, ValueError, LookupError, TypeError, AttributeError)  # The last four: a garbled row.

# A log: a later row about the same object corrects an earlier one, and undoing marks a row rather than deleting it.
_SCHEMA = f"""
CREATE TABLE answers (id INTEGER PRIMARY KEY, part TEXT NOT NULL, answer TEXT NOT NULL, undone INTEGER DEFAULT 0);
CREATE TABLE origins (part TEXT PRIMARY KEY, source TEXT NOT NULL, config TEXT NOT NULL);
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION}
"""


class StaleQuestionError(InputError):
    """The answers have changed since the question was put, so the reply may be a repeat. Nothing was recorded."""


class _DamageError(InputError):
    pass


class Kind(enum.StrEnum):
    """The paper's five answers, and a refusal to give one."""

    CORRECT = "correct"
    WRONG_BOX = "wrong_box"
    WRONG_TEMPLATE = "wrong_template"
    NEW_TEMPLATE = "new_template"
    ABSENT = "absent"
    SKIPPED = "skipped"


@dataclasses.dataclass(frozen=True)
class Answer:
    """What a person said about one object or photo. Boxes are (x0, y0, x1, y1), in pixels of the upright photo.

    Attributes:
        digest: The hash of the photo's content, so the answer survives renaming.
        name: What the photo was called then.
        path: Where it was then, if it was a file.
        region: What the person was shown: the object's box, or the whole photo.
        kind: How it compares with the guesses.
        parts: The parts that it is about. One without a mark is absent.
        marks: Every instance of them in the region, whether accepted or drawn.
        template: The number of their template, from 1. None if there are no marks.
        mirrored: Whether the part faces the other way from that template.
        tally: How many guesses were right before it corrected them, of how many, and how many marks there should be.
        oracle: Whether the data's labels gave it, in place of a person.
    """

    digest: str
    name: str
    path: str | None
    region: Box
    kind: Kind
    parts: tuple[str, ...]
    marks: tuple[Mark, ...] = ()
    template: int | None = None
    mirrored: bool = False
    tally: Tally | None = None
    oracle: bool = False

    @property
    def key(self) -> str:
        return object_key(self.digest, self.region)

    @property
    def boxes(self) -> tuple[Box, ...]:
        return tuple(mark.box for mark in self.marks)

    @property
    def drawn(self) -> int:
        """How many shapes it cost."""
        return sum(mark.drawn for mark in self.marks)

    @property
    def kept(self) -> int:
        """How many of its marks were offered, and left as they were."""
        return len(self.marks) - self.drawn


def narrowed(answer: Answer, parts: Collection[str]) -> Answer:
    """What it says of some parts."""
    if all(part in parts for part in answer.parts):
        return answer
    marks = tuple(mark for mark in answer.marks if mark.part in parts)
    answer = dataclasses.replace(answer, parts=tuple(part for part in answer.parts if part in parts), marks=marks)
    is_emptied = not marks and answer.kind is not Kind.SKIPPED
    return dataclasses.replace(answer, kind=Kind.ABSENT, template=None, mirrored=False) if is_emptied else answer


def corrected(earlier: Answer | None, later: Answer) -> Answer:
    """`later`, with what `earlier` says of other parts. A skip says nothing."""
    if earlier is None or earlier.kind is Kind.SKIPPED:
        return later
    if later.kind is Kind.SKIPPED:
        return earlier
    rest = narrowed(earlier, {*earlier.parts} - {*later.parts})
    base = rest if rest.marks and not later.marks else later
    return dataclasses.replace(base, parts=rest.parts + later.parts, marks=rest.marks + later.marks)


def object_key(digest: str, region: Box) -> str:
    """Names an object by its photo's content and its place there, to the nearest pixel."""
    return "_".join([digest, *(str(round(corner)) for corner in region)])


@dataclasses.dataclass(frozen=True)
class History:
    """The answers about some parts, at one moment.

    Attributes:
        parts: Those parts.
        revision: A count of every answer and undo so far. It never repeats.
        log: The answers that were not undone, oldest first.
    """

    parts: tuple[str, ...]
    revision: int
    log: tuple[Answer, ...]

    @functools.cached_property
    def latest(self) -> dict[str, Answer]:
        """The last word on each object, by its key, in the order that they were first asked about."""
        latest: dict[str, Answer] = {}
        for answer in self.log:
            latest[answer.key] = corrected(latest.get(answer.key), answer)
        return latest

    @functools.cached_property
    def standing(self) -> dict[str, Answer]:
        """The same without skips."""
        return {key: answer for key, answer in self.latest.items() if answer.kind is not Kind.SKIPPED}

    @functools.cached_property
    def settled(self) -> set[str]:
        """The keys of the objects that have been asked about every part."""
        asked: dict[str, set[str]] = {}
        for answer in self.log:
            asked.setdefault(answer.key, set()).update(answer.parts)
        return {key for key, parts in asked.items() if parts.issuperset(self.parts)}


class AnswerStore:
    """The answers about every part of a workdir. Threads and processes may share it.

    A change is on disk when its call returns. It names the revision that it replies to, so it cannot happen twice.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._transaction(write=not path.exists()) as database:
            if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                for statement in _SCHEMA.split(";"):
                    database.execute(statement)
            (application,) = database.execute("PRAGMA application_id").fetchone()
            (version,) = database.execute("PRAGMA user_version").fetchone()
        if application != _APPLICATION_ID:
            raise InputError(f"{path}: this is some other program's database, not vcjax's answers.")
        if not 1 <= version <= FORMAT_VERSION:
            raise InputError(f"{path}: the answers have format {version}, and this vcjax reads {FORMAT_VERSION}.")

    @classmethod
    def mended(cls, path: Path) -> "AnswerStore":
        """Opens the answers after reading them all. Call it with the workdir locked.

        Raises:
            InputError: If the file is damaged. It is then set aside, and a new one holds what could be read.
        """
        with contextlib.suppress(_DamageError):
            store = cls(path)
            with store._transaction() as database:
                is_sound = database.execute("PRAGMA quick_check").fetchall() == [("ok",)]
            store.every_box()
            for part in store.parts():
                store.origin(part)
            if is_sound:
                return store
        answers = _readable_rows(path, "answers", lambda row: (row[1].strip(), _decode(*row[1:3])))
        origins = _readable_rows(path, "origins", lambda row: (json.loads(row[1]), json.loads(row[2])))
        kept = path.with_name(f"{path.stem}.damaged-{uuid.uuid4().hex[:8]}{path.suffix}")
        with files.partial(path.parent) as new:
            with cls(new)._transaction(write=True) as database:
                database.executemany("REPLACE INTO answers VALUES (?, ?, ?, ?)", answers)
                database.executemany("REPLACE INTO origins VALUES (?, ?, ?)", origins)
            shutil.copy(path, kept)
            new.replace(path)
        raise InputError(
            f"{path} was damaged, and is set aside as {kept.name}. The {sum(not row[3] for row in answers)} answers "
            "that could be read are in a new file. Run the command again to go on from them."
        )

    def every_box(self) -> list[Box]:
        """The boxes of all answers ever given, even of those that were corrected or undone."""
        with self._transaction() as database:
            return [box for _, answer, _ in _rows(database) for box in answer.boxes]

    def parts(self) -> list[str]:
        """The parts that have answers, in the order that they were first asked about."""
        with self._transaction() as database:
            return [*dict.fromkeys(part for _, own, undone in _rows(database) if not undone for part in own.parts)]

    def set_origin(self, part: str, source: str, config: dict[str, Any]) -> None:
        """Records the data and config with which a part is asked about, so that its model can always be rebuilt."""
        with self._transaction(write=True) as database:
            database.execute("REPLACE INTO origins VALUES (?, ?, ?)", (part, json.dumps(source), json.dumps(config)))

    def origin(self, part: str) -> tuple[str, dict[str, Any]]:
        with self._transaction() as database:
            row = database.execute("SELECT source, config FROM origins WHERE part = ?", (part,)).fetchone()
            return (json.loads(row[0]), json.loads(row[1])) if row else ("", {})

    def history(self, *parts: str) -> History:
        with self._transaction() as database:
            rows = _rows(database, parts)
        return History(parts, _revision(rows), tuple(narrowed(own, parts) for _, own, undone in rows if not undone))

    def add(self, answer: Answer, parts: Collection[str], *, revision: int) -> None:
        """`revision` is that of the history of `parts`."""
        fields = vars(answer) | {"marks": [*map(marking.to_plain, answer.marks)]}
        with self._change(parts, revision) as database:
            database.execute("INSERT INTO answers (part, answer) VALUES (?, ?)", (answer.parts[0], json.dumps(fields)))
            database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def undo(self, parts: Collection[str], *, revision: int) -> None:
        """Takes back the last answer about any of `parts`, if there is one."""
        with self._change(parts, revision) as database:
            last = max((number for number, _, undone in _rows(database, parts) if not undone), default=None)
            database.execute("UPDATE answers SET undone = 1 WHERE id = ?", (last,))

    @contextlib.contextmanager
    def _change(self, parts: Collection[str], revision: int) -> Iterator[sqlite3.Connection]:
        with self._transaction(write=True) as database:
            if _revision(_rows(database, parts)) != revision:
                raise StaleQuestionError("The answers have changed since this was asked, so it was not recorded.")
            yield database

    @contextlib.contextmanager
    def _transaction(self, *, write: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            with contextlib.closing(sqlite3.connect(self._path, timeout=30, isolation_level=None)) as database:
                database.execute("PRAGMA synchronous = EXTRA")
                database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield database
                database.execute("COMMIT")
        except InputError:
            raise
        except _FAULTS as error:
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) % 256  # The low byte is its class.
            if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
                raise OSError(None, str(error), str(self._path)) from error
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
                message = f"{self._path} is damaged. Run `vcjax ask` on its workdir, which keeps what can be read."
                raise _DamageError(message) from error
            raise InputError(f"{self._path}: cannot use the answers: {error}.") from None


def _readable_rows(path: Path, table: str, parse: Callable[[Any], object]) -> list[Any]:
    """The rows of a damaged table that `parse` takes. Each is looked up alone, so that one bad page hides no other."""
    rows = []
    with contextlib.closing(sqlite3.connect(path)) as database:
        with contextlib.suppress(*_FAULTS):
            database.execute("PRAGMA writable_schema = ON")  # Without it SQLite refuses a file that is cut short.
        for number in range(1, path.stat().st_size // _LEAST_ROW_BYTES):
            with contextlib.suppress(*_FAULTS):
                parse(row := database.execute(f"SELECT * FROM {table} WHERE rowid = ?", (number,)).fetchone())
                rows.append(row)
    return rows


def _rows(database: sqlite3.Connection, parts: Collection[str] | None = None) -> list[tuple[int, Answer, int]]:
    """The id of each answer about any of `parts`, the answer, and whether it was undone."""
    # One row of JSON, since a thread that is learning would hold up each further fetch.
    query = "SELECT json_group_array(json_array(id, part, answer, undone)) FROM answers"
    stored = sorted(json.loads(database.execute(query).fetchone()[0]))
    rows = [(number, _decode(part, text), undone) for number, part, text, undone in stored]
    return [row for row in rows if parts is None or any(part in parts for part in row[1].parts)]


def _revision(rows: list[tuple[int, Answer, int]]) -> int:
    return sum(1 + undone for *_, undone in rows)


@functools.lru_cache(maxsize=4096)
def _decode(part: str, text: str) -> Answer:
    fields = json.loads(text)
    if "boxes" in fields:  # Format 1: boxes of the row's part, and how many of them nobody drew.
        boxes, kept = fields.pop("boxes"), fields.pop("kept", 0)
        kept = len(boxes) if fields["kind"] == Kind.CORRECT else kept
        marks = [{"part": part, "box": box, "drawn": place >= kept} for place, box in enumerate(boxes)]
        fields |= {"parts": [part], "marks": marks, "tally": None}
    try:
        fields["marks"] = tuple(Mark(**plain) for plain in fields["marks"])
    except InputError as error:
        raise ValueError("a garbled mark") from error
    fields |= {name: tuple(fields[name]) for name in ("region", "parts")}
    return Answer(**fields | {"kind": Kind(fields["kind"]), "tally": fields["tally"] and Tally(*fields["tally"])})
