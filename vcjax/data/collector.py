"""Gathers what a reader finds into a `Dataset`. The checks that every form needs are made here, once."""

import contextlib
import dataclasses
import math
import re
import time
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from vcjax.data.example import Dataset, Example, Id, Label
from vcjax.data.frames import Frame
from vcjax.data.limits import MAX_REACH
from vcjax.data.photo import Photo
from vcjax.data.shapes import Size
from vcjax.errors import InputError

_PATIENCE_SECONDS = 2

T = TypeVar("T")


def clean_name(name: Any) -> str:
    """A label's name, without the differences that nobody can see."""
    words = re.findall(r"[^\s\0\u200b\ufeff]+", unicodedata.normalize("NFC", "" if name is None else str(name)))
    if not words:
        raise ValueError("a label has no name")
    return " ".join(words)


@contextlib.contextmanager
def blaming(where: object) -> Iterator[None]:
    """Turns whatever goes wrong in making sense of a file into an `InputError` that starts with `where`."""
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{where}: the field {error} is missing") from error
    except ValueError as error:
        raise InputError(f"{where}: {error}") from error
    except (TypeError, AttributeError, IndexError, OverflowError) as error:
        raise InputError(f"{where}: a field is not laid out as this form requires ({error})") from error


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
    """

    def __init__(self, *, skip_bad: bool = False) -> None:
        self.parts: dict[str, Id] = {}
        self.skipped: list[str] = []
        self.notes: list[str] = []
        self.mirror_parts: dict[str, str] = {}
        self._skip_bad = skip_bad
        self._entries: list[_Entry] = []

    @contextlib.contextmanager
    def one_photo(self, where: object) -> Iterator[None]:
        """A fault in this block concerns one photo. It stops the reading, unless bad photos are to be skipped."""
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
    ) -> None:
        """Checks one photo's labels and keeps them. Call it inside `one_photo`.

        Args:
            photo: The photo.
            parts: Its parts. One that shares an `instance` with an object belongs to that object.
            objects: Its objects, if the form tells them from parts.
            id: Its id, if the form has ids.
            size: The width and height that the annotation states, if it does.
            labelled: The parts that were looked for. By default they all were, but for `unknown`.
            unknown: Parts that are not fully labelled here.
        """
        notes = []
        if parts or objects:
            frame = Frame.of(photo, size or (photo.width, photo.height))
            if frame.change:
                parts, objects = [frame.move(part) for part in parts], [frame.move(label) for label in objects]
                notes.append(f"{photo.name}: its labels were {frame.change}")
            elif photo.orientation > 1 and not (size and photo.orientation > 4 and photo.width != photo.height):
                notes.append(f"{photo.name}: it has an EXIF rotation, and its labels are taken to be drawn upright")
        for label in (*parts, *objects):
            _check(label, photo)
        if self._skip_bad:
            photo.read()  # Damage in the middle of a file shows only now.
        example = Example(0 if id is None else id, photo, tuple(parts), tuple(objects), frozenset(labelled or ()))
        self._entries.append(_Entry(example, id is not None, frozenset(unknown) if labelled is None else None))
        self.notes += notes

    def dataset(self, source: str, form: str) -> Dataset:
        if not self._entries:
            cause = f"; the first of {len(self.skipped)} skipped: {self.skipped[0]}" if self.skipped else ""
            raise InputError(f"{source}: it holds no photos that can be read{cause}")
        parts = dict(self.parts)
        unlisted = {part.name for example, _, _ in self._entries for part in example.parts} - set(parts)
        parts |= {name: id for id, name in enumerate(sorted(unlisted), next_id(parts.values()))}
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
        return Dataset(source, form, examples, parts, tuple(self.skipped), tuple(self.notes), self.mirror_parts)


def next_id(ids: Iterable[Id]) -> int:
    return max((id for id in ids if isinstance(id, int)), default=0) + 1


def _check(label: Label, photo: Photo) -> None:
    x0, y0, x1, y1 = label.box
    if not math.isfinite(x0 + y0 + x1 + y1):
        fault = "holds NaN or infinity"
    elif max(map(abs, label.box)) > MAX_REACH * max(photo.width, photo.height):
        fault = f"reaches past the limit of {MAX_REACH} times the photo's size"
    elif label.point:  # Tools let a keypoint lie beyond the edge that cuts its object off.
        return
    elif x1 <= x0 or y1 <= y0:
        fault = "has no area"
    elif x1 <= 0 or y1 <= 0 or x0 >= photo.width or y0 >= photo.height:
        fault = f"lies wholly outside the photo, which is {photo.width}x{photo.height}"
    else:
        return
    raise ValueError(f"the box of {label.name!r} in {photo.name}, ({x0:g}, {y0:g}) to ({x1:g}, {y1:g}), {fault}")
