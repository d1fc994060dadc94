"""Photos without labels: a folder of them, at any depth, or a single one."""

import re
from collections.abc import Container, Sequence
from pathlib import Path

from vcjax.data import files, mask_files
from vcjax.data.collector import Collector, with_progress
from vcjax.data.photo import Photo
from vcjax.data.readers.yolo_project import ROW
from vcjax.data.source import Source

_PARSERS = {".json": files.read_json, ".xml": files.read_xml}
LABEL_SUFFIXES = frozenset(
    {*_PARSERS, ".csv", ".tsv", ".jsonl", ".ndjson", ".geojson", ".manifest", ".vott", ".xlsx", ".xls", ".parquet"}
    | {".h5", ".mat", ".slp", ".npy", ".npz", ".pkl", ".pickle", ".record", ".tfrecord", ".roi", ".pts", ".zip"}
)
_PHOTO_NAME = re.compile("|".join(map(re.escape, sorted(files.PHOTO_SUFFIXES))).encode(), re.IGNORECASE)


def find(source: Source) -> list[Path]:
    return source.photos()


def read(source: Source, found: list[Path], collector: Collector) -> None:
    add_unlabelled(source, source.in_split(found), collector)
    collector.skipped += [f"{path}: it is not a photo" for path in source.files if not files.is_photo(path)]


def check_for_broken(source: Source, collector: Collector) -> None:
    """A file of labels that is too broken to show its form must not be passed over."""
    for path in source.files:
        if parse := _PARSERS.get(path.suffix.lower()):
            with collector.one_photo(path):
                parse(path)


def check_for_annotations(source: Source, collector: Collector) -> None:
    """Labels of an unknown form must not leave their photos unlabelled in silence."""
    check_for_broken(source, collector)
    suspects = [path for path in source.files if not files.is_photo(path) and _may_hold_labels(path, source)]
    suspects += sorted({*source.masks, *mask_files.suspects(source.files)})
    if suspects:
        collector.notes.append(
            f"files that may hold labels, in a form that is not read or for other photos: {len(suspects)}, such as "
            f"{suspects[0]}. Every photo counts as unlabelled. To use labels, export them as COCO, VOC or YOLO"
        )


def add_unlabelled(source: Source, paths: Sequence[Path], collector: Collector) -> None:
    for path in with_progress(paths):
        with collector.one_photo(path):
            photo = Photo.from_path(path, source.name_of(path))
            for page in photo, *photo.later_pages():
                collector.add(page, labelled=())


def count_unlisted(source: Source, file: Path, listed: Container[Path], collector: Collector) -> None:
    """For forms in which one file lists every photo, labelled or not."""
    if not source.split and (unlisted := [path for path in source.photos() if files.absolute(path) not in listed]):
        collector.skipped.append(f"photos that {file.name} does not list: {len(unlisted)}, such as {unlisted[0]}")


class Seen:
    """Opens the photos that a table of labels names, and remembers them, so that the others can be added."""

    def __init__(self, source: Source, collector: Collector) -> None:
        self._source, self._collector = source, collector
        self._paths: dict[Path, str] = {}

    def photo(self, written: str, file: Path) -> Photo:
        if not written:
            raise ValueError("it names no photo")
        if (path := self._source.finder.listed(written, file)) is None:
            raise ValueError(f"the photo {written:.200} is missing: it is not in or beside {file.parent}")
        if other := self._paths.get(files.absolute(path)):
            raise ValueError(f"it labels {path}, which is already labelled as {other}; remove one of the two")
        self._paths[files.absolute(path)] = f"{written:.200} in {file}"
        return Photo.from_path(path, self._source.name_of(path))

    def add_the_rest(self, *, only_beside: bool = False) -> None:
        """Adds DATA's other photos as unlabelled. With a split, or if asked, only those in the same folders."""
        rest = [path for path in self._source.photos() if files.absolute(path) not in self._paths]
        if only_beside or self._source.split:
            folders, count = {path.parent for path in self._paths}, len(rest)
            rest = [path for path in rest if files.absolute(path).parent in folders]
            if count > len(rest) and not self._source.split:
                self._collector.skipped.append(f"photos in folders that have no labels: {count - len(rest)}")
        add_unlabelled(self._source, rest, self._collector)


def _may_hold_labels(path: Path, source: Source) -> bool:
    if path.suffix.lower() != ".txt":
        return path.suffix.lower() in LABEL_SUFFIXES
    in_labels, start = re.search("label|annot", source.name_of(path), re.IGNORECASE), files.head(path)
    return bool(in_labels or source.finder.has(path.stem) or _PHOTO_NAME.search(start) or ROW.search(start))
