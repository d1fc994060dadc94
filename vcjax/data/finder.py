"""Finds the photo that an annotation means by a name."""

import collections
import dataclasses
import functools
import itertools
import operator
import os
import re
import unicodedata
import urllib.parse
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from vcjax.data import files, mask_files
from vcjax.errors import InputError

PHOTO_FOLDERS = frozenset({"images", "image", "img", "imgs", "jpegimages", "photos", "vocdevkit"})
_SPLIT_FOLDER = re.compile(r"(?:^|/)(train|val|test)(?:ing|id|idation)?\d*(?=/)")
# Label Studio puts this before the name of a photo that is uploaded to it, or that it downloads.
_ADDED_PREFIX = re.compile(r"^[0-9a-f]{8}(-|__)")


@dataclasses.dataclass(frozen=True)
class PhotoFinder:
    """Looks where a name says, then below DATA, then beside it. Folders are listed only when that is needed.

    Attributes:
        path: DATA.
        folder: DATA, or the folder that holds it.
        own: The photos of DATA.
    """

    path: Path
    folder: Path
    own: Sequence[Path]
    _elsewhere: dict[tuple[Path, str], bool] = dataclasses.field(default_factory=dict, repr=False)

    def find(self, written: str, annotation: Path, *, any_suffix: bool = False) -> Path | None:
        """The photo that `annotation` means by `written`, which may be a path on someone else's computer.

        Of the photos with that name, the best shares the most folders with `written`, and then with `annotation`.
        One that lies in another of DATA's folders, or in another split, than `written` says never stands in.

        Raises:
            InputError: If two fit equally well.
        """
        written = path_in(written)
        if not any_suffix and not written.endswith(annotation.suffix):  # Some converters name the annotation itself.
            for folder in (annotation.parent, self.folder):
                # Path is slower, and its is_file raises for a long name.
                if os.path.isfile(place := os.path.join(folder, written)):  # noqa: PTH113, PTH118
                    return Path(os.path.normpath(place))
        wanted, said = PurePosixPath(_fold(written)), written.rpartition("/")[0]
        for found in self._namesakes(wanted.name if any_suffix else wanted.stem):
            found = [path for path in found if any_suffix or _fold(path.suffix) == wanted.suffix]
            if found := [path for path in found if not (said and self._is_elsewhere(path.parent, said))]:
                return found[0] if len(found) == 1 else self._closest(found, wanted, annotation)
        return None

    def listed(self, written: str, file: Path) -> Path | None:
        """The photo that a list means, by a path with or without its suffix."""
        if not files.is_photo(path := PurePosixPath(path_in(written))):
            return self.find(written, file, any_suffix=True)
        return self.find(written, file) or self.find(str(path.with_suffix("")), file, any_suffix=True)

    def has(self, stem: str) -> bool:
        return any(self._namesakes(_fold(stem)))

    def _namesakes(self, stem: str) -> Iterator[list[Path]]:
        """The photos with a stem, from the surest spelling to the least."""
        yield self._within.get(stem, [])
        yield self._beside.get(stem, [])
        # Dates look like the prefix too, so it is never taken off both names.
        whole, bare = self._respelt
        yield whole.get(plain := _plain(stem), [])
        yield whole.get(_ADDED_PREFIX.sub("", plain), [])
        yield bare.get(plain, [])
        if files.is_photo(doubled := PurePosixPath(plain)):  # as in `a.jpg.txt`
            yield whole.get(doubled.stem, [])

    @functools.cached_property
    def _respelt(self) -> tuple[dict[str, list[Path]], dict[str, list[Path]]]:
        whole: dict[str, list[Path]] = collections.defaultdict(list)
        bare: dict[str, list[Path]] = collections.defaultdict(list)
        for stem, paths in (self._beside | self._within).items():
            whole[_plain(stem)] += paths
        for stem in filter(_ADDED_PREFIX.match, whole):
            bare[_ADDED_PREFIX.sub("", stem)] += whole[stem]
        return whole, bare

    @functools.cached_property
    def _folder_names(self) -> set[str]:
        folders = {path.parent for paths in self._within.values() for path in paths}
        return {name for folder in folders for name in self._folders_of(folder)} - PHOTO_FOLDERS - {"."}

    def _folders_of(self, folder: Path) -> list[str]:
        return _fold(files.relative(folder, self.folder)).split("/")

    def _is_elsewhere(self, folder: Path, said: str) -> bool:
        if (folder, said) not in self._elsewhere:
            ours, theirs = self._folders_of(folder), _fold(urllib.parse.unquote(said)).split("/")
            differing = next((a for a, b in zip(theirs[::-1], ours[::-1], strict=False) if a != b), None)
            is_other = differing not in ours and differing in self._folder_names
            self._elsewhere[folder, said] = is_other or in_different_splits(f"{said}/", "/".join([*ours, ""]))
        return self._elsewhere[folder, said]

    def _closest(self, photos: list[Path], wanted: PurePosixPath, annotation: Path) -> Path:
        hints = files.words(annotation.absolute()) | PHOTO_FOLDERS
        written = PurePosixPath(urllib.parse.unquote(str(wanted))).parts[-2::-1]

        def closeness(photo: Path) -> tuple[int, ...]:
            folders = _fold(photo.absolute().as_posix()).split("/")[:-1]
            return (
                _shared(folders[::-1], written),
                photo.parent == annotation.parent,
                len(hints.intersection(folders)),
                _shared(files.absolute(photo).parts, files.absolute(annotation).parts),
                folders[-1] in PHOTO_FOLDERS,
            )

        best, second = sorted(photos, key=closeness, reverse=True)[:2]
        if closeness(best) == closeness(second):
            raise InputError(f"{annotation}: its photo could be {best} or {second}; move or rename one of them")
        return best

    @functools.cached_property
    def _within(self) -> dict[str, list[Path]]:
        if self.path.is_dir():
            return _by_stem(self.own)
        masks = mask_files.among(paths := files.walk(self.folder))
        return _by_stem([path for path in paths if path not in masks])

    @functools.cached_property
    def _beside(self) -> dict[str, list[Path]]:
        """Photos one folder up, and in neighbouring folders that are named for photos or after DATA."""
        names = (PHOTO_FOLDERS | files.words(Path(self.path.name))) - {self.folder.name.casefold()}
        found = []
        for path in files.listing(files.parent(self.folder)):
            found += files.walk(path) if path.name.casefold() in names and path.is_dir() else [path]
        # YOLO keeps `labels/train` and `images/train` side by side.
        here = files.absolute(self.folder)
        if here.parent.name == "labels" and (mirror := here.parent.with_name("images") / here.name).is_dir():
            found += files.walk(mirror)
        return _by_stem(found)


def path_in(written: str) -> str:
    """The path in a name that may come from Windows, or be an address with a query."""
    if "?" in written and (local := re.search(r"[?&](?:d|filepath)=([^&]+)", written)):  # Label Studio's storage
        written = local[1]
    elif "://" in written:
        written = written.partition("?")[0]
    return written.replace("\\", "/")


def in_different_splits(a: str, b: str) -> bool:
    """Splits often number their photos alike, and `train/1.jpg` must not be taken for `val/1.jpg`."""
    first, second = (set(_SPLIT_FOLDER.findall(path.lower())) for path in (a, b))
    return bool(first and second and first.isdisjoint(second))


def _shared(a: Sequence[str], b: Sequence[str]) -> int:
    return sum(itertools.takewhile(bool, map(operator.eq, a, b)))


def _plain(stem: str) -> str:
    """A name without what web tools do to it: they percent-encode it, or put `+` or `_` for its spaces."""
    return _fold(urllib.parse.unquote(stem)).rpartition("/")[2].replace(" ", "_").replace("+", "_")


def _by_stem(paths: Sequence[Path]) -> dict[str, list[Path]]:
    index = collections.defaultdict(list)
    for path in filter(files.is_photo, paths):
        index[_fold(path.stem)].append(path)
    return index


def _fold(name: str) -> str:
    """Windows ignores case in names, and macOS decomposes their accents."""
    return unicodedata.normalize("NFC", name).casefold()
