"""What the forms with one annotation file for each photo share: pairing, splits, and the photos left unlabelled."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path, PureWindowsPath

from vcjax.data import files
from vcjax.data.collector import Collector, with_progress
from vcjax.data.photo import Photo
from vcjax.data.readers import photos
from vcjax.data.source import Source
from vcjax.errors import InputError

_SPLIT_FOLDER = re.compile(r"(?:^|/)(train|val|test)(?:ing|id|idation)?\d*(?=/)")


def with_siblings(source: Source, found: Sequence[Path]) -> list[Path]:
    """Adds the files that are named after a photo, but are too short or broken to show their form."""
    known = set(found)
    return [
        path for path in source.with_suffix(found[0].suffix.lower()) if path in known or source.finder.has(path.stem)
    ]


def photo_of(source: Source, annotation: Path, written: str = "") -> Photo:
    """The photo named like the annotation file, or else the one that it names: people rename both, but not the text."""
    same_name = PureWindowsPath(written).stem == annotation.stem
    path = (
        (same_name and source.finder.find(written, annotation))
        or source.finder.find(annotation.stem, annotation, any_suffix=True)
        or (written and source.finder.find(written, annotation))
    )
    if not path or _in_different_splits(source.name_of(path), source.name_of(annotation)):
        raise MissingPhotoError(
            f"{annotation}: its photo {written or annotation.stem} is missing: it is not in or beside {source.folder}"
        )
    return Photo.from_path(path, source.name_of(path))


class MissingPhotoError(InputError):
    """No file has the name of an annotation's photo."""


def read_all(
    source: Source,
    annotations: list[Path],
    collector: Collector,
    read_one: Callable[[Path], Photo],
    *,
    unlabelled: bool = True,
) -> None:
    """Has `read_one` add each annotation of the split, then adds the photos that are left as unlabelled."""
    others = source.photos()
    listed = _listed(source)
    if listed is None:
        chosen = set(source.in_split(annotations + others))
    else:
        chosen = {path for path in annotations + others if _is_listed(source.name_of(path), listed.get(path.stem, []))}

    annotated: dict[Path, Path] = {}
    for annotation in with_progress([path for path in annotations if path in chosen]):
        photo = None
        with collector.one_photo(annotation):
            photo = read_one(annotation)
        if photo and photo.path and (other := annotated.setdefault(photo.path, annotation)) != annotation:
            raise InputError(f"{annotation}: it labels {photo.name}, and so does {other}; remove one of them")

    others = [path for path in others if path in chosen]
    if source.path.is_dir() and not source.split:
        beside = {path.parent for path in annotated if not path.is_relative_to(files.absolute(source.path))}
        others += [path for folder in sorted(beside) for path in files.listing(folder) if files.is_photo(path)]
    # A photo whose annotation was skipped as bad is skipped with it.
    skipped = {path.stem for path in chosen.intersection(annotations).difference(annotated.values())}
    left = [path for path in others if files.absolute(path) not in annotated and path.stem not in skipped]
    photos.add_unlabelled(source, left if unlabelled else [], collector)
    if missing := set(listed or ()) - {path.stem for path in chosen}:
        collector.skipped.append(
            f"names in the split {source.split!r} with no file: {len(missing)}, such as {min(missing)}"
        )


def _in_different_splits(a: str, b: str) -> bool:
    """Splits often number their photos alike, and `train/1.jpg` must not be taken for `val/1.jpg`."""
    first, second = (set(_SPLIT_FOLDER.findall(path.lower())) for path in (a, b))
    return bool(first and second and first.isdisjoint(second))


def _is_listed(name: str, lines: list[str]) -> bool:
    return any(not _in_different_splits(name, line) for line in lines)


def _listed(source: Source) -> dict[str, list[str]] | None:
    """The paths in the split by their stems, if a text file lists them, as in VOC and Darknet."""
    if not source.split:
        return None
    darknet = source.folder / f"{source.split}.txt"
    roots = [*source.holding("ImageSets"), source.folder / "..", *source.folder.glob("../VOCdevkit/*")]
    lists = [path for root in roots for path in root.glob("ImageSets/Main/*.txt")]
    chosen = [darknet] if darknet.is_file() else [path for path in lists if path.stem == source.split]
    if not chosen:
        if lists:
            raise source.no_such_split(sorted({path.stem for path in lists if "_" not in path.stem}))
        return None
    # A list for one class follows each name with 1, 0 or -1, for present, difficult and absent.
    lines = [line for path in chosen for _, line in files.read_lines(path) if not line.endswith(" -1")]
    if not lines:
        raise InputError(f"{chosen[0]}: it lists no photos")
    listed: dict[str, list[str]] = {}
    for name in (PureWindowsPath(re.sub(r"\s\s[01]$", "", line)) for line in lines):
        listed.setdefault(name.stem if files.is_photo(Path(name.name)) else name.name, []).append(name.as_posix())
    return listed
