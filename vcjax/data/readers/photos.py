"""Photos without labels: a folder of them, at any depth, or a single one."""

from pathlib import Path

from vcjax.data import files
from vcjax.data.collector import Collector
from vcjax.data.photo import Photo
from vcjax.data.source import Source


def find(source: Source) -> list[Path]:
    return [path for path in source.files if files.is_photo(path)]


def read(source: Source, found: list[Path], collector: Collector) -> None:
    add_unlabelled(source, source.in_split(found), collector)
    collector.skipped += [
        f"{path}: not a photo or a known annotation" for path in source.files if not files.is_photo(path)
    ]


def add_unlabelled(source: Source, paths: list[Path], collector: Collector) -> None:
    for path in paths:
        with collector.one_photo(path):
            collector.add(Photo.from_path(path, source.name_of(path)), labelled=())
