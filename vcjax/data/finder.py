"""Finds the photo that an annotation means by a name."""

import collections
import dataclasses
import functools
import itertools
import operator
import os
import unicodedata
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from vcjax.data import files
from vcjax.errors import InputError

_PHOTO_FOLDERS = frozenset({"images", "image", "img", "imgs", "jpegimages", "photos", "vocdevkit"})


@dataclasses.dataclass(frozen=True)
class PhotoFinder:
    """Looks where a name says, then below DATA, then beside it. Folders are listed only when that is needed.

    Attributes:
        path: DATA.
        folder: DATA, or the folder that holds it.
        listed: The files of DATA.
    """

    path: Path
    folder: Path
    listed: Sequence[Path]

    def find(self, written: str, annotation: Path, *, any_suffix: bool = False) -> Path | None:
        """The photo that `annotation` means by `written`, which may be a path on someone else's computer.

        Of the photos with that name, the best shares the most folders with `written`, and then with `annotation`.

        Raises:
            InputError: If two fit equally well.
        """
        written = written.replace("\\", "/")
        if not any_suffix:
            for folder in (annotation.parent, self.folder):
                if os.path.isfile(folder / written):  # noqa: PTH113, since Path.is_file raises for a long name
                    return Path(os.path.normpath(folder / written))
        wanted = PurePosixPath(_fold(written))
        for beside in False, True:
            index = self._beside if beside else self._within
            found = index.get(wanted.name if any_suffix else wanted.stem, [])
            if found := [path for path in found if any_suffix or _fold(path.name) == wanted.name]:
                return found[0] if len(found) == 1 else self._closest(found, wanted, annotation)
        return None

    def has(self, stem: str) -> bool:
        return _fold(stem) in self._within or _fold(stem) in self._beside

    def _closest(self, photos: list[Path], wanted: PurePosixPath, annotation: Path) -> Path:
        hints = files.words(annotation.absolute()) | _PHOTO_FOLDERS

        def closeness(photo: Path) -> tuple[int, bool, int]:
            folders = _fold(photo.absolute().as_posix()).split("/")[:-1]
            shared = itertools.takewhile(bool, map(operator.eq, folders[::-1], wanted.parts[-2::-1]))
            return sum(shared), photo.parent == annotation.parent, len(hints.intersection(folders))

        best, second = sorted(photos, key=closeness, reverse=True)[:2]
        if closeness(best) == closeness(second):
            raise InputError(f"{annotation}: its photo could be {best} or {second}; move or rename one of them")
        return best

    @functools.cached_property
    def _within(self) -> dict[str, list[Path]]:
        return _by_stem(self.listed if self.path.is_dir() else files.walk(self.folder))

    @functools.cached_property
    def _beside(self) -> dict[str, list[Path]]:
        """Photos one folder up, and in neighbouring folders that are named for photos or after DATA."""
        names = (_PHOTO_FOLDERS | files.words(Path(self.path.name))) - {self.folder.name.casefold()}
        found = []
        for path in files.listing(files.parent(self.folder)):
            found += files.walk(path) if path.name.casefold() in names and path.is_dir() else [path]
        # YOLO keeps `labels/train` and `images/train` side by side.
        here = files.absolute(self.folder)
        if here.parent.name == "labels" and (mirror := here.parent.with_name("images") / here.name).is_dir():
            found += files.walk(mirror)
        return _by_stem(found)


def _by_stem(paths: Sequence[Path]) -> dict[str, list[Path]]:
    index = collections.defaultdict(list)
    for path in filter(files.is_photo, paths):
        index[_fold(path.stem)].append(path)
    return index


def _fold(name: str) -> str:
    """Windows ignores case in names, and macOS decomposes their accents."""
    return unicodedata.normalize("NFC", name).casefold()
