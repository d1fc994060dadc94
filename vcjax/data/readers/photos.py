"""Photos without labels: a folder of them, at any depth, or a single one."""

from collections.abc import Sequence
from pathlib import Path

from vcjax.data import files
from vcjax.data.collector import Collector, with_progress
from vcjax.data.photo import Photo
from vcjax.data.source import Source

_PARSERS = {".json": files.read_json, ".xml": files.read_xml}


def find(source: Source) -> list[Path]:
    return [path for path in source.files if files.is_photo(path)]


def read(source: Source, found: list[Path], collector: Collector) -> None:
    add_unlabelled(source, source.in_split(found), collector)
    collector.skipped += [f"{path}: it is not a photo" for path in source.files if not files.is_photo(path)]


def check_for_broken_annotations(source: Source, collector: Collector) -> None:
    """An annotation file too broken to be recognised must not turn its photos into unlabelled ones in silence."""
    for path in source.files:
        if parse := _PARSERS.get(path.suffix.lower()):
            with collector.one_photo(path):
                parse(path)


def add_unlabelled(source: Source, paths: Sequence[Path], collector: Collector) -> None:
    for path in with_progress(paths):
        with collector.one_photo(path):
            collector.add(Photo.from_path(path, source.name_of(path)), labelled=())
