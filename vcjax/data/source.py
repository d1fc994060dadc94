"""DATA on disk: its files, and the photo that an annotation means by a name."""

import collections
import dataclasses
import functools
import itertools
import operator
import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from vcjax.data import files
from vcjax.errors import InputError

_PHOTO_FOLDERS = frozenset({"images", "image", "img", "imgs", "jpegimages", "photos", "vocdevkit"})

_LABEL_FOLDERS = re.compile(r"(^|/)(segmentation\w*|masks?|\w*visualization)/", re.IGNORECASE)


@dataclasses.dataclass(frozen=True)
class Source:
    """A folder, or one file in its folder.

    Attributes:
        path: What the user named.
        split: The split that the user asked for, if any.
        objects: The names that the data may have for the object that the user asked for, if any.
        predictions: Whether labels that a model wrote count.
    """

    path: Path
    split: str = ""
    objects: frozenset[str] = frozenset()
    predictions: bool = False

    @functools.cached_property
    def folder(self) -> Path:
        """The folder that was named, or that holds the file that was."""
        return self.path if self.path.is_dir() else self.path.parent

    @functools.cached_property
    def files(self) -> list[Path]:
        """The file that was named, or all those below the folder."""
        return files.walk(self.path) if self.path.is_dir() else [self.path]

    def with_suffix(self, suffix: str) -> list[Path]:
        return [path for path in self.files if path.suffix.lower() == suffix]

    def photos(self) -> list[Path]:
        """The photos of labelled data, which does not count its pictures of masks."""
        return [path for path in self.files if files.is_photo(path) and not _LABEL_FOLDERS.search(self.name_of(path))]

    def holding(self, pattern: str, *, beside: bool = False) -> list[Path]:
        """The folders in which a glob matches: DATA and two levels below it, and if asked, those around it."""
        folders = self._folders_within + (self._folders_beside if beside else [])
        return [folder for folder in folders if next(folder.glob(pattern), None)]

    def one_class(self, choices: Sequence[str]) -> str:
        """The class that the user asked for, in data sets whose classes have parts of their own."""
        chosen = [name for name in choices if name in self.objects or not self.objects]
        if len(chosen) != 1:
            raise InputError(f"{self.path}: set data.object to one of its classes: {', '.join(choices)}")
        return chosen[0]

    def only(self, found: Sequence[Path], what: str) -> Path:
        if len(found) > 1:
            names = ", ".join(map(self.name_of, found[:12]))
            raise InputError(
                f"{self.path}: it is ambiguous, as it holds {len(found)} {what} ({names}); give one as DATA"
            )
        return found[0]

    def in_split(self, paths: Sequence[Path]) -> list[Path]:
        """Those of `paths` that lie in a folder named after the split."""
        if not self.split:
            return list(paths)
        folders = {path: self.name_of(path).casefold().split("/")[:-1] for path in paths}
        chosen = [path for path in paths if self.split.casefold() in folders[path]]
        if not chosen:
            raise self.no_such_split(sorted({name for names in folders.values() for name in names}))
        return chosen

    def one_of(self, annotations: Sequence[Path], form: str) -> Path:
        """The file that the split picks out, for forms in which one file holds a whole split."""
        chosen = [path for path in annotations if not self.split or self.is_named_for_split(path)]
        if not chosen:
            names = ", ".join(map(self.name_of, annotations[:12]))
            raise InputError(f"{self.path}: there is no split {self.split!r}: it is in the name of none of {names}")
        # Of `test` and `test-occluded`, the split "test" means the first.
        exact = [path for path in chosen if self.split in Path(self.name_of(path)).with_suffix("").parts]
        if len(chosen := exact or chosen) > 1:
            raise InputError(
                f"{self.path}: it is ambiguous, as it holds {len(chosen)} {form} files "
                f"({', '.join(map(self.name_of, chosen[:12]))}); give one of them as DATA, or set data.split"
            )
        return chosen[0]

    def is_named_for_split(self, path: Path) -> bool:
        return self.split.casefold() in files.words(Path(files.absolute(self.folder).name, self.name_of(path)))

    def no_such_split(self, choices: Sequence[str]) -> InputError:
        hint = f"choose from {', '.join(choices[:12])}" if choices else "it has none, so leave data.split empty"
        return InputError(f"{self.path}: there is no split {self.split!r}; {hint}")

    def name_of(self, path: Path) -> str:
        """A file's path from the folder, or from the folder's parent if it lies beside it."""
        return re.sub(r"^(\.\./)+", "", os.path.relpath(path, self.folder).replace(os.sep, "/"))

    def find_photo(self, written: str, annotation: Path, *, any_suffix: bool = False) -> Path | None:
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
            index = self._photos_beside if beside else self._photos_within
            found = index.get(wanted.name if any_suffix else wanted.stem, [])
            if found := [path for path in found if any_suffix or _fold(path.name) == wanted.name]:
                return found[0] if len(found) == 1 else self._closest(found, wanted, annotation)
        return None

    def has_photo_named(self, stem: str) -> bool:
        return _fold(stem) in self._photos_within or _fold(stem) in self._photos_beside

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

    @property
    def _parent(self) -> Path:
        return Path(os.path.normpath(self.folder / ".."))

    @functools.cached_property
    def _folders_within(self) -> list[Path]:
        if not self.path.is_dir():
            return []
        children = files.subfolders(self.path)
        return [self.path, *children, *(folder for child in children for folder in files.subfolders(child))]

    @functools.cached_property
    def _folders_beside(self) -> list[Path]:
        return [self._parent, *files.subfolders(self._parent)]

    @functools.cached_property
    def _photos_within(self) -> dict[str, list[Path]]:
        return _by_stem(self.files if self.path.is_dir() else files.walk(self.folder))

    @functools.cached_property
    def _photos_beside(self) -> dict[str, list[Path]]:
        """Photos one folder up, and in neighbouring folders that are named for photos or after DATA."""
        names = (_PHOTO_FOLDERS | files.words(Path(self.path.name))) - {self.folder.name.casefold()}
        found = []
        for path in files.listing(self._parent):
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
