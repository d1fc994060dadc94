"""Reads DATA, whatever its form."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path

from vcjax.data import naming, selection, splits
from vcjax.data.collector import Collector, clean_name
from vcjax.data.example import Dataset
from vcjax.data.readers import READERS, TIERS, photos, tfds
from vcjax.data.source import NoSuchSplitError, Source
from vcjax.errors import InputError

_VALIDATION = ("val", "valid", "validation")


def load(
    source: str | os.PathLike[str],
    *,
    split: str = "",
    object: str = "",
    parts: Sequence[str] = (),
    rename: Sequence[str] = (),
    skip_bad: bool = False,
    skip_empty: bool = False,
    predictions: bool = False,
    tfds_dir: str | os.PathLike[str] = "",
) -> Dataset:
    """Reads labels, and the headers of their photos. Pixels are decoded later, on demand.

    Args:
        source: A folder, an annotation file, a photo, `bench:NAME/SPLIT` or `tfds:NAME`. Its form is found from its
            files, unless a prefix names it, as in `voc:FOLDER`.
        split: The split to take. By default it is everything.
        object: The label that is the object, after renaming. The other labels on it are its parts.
        parts: The parts to keep, after renaming. By default they all are.
        rename: Pairs written `old=new`. Labels that get the same name are merged.
        skip_bad: Whether to leave out photos that are missing, broken or badly labelled, and list them in
            `Dataset.skipped`. Every photo is then decoded once, to find them all.
        skip_empty: Whether a photo without any label is unlabelled, rather than known to hold no parts.
        predictions: Whether annotations marked `"predicted": true` count as labels.
        tfds_dir: The data folder of TensorFlow Datasets. By default it is `$TFDS_DATA_DIR`, or `~/tensorflow_datasets`.

    Raises:
        InputError: If the data is missing, ambiguous, malformed or past a limit, or lacks what was asked for.
    """
    names = selection.parse_renames(_as_list(rename))
    object = clean_name(object) if object.strip() else ""
    objects = {old for old, new in names.items() if new == object} | ({object} - {""})
    form, path, split = _locate(source, split, tfds_dir)
    if listing := splits.named_by(path):
        path, split = listing
    data = Source(path, split, frozenset(objects), predictions)
    faults: list[InputError] = []
    # Tools do not agree on what to call this split.
    for name in dict.fromkeys([split, *(_VALIDATION if split in _VALIDATION else ())]):
        collector = Collector(skip_bad=skip_bad, skip_empty=skip_empty)
        collector.notes += [f"there is no split {split!r}, so {name!r} was taken"] if faults else []
        try:
            form = _read(form, dataclasses.replace(data, split=name), collector)
            break
        except NoSuchSplitError as error:
            faults.append(error)
    else:
        raise faults[0]
    dataset = collector.dataset(os.fspath(source), form)
    return selection.select(dataset, object=object, parts=list(map(clean_name, _as_list(parts))), rename=names)


def _read(form: str, source: Source, collector: Collector) -> str:
    """Fills the collector, and says which form DATA has."""
    form, found = (form, READERS[form].find(source)) if form else _detect(source, collector)
    if not found:
        what = f"no {form} files" if form else f"no photos, and no annotations of a known form ({', '.join(READERS)})"
        raise InputError(f"{source.path}: it holds {what}")
    READERS[form].read(source, found, collector)
    return form


def _as_list(names: Sequence[str]) -> list[str]:
    return [name for name in ([names] if isinstance(names, str) else names) if name.strip()]


def _locate(source: str | os.PathLike[str], split: str, tfds_dir: str | os.PathLike[str]) -> tuple[str, Path, str]:
    """The form that DATA names, if any, its path, and the split that is still to be taken from that."""
    form, rest = naming.parse(source)
    if form == "bench":
        from vcjax.data import benchmarks  # SciPy is slow to import.

        return "coco", benchmarks.locate(rest, split), ""
    if (path := naming.path_of(source)) is None:
        return form, tfds.locate(rest, tfds_dir), split
    if not rest or not os.path.exists(path):  # noqa: PTH110, since Path.exists raises for a long name
        raise InputError(f"{rest or 'DATA is empty'}: there is no such file or folder")
    return form, path, split


def _detect(source: Source, collector: Collector) -> tuple[str, list[Path]]:
    for tier in TIERS:
        if "photos" in tier:
            photos.check_for_annotations(source, collector)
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
