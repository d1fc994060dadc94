"""DATA on disk: its files and folders, and which of them the user asked for."""

import dataclasses
import functools
import os
import re
from collections.abc import Sequence
from pathlib import Path

from vcjax.data import files, mask_files
from vcjax.data.finder import PhotoFinder
from vcjax.errors import InputError


class NoSuchSplitError(InputError):
    """DATA has no split of the name that was asked for."""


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

    @functools.cached_property
    def finder(self) -> PhotoFinder:
        return PhotoFinder(self.path, self.folder, self.photos())

    @functools.cached_property
    def masks(self) -> set[Path]:
        """The pictures of masks. A file that the user named is a photo."""
        return mask_files.among(self.files) if self.path.is_dir() else set()

    def with_suffix(self, suffix: str) -> list[Path]:
        return [path for path in self.files if path.name.lower().endswith(suffix)]

    def photos(self) -> list[Path]:
        return [path for path in self.files if files.is_photo(path) and path not in self.masks]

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
            raise NoSuchSplitError(
                f"{self.path}: there is no split {self.split!r}: it is in the name of none of {names}"
            )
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
        return NoSuchSplitError(f"{self.path}: there is no split {self.split!r}; {hint}")

    def name_of(self, path: Path) -> str:
        """A file's path from the folder, or from the folder's parent if it lies beside it."""
        if (name := str(path)).startswith(start := f"{self.folder}{os.sep}") and ".." not in name[len(start) :]:
            return name[len(start) :].replace(os.sep, "/")  # the usual case, many times faster
        return re.sub(r"^((\.\./)+|([A-Za-z]:)?/+)", "", files.relative(path, self.folder))

    @functools.cached_property
    def _folders_within(self) -> list[Path]:
        if not self.path.is_dir():
            return []
        children = files.subfolders(self.path)
        return [self.path, *children, *(folder for child in children for folder in files.subfolders(child))]

    @functools.cached_property
    def _folders_beside(self) -> list[Path]:
        above = files.parent(self.folder)
        return [above, *files.subfolders(above)]
