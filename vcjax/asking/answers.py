"""A person's answers, and the SQLite file that keeps them. Every model derives from these; nothing invalidates them."""

import contextlib
import dataclasses
import enum
import json
import shutil
import sqlite3
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from vcjax.data.example import Box
from vcjax.errors import InputError
from vcjax.store import files

FILE = "answers.sqlite"
FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"vcjx")
_LEAST_ROW_BYTES = 16
_FAULTS = (sqlite3.DatabaseError, ValueError, KeyError, TypeError, AttributeError)  # The last four: a garbled row.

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
    """What a person said about one object. Boxes are (x0, y0, x1, y1), in pixels of the upright photo.

    Attributes:
        digest: The hash of the photo's content, so the answer survives renaming.
        name: What the photo was called then.
        path: Where it was then, if it was a file.
        region: What the person was shown: the object's box, or the whole photo.
        kind: How it compares with the prediction.
        boxes: Every instance of the part in the region, whether accepted or drawn.
        template: The number of their template, from 1. None if there are no boxes.
        mirrored: Whether the part faces the other way from that template.
        kept: How many of the boxes are the model's own, left as they were beside some correction.
    """

    digest: str
    name: str
    path: str | None
    region: Box
    kind: Kind
    boxes: tuple[Box, ...] = ()
    template: int | None = None
    mirrored: bool = False
    kept: int = 0

    @property
    def key(self) -> str:
        return object_key(self.digest, self.region)

    @property
    def drawn(self) -> int:
        """How many boxes it cost."""
        return 0 if self.kind is Kind.CORRECT else len(self.boxes) - self.kept


def object_key(digest: str, region: Box) -> str:
    """Names an object by its photo's content and its place there, to the nearest pixel."""
    return "_".join([digest, *(str(round(corner)) for corner in region)])


@dataclasses.dataclass(frozen=True)
class History:
    """One part's answers at one moment.

    Attributes:
        revision: A count of every answer and undo so far. It never repeats.
        log: The answers that were not undone, oldest first.
    """

    revision: int
    log: tuple[Answer, ...]

    @property
    def latest(self) -> dict[str, Answer]:
        """The last word on each object, by its key, in the order that they were first asked about."""
        return {answer.key: answer for answer in self.log}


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
        if version != FORMAT_VERSION:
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
        answers = _readable_rows(path, "answers", lambda row: (row[1].strip(), _decode(row[2])))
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
            return [box for (text,) in database.execute("SELECT answer FROM answers") for box in _decode(text).boxes]

    def parts(self) -> list[str]:
        """The parts that have answers, in the order that they were first asked about."""
        with self._transaction() as database:
            rows = database.execute("SELECT part FROM answers WHERE NOT undone GROUP BY part ORDER BY min(id)")
            return [part for (part,) in rows]

    def set_origin(self, part: str, source: str, config: dict[str, Any]) -> None:
        """Records the data and config with which a part is asked about, so that its model can always be rebuilt."""
        with self._transaction(write=True) as database:
            database.execute("REPLACE INTO origins VALUES (?, ?, ?)", (part, json.dumps(source), json.dumps(config)))

    def origin(self, part: str) -> tuple[str, dict[str, Any]]:
        with self._transaction() as database:
            row = database.execute("SELECT source, config FROM origins WHERE part = ?", (part,)).fetchone()
            return (json.loads(row[0]), json.loads(row[1])) if row else ("", {})

    def history(self, part: str) -> History:
        with self._transaction() as database:
            rows = database.execute("SELECT answer FROM answers WHERE part = ? AND NOT undone ORDER BY id", (part,))
            log = tuple(_decode(text) for (text,) in rows)
            return History(_revision(database, part), log)

    def add(self, part: str, answer: Answer, *, revision: int) -> None:
        with self._change(part, revision) as database:
            database.execute("INSERT INTO answers (part, answer) VALUES (?, ?)", (part, json.dumps(vars(answer))))

    def undo(self, part: str, *, revision: int) -> None:
        """Takes back the last answer, if there is one."""
        with self._change(part, revision) as database:
            database.execute(
                "UPDATE answers SET undone = 1 WHERE id = (SELECT max(id) FROM answers WHERE part = ? AND NOT undone)",
                (part,),
            )

    @contextlib.contextmanager
    def _change(self, part: str, revision: int) -> Iterator[sqlite3.Connection]:
        with self._transaction(write=True) as database:
            if _revision(database, part) != revision:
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


def _revision(database: sqlite3.Connection, part: str) -> int:
    return int(database.execute("SELECT count(*) + total(undone) FROM answers WHERE part = ?", (part,)).fetchone()[0])


def _decode(text: str) -> Answer:
    fields = json.loads(text)
    region, boxes = tuple(fields["region"]), tuple(map(tuple, fields["boxes"]))
    return Answer(**fields | {"region": region, "kind": Kind(fields["kind"]), "boxes": boxes})
