"""Splits that are given as lists of photos or as folders, as VOC, VoTT, Darknet and Ultralytics give them."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from vcjax.data import files
from vcjax.data.source import Source
from vcjax.errors import InputError

# A list for one class follows each name with 1, 0 or -1, for present, difficult and absent.
_VERDICT = re.compile(r"\s+(-1|0|1)$")
# CamVid's follow it with its mask.
_MASK = re.compile(r"(?<=\.jpg|\.png)\s.*\.png$")


@dataclasses.dataclass
class Members:
    """The photos of a split.

    Attributes:
        photos: Those that were found, as absolute paths.
        stems: Each name that was listed, without folders and suffix, and whether it has a photo.
        folders: The folders that belong to it whole.
    """

    photos: set[Path] = dataclasses.field(default_factory=set)
    stems: list[tuple[str, bool]] = dataclasses.field(default_factory=list)
    folders: set[Path] = dataclasses.field(default_factory=set)


def listed(source: Source, task: str = "Main") -> Members | None:
    """The split that the user asked for, if text files list it. VOC has lists for each task."""
    if not source.split:
        return None
    split = source.split.casefold()  # CVAT's subsets are called Train and Validation.
    if darknet := [name for name in files.names_in(source.folder) if name.casefold() == f"{split}.txt"]:
        return members(source, [source.folder / darknet[0]])
    roots = [*source.holding("ImageSets"), source.folder / "..", *source.folder.glob("../VOCdevkit/*")]
    lists = sorted({files.absolute(path) for root in roots for path in root.glob(f"ImageSets/{task}/*.txt")})
    if chosen := [path for path in lists if path.stem.casefold() == split]:
        return members(source, chosen)
    # VoTT writes only the lists for each class, and each of them names every photo of its split.
    if chosen := [path for path in lists if path.stem.casefold().endswith(f"_{split}")]:
        return members(source, chosen, absent_too=True)
    if lists:
        raise source.no_such_split(sorted({path.stem.rpartition("_")[2] for path in lists}))
    return None


def members(source: Source, places: Sequence[Path], *, absent_too: bool = False) -> Members:
    """The photos that lie below those of `places` that are folders, or that the others list."""
    result = Members(folders={files.absolute(place) for place in places if place.is_dir()})
    if result.folders:
        photos = map(files.absolute, source.photos())
        result.photos = {photo for photo in photos if not result.folders.isdisjoint(photo.parents)}
    lists = [place for place in places if not place.is_dir()]
    names = {(name, place.parent): place for place in lists for name in _names(place, absent_too)}
    for (name, _), place in names.items():
        photo, path = source.finder.listed(name, place), PurePosixPath(name)
        result.photos |= {files.absolute(photo)} if photo else set()
        result.stems.append((path.stem if files.is_photo(path) else path.name, photo is not None))
    if not result.stems and not result.folders:
        raise InputError(f"{places[0]}: it lists no photos")
    return result


def named_by(path: Path) -> tuple[Path, str] | None:
    """The folder and the split that a file stands for, if it is a list of photos."""
    if path.suffix != ".txt" or not path.is_file():
        return None
    if files.absolute(path).parent.parts[-2:-1] == ("ImageSets",):
        return files.parent(files.parent(path.parent)), path.stem
    first = next((line for _, line in files.read_lines(path)), "")
    return (path.parent, path.stem) if files.is_photo(PurePosixPath(first)) else None


def _names(path: Path, absent_too: bool) -> list[str]:
    lines = [_MASK.sub("", line.replace("\\", "/")) for _, line in files.read_lines(path)]
    # In a plain list, `photo 1` is a name. VOC puts two spaces, or a minus, before a verdict.
    is_for_class = all(map(_VERDICT.search, lines)) and ("_" in path.stem or any(x.endswith(" -1") for x in lines))
    return [
        _VERDICT.sub("", line) if is_for_class or re.search(r"(\s\s[01]|\s-1)$", line) else line
        for line in lines
        if absent_too or not re.search(r"\s-1$", line)
    ]
