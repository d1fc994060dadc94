"""What the forms with one annotation file for each photo share: pairing, splits, and the photos left unlabelled."""

from collections.abc import Callable, Sequence
from pathlib import Path, PureWindowsPath

from vcjax.data import files, splits
from vcjax.data.collector import Collector, with_progress
from vcjax.data.finder import in_different_splits
from vcjax.data.photo import Photo
from vcjax.data.readers import photos
from vcjax.data.source import Source
from vcjax.errors import InputError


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
    if not path or in_different_splits(source.name_of(path), source.name_of(annotation)):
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
    members: splits.Members | None = None,
) -> None:
    """Has `read_one` add each annotation of the split, then adds the photos that are left as unlabelled."""
    others = source.photos()
    if (members := members or splits.listed(source)) is None:
        chosen = set(source.in_split(annotations + others))
    else:
        chosen = _chosen(source, members, annotations, others, collector)

    annotated: dict[Path, Path] = {}
    for annotation in with_progress([path for path in annotations if path in chosen]):
        photo = None
        with collector.one_photo(annotation):
            photo = read_one(annotation)
        if photo and photo.path and (other := annotated.setdefault(photo.path, annotation)) != annotation:
            raise InputError(f"{annotation}: it labels {photo.name}, and so does {other}; remove one of them")

    others = [path for path in others if path in chosen]
    if source.path.is_dir() and not source.split and not members:
        beside = {x for x in {path.parent for path in annotated} if not x.is_relative_to(files.absolute(source.path))}
        others += [path for folder in sorted(beside) for path in files.listing(folder) if files.is_photo(path)]
    # A photo whose annotation was skipped as bad is skipped with it.
    skipped = {_namesake(source, path) for path in chosen.intersection(annotations).difference(annotated.values())}
    left = [path for path in others if (whole := files.absolute(path)) not in annotated and whole not in skipped]
    stems = {path.stem for path in left} - {path.stem for path in annotations}
    for path in source.files if stems else ():
        if path.stem in stems and path.suffix.lower() in photos.LABEL_SUFFIXES:
            collector.note("unlabelled photos with a file of another form that may hold their labels", where=path)
    photos.add_unlabelled(source, left if unlabelled else [], collector)


def _chosen(
    source: Source, members: splits.Members, annotations: list[Path], others: list[Path], collector: Collector
) -> set[Path]:
    """A file is in a split if its photo is. Without one, its name or folder says, so that its fault is told."""
    stems = {stem for stem, _ in members.stems}
    chosen, orphans = {path for path in others if files.absolute(path) in members.photos}, set()
    for path in annotations:
        if (photo := _namesake(source, path)) in members.photos:
            chosen.add(path)
        elif not photo and (path.stem in stems or not members.folders.isdisjoint(files.absolute(path).parents)):
            chosen.add(path)
            orphans.add(path.stem)
    if missing := [stem for stem, has_photo in members.stems if not has_photo and stem not in orphans]:
        collector.skipped.append(
            f"names in the split {source.split!r} with no file: {len(missing)}, such as {min(missing)}"
        )
    return chosen


def _namesake(source: Source, annotation: Path) -> Path | None:
    """The photo that is named like an annotation file, if just one is."""
    try:
        path = source.finder.find(annotation.stem, annotation, any_suffix=True)
    except InputError:
        return None
    is_own = path and not in_different_splits(source.name_of(path), source.name_of(annotation))
    return files.absolute(path) if path and is_own else None
