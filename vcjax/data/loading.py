"""Reads DATA, whatever its form."""

import os
from collections.abc import Sequence
from pathlib import Path

from vcjax.data import selection
from vcjax.data.collector import Collector
from vcjax.data.example import Dataset
from vcjax.data.readers import READERS, TIERS
from vcjax.data.source import Source
from vcjax.errors import InputError


def load(
    source: str | os.PathLike[str],
    *,
    split: str = "",
    object: str = "",
    parts: Sequence[str] = (),
    rename: Sequence[str] = (),
    skip_bad: bool = False,
    predictions: bool = False,
) -> Dataset:
    """Reads labels and the headers of photos. Pixels are decoded later, on demand."""
    names = selection.parse_renames(rename)
    path = Path(source).expanduser()
    if not path.exists():
        raise InputError(f"{source}: there is no such file or folder")
    data = Source(path, split=split, object=object, predictions=predictions)
    collector = Collector(skip_bad=skip_bad)
    for tier in TIERS:
        for form, reader in tier.items():
            if found := reader.find(data):
                READERS[form].read(data, found, collector)
                return selection.select(collector.dataset(str(source), form), object=object, parts=parts, rename=names)
    raise InputError(f"{source}: it holds no photos, and no annotations of a known form")
