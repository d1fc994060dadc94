"""Gathers what a reader finds into a `Dataset`. The checks that every form needs are made here, once."""

import collections
import contextlib
import dataclasses
import re
import time
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from vcjax.data import cleaning
from vcjax.data.example import IGNORE, Dataset, Example, Id, Label, Skeleton, is_background
from vcjax.data.frames import Frame
from vcjax.data.photo import Photo
from vcjax.data.shapes import Size
from vcjax.errors import InputError

_PATIENCE_SECONDS = 2
_FAULTS = (KeyError, ValueError, TypeError, AttributeError, IndexError, OverflowError)

T = TypeVar("T")


def clean_name(name: Any, field: str = "", record: str = "") -> str:
    """A label's name, without the differences that nobody can see."""
    words = re.findall(r"[^\s\0\u200b\ufeff]+", unicodedata.normalize("NFC", "" if name is None else str(name)))
    if not words:
        cause = f"the field {field!r} holds no name" if field else "a label has no name"
        raise ValueError(f"{record}: {cause}" if record else cause)
    return " ".join(words)


@contextlib.contextmanager
def blaming(where: object) -> Iterator[None]:
    """Turns whatever goes wrong in making sense of a file into an `InputError` that starts with `where`."""
    try:
        yield
    except InputError:
        raise
    except _FAULTS as error:
        raise InputError(f"{where}: {_cause(error)}") from error


def read_each(kind: str, records: Iterable[T], read: Callable[[T], Iterable[Label]]) -> list[Label]:
    """The labels of all records. A fault names its record, by its id or else by its place from 1."""
    labels: list[Label] = []
    for place, record in enumerate(records, 1):
        try:
            labels += read(record)
        except _FAULTS as error:
            id = record.get("id") if isinstance(record, dict) else None
            raise ValueError(f"{kind} {place if id is None else id}: {_cause(error)}") from error
    return labels


def required(record: Mapping[str, Any], field: str) -> Any:
    if (value := record.get(field)) is None:
        raise KeyError(field)
    return value


def _cause(error: Exception) -> str:
    if isinstance(error, KeyError):
        return f"the field {error} is missing or null"
    return str(error) if isinstance(error, ValueError) else f"a field is not laid out as this form requires ({error})"


def with_progress(items: Sequence[T]) -> Iterator[T]:
    """Yields the items, and shows a bar for the rest of them once they have proved slow."""
    start = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - start > _PATIENCE_SECONDS:
            from rich import console, progress

            stderr = console.Console(stderr=True)
            yield from progress.track(
                items[done:], "Reading", console=stderr, transient=True, disable=not stderr.is_terminal
            )
            return
        yield item


class _Entry(NamedTuple):
    example: Example
    has_id: bool
    # Not every part is known until the last file has been read, so "all but these" is kept as it is.
    labelled_but: frozenset[str] | None


class Collector:
    """The examples read so far, and what was skipped or adjusted on the way.

    Attributes:
        parts: The id of each part, for forms that list them. Other parts are numbered in the order of their names.
        skipped: A sentence for each thing left out.
        notes: A sentence for each thing adjusted or assumed.
        mirror_parts: The part that each becomes in a mirrored photo, for forms that say so.
        skeletons: As in `Dataset`.
    """

    def __init__(self, *, skip_bad: bool = False, skip_empty: bool = False) -> None:
        self.parts: dict[str, Id] = {}
        self.skipped: list[str] = []
        self.notes: list[str] = []
        self.mirror_parts: dict[str, str] = {}
        self.skeletons: dict[str, Skeleton] = {}
        self._skip_bad, self._skip_empty = skip_bad, skip_empty
        self._entries: list[_Entry] = []
        self._notes_on_photos: list[str] = []  # They go last, as commands show only the first few notes.
        self._where: object = ""
        # How often each kind of thing was noted or skipped, and where first.
        self._tallies: dict[tuple[bool, str], tuple[int, str]] = {}

    def note(self, kind: str, name: str = "", where: object = "") -> None:
        """Counts one thing that was adjusted or assumed. All of a kind share a sentence, which names the first."""
        self._count(False, kind, name, where)

    def skip(self, kind: str, name: str = "", where: object = "") -> None:
        """Counts one thing that was left out, as `note` does."""
        self._count(True, kind, name, where)

    def _count(self, skipped: bool, kind: str, name: str, where: object) -> None:
        count, first = self._tallies.get((skipped, kind), (0, ""))
        first = first or (f"{name!r} in " if name else "one in ") + str(where or self._where)
        self._tallies[skipped, kind] = count + 1, first

    @contextlib.contextmanager
    def one_photo(self, where: object) -> Iterator[None]:
        """A fault in this block concerns one photo. It stops the reading, unless bad photos are to be skipped."""
        self._where = where
        try:
            with blaming(where):
                yield
        except InputError as error:
            if not self._skip_bad:
                raise InputError(f"{error}. To leave out bad photos, set data.skip_bad") from error
            self.skipped.append(str(error))

    def add(
        self,
        photo: Photo,
        parts: Sequence[Label] = (),
        objects: Sequence[Label] = (),
        *,
        id: Id | None = None,
        size: Size | None = None,
        labelled: Iterable[str] | None = None,
        unknown: Iterable[str] = (),
        in_pixels: bool = False,
    ) -> None:
        """Checks one photo's labels and keeps them. Call it inside `one_photo`.

        Args:
            photo: The photo.
            parts: Its parts. One that shares an `instance` with an object belongs to that object.
            objects: Its objects, if the form tells them from parts.
            id: Its id, if the form has ids.
            size: The width and height that the annotation states, if it does.
            labelled: The parts that were looked for. By default they all were, but for `unknown`; or none, if it
                has objects without any parts.
            unknown: Parts that are not fully labelled here.
            in_pixels: Whether the coordinates are surely pixels, as they are when the reader has scaled them itself.
        """
        notes = []
        if parts or objects:
            frame = Frame.of(photo, size or (photo.width, photo.height))
            if not in_pixels:
                parts, objects = cleaning.from_fractions(parts, objects, frame.size, self.note)
            parts, objects = cleaning.cleaned(parts, objects, frame.size, note=self.note, skip=self.skip)
            if frame.change:
                parts, objects = [frame.move(part) for part in parts], [frame.move(label) for label in objects]
                notes.append(f"{photo.name}: its labels were {frame.change}")
            elif photo.orientation > 1 and not (size and photo.orientation > 4 and photo.width != photo.height):
                notes.append(f"{photo.name}: it has an EXIF rotation, and its labels are taken to be drawn upright")
        for label in (*parts, *objects):
            cleaning.check(label, photo)
        if photo.pages > 1:
            kind = "labelled files of several pages, of which only the first is read"
            self.note(kind if labelled != () else "files of several pages, each of which is a photo", where=photo.name)
        if labelled is None and objects and not parts:
            labelled = ()
        if self._skip_bad:
            photo.read()  # Damage in the middle of a file shows only now.
        example = Example(0 if id is None else id, photo, tuple(parts), tuple(objects), frozenset(labelled or ()))
        self._entries.append(_Entry(example, id is not None, frozenset(unknown) if labelled is None else None))
        self._notes_on_photos += notes

    def dataset(self, source: str, form: str) -> Dataset:
        if not self._entries:
            cause = f"; the first of {len(self.skipped)} skipped: {self.skipped[0]}" if self.skipped else ""
            raise InputError(f"{source}: it holds no photos that can be read{cause}")
        parts = {name: id for name, id in self.parts.items() if not is_background(name)}
        unlisted = {part.name for example, _, _ in self._entries for part in example.parts} - {IGNORE, *parts}
        parts |= {name: id for id, name in enumerate(sorted(unlisted), next_id(parts.values()))}
        parts.pop(IGNORE, None)
        if not all(entry.has_id for entry in self._entries):
            self._entries.sort(key=lambda entry: entry.example.photo.name)
        everything = frozenset(parts)
        examples = tuple(
            dataclasses.replace(
                example,
                id=example.id if has_id else place,
                labelled=example.labelled & everything if but is None else everything - but,
            )
            for place, (example, has_id, but) in enumerate(self._entries, 1)
        )
        examples = self._counting_empty(examples)
        paths = collections.Counter(x.photo.path for x in examples if x.photo.path)
        if twice := [path for path, count in paths.items() if count > 1]:
            self.notes.append(f"photos that are listed, and so count, more than once: {len(twice)}, such as {twice[0]}")
        notes = self._sentences(skipped=False) + self.notes + self._notes_on_photos
        skipped = self._sentences(skipped=True) + self.skipped
        return Dataset(source, form, examples, parts, tuple(skipped), tuple(notes), self.mirror_parts, self.skeletons)

    def _counting_empty(self, examples: tuple[Example, ...]) -> tuple[Example, ...]:
        """Tools write the same for a photo that has no parts as for one that nobody has labelled yet."""
        empty = [x.photo.name for x in examples if x.labelled and not x.parts and not x.objects]
        if empty and self._skip_empty:
            self.skipped.append(f"empty photos, which are taken as unlabelled: {len(empty)}, such as {empty[0]}")
            return tuple(x if x.parts or x.objects else Example(x.id, x.photo) for x in examples)
        if empty:
            self.notes.append(
                f"photos that count as empty, with no parts in them: {len(empty)}, such as {empty[0]}. "
                "If nobody has labelled them yet, set data.skip_empty to leave them out of training and scoring"
            )
        return examples

    def _sentences(self, *, skipped: bool) -> list[str]:
        tallies = self._tallies.items()
        return [f"{kind}: {count}, such as {first}" for (key, kind), (count, first) in tallies if key == skipped]


def next_id(ids: Iterable[Id]) -> int:
    return max((id for id in ids if isinstance(id, int)), default=0) + 1
