"""How DATA is written: a path, a path after its form as in `voc:FOLDER`, or a name as in `bench:cars/train`."""

import os
from pathlib import Path

from vcjax.data.readers import READERS

_NAMED = ("tfds", "bench")


def parse(source: str | os.PathLike[str]) -> tuple[str, str]:
    """Its prefix, if it has one, and the rest."""
    prefix, colon, rest = os.fspath(source).partition(":")
    return (prefix, rest) if colon and prefix in (*_NAMED, *READERS) else ("", os.fspath(source))


def path_of(source: str | os.PathLike[str]) -> Path | None:
    prefix, rest = parse(source)
    return None if prefix in _NAMED else Path(rest).expanduser()


def anchored(source: str) -> str:
    """The same DATA, as it can be named from any folder."""
    prefix, path = parse(source)[0], path_of(source)
    return f"{prefix}{':' * bool(prefix)}{path.absolute()}" if path else source


def subsets(source: str) -> list[str]:
    """The DATA one level below it: a folder's own folders, or a benchmark's kinds."""
    prefix, rest = parse(source)
    if prefix == "bench":
        from vcjax.data import benchmarks

        names = benchmarks.below(rest.strip("/"))
    else:
        names = sorted(folder.name for folder in Path(rest).expanduser().glob("[!.]*/"))
    return [f"{source.rstrip('/')}/{name}" for name in names]
