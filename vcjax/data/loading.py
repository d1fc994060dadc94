"""Reads DATA, whatever its form."""

import os
from collections.abc import Sequence
from pathlib import Path

from vcjax.data import selection
from vcjax.data.collector import Collector, clean_name
from vcjax.data.example import Dataset
from vcjax.data.readers import READERS, TIERS, photos, tfds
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
    tfds_dir: str | os.PathLike[str] = "",
) -> Dataset:
    """Reads labels, and the headers of their photos. Pixels are decoded later, on demand.

    Args:
        source: A folder, an annotation file, a photo, or `tfds:NAME`. Its form is found from its files, unless a
            prefix names it, as in `voc:FOLDER`.
        split: The split to take. By default it is everything.
        object: The label that is the object, after renaming. The other labels on it are its parts.
        parts: The parts to keep, after renaming. By default they all are.
        rename: Pairs written `old=new`. Labels that get the same name are merged.
        skip_bad: Whether to leave out photos that are missing, broken or badly labelled, and list them in
            `Dataset.skipped`. Every photo is then decoded once, to find them all.
        predictions: Whether annotations marked `"predicted": true` count as labels.
        tfds_dir: The data folder of TensorFlow Datasets. By default it is `$TFDS_DATA_DIR`, or `~/tensorflow_datasets`.

    Raises:
        InputError: If the data is missing, ambiguous, malformed or past a limit, or lacks what was asked for.
    """
    names = selection.parse_renames(_as_list(rename))
    object = clean_name(object) if object.strip() else ""
    objects = {old for old, new in names.items() if new == object} | ({object} - {""})
    form, path = _locate(source, tfds_dir)
    data = Source(path, split, frozenset(objects), predictions)
    collector = Collector(skip_bad=skip_bad)
    form, found = (form, READERS[form].find(data)) if form else _detect(data, collector)
    if not found:
        what = f"no {form} files" if form else f"no photos, and no annotations of a known form ({', '.join(READERS)})"
        raise InputError(f"{path}: it holds {what}")
    READERS[form].read(data, found, collector)
    dataset = collector.dataset(os.fspath(source), form)
    return selection.select(dataset, object=object, parts=list(map(clean_name, _as_list(parts))), rename=names)


def _as_list(names: Sequence[str]) -> list[str]:
    return [name for name in ([names] if isinstance(names, str) else names) if name.strip()]


def _locate(source: str | os.PathLike[str], tfds_dir: str | os.PathLike[str]) -> tuple[str, Path]:
    """Splits DATA into the form that it names, if any, and its path."""
    form, colon, rest = os.fspath(source).partition(":")
    if not colon or form not in READERS:
        form, rest = "", os.fspath(source)
    if form == "tfds":
        return form, tfds.locate(rest, tfds_dir)
    path = Path(rest).expanduser()
    if not rest or not os.path.exists(path):  # noqa: PTH110, since Path.exists raises for a long name
        raise InputError(f"{rest or 'DATA is empty'}: there is no such file or folder")
    return form, path


def _detect(source: Source, collector: Collector) -> tuple[str, list[Path]]:
    for tier in TIERS:
        if "photos" in tier:
            photos.check_for_broken_annotations(source, collector)
        forms = {form: found for form, reader in tier.items() if (found := reader.find(source))}
        if len(forms) > 1:
            evidence = ", ".join(f"{form} ({source.name_of(found[0])})" for form, found in forms.items())
            raise InputError(
                f"{source.path}: it is ambiguous, as it holds annotations of several forms: {evidence}. "
                f"Give the file or folder of one as DATA, or name the form, as in {next(iter(forms))}:{source.path}"
            )
        if forms:
            return forms.popitem()
    return "", []
