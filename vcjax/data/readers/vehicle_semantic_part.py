"""VehicleSemanticPart: boxes of semantic parts on the vehicles of PASCAL3D+, whose photos it borrows."""

import collections
import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vcjax.data import files, matlab, shapes
from vcjax.data.collector import Collector, blaming, with_progress
from vcjax.data.example import Label
from vcjax.data.readers import pascal3d
from vcjax.data.shapes import Size
from vcjax.data.source import Source
from vcjax.errors import InputError

MARKER = "*_imagenet/transfered"
_SPLITS = ("train", "test")


@dataclasses.dataclass
class Parts:
    """The parts on some objects of one photo.

    Attributes:
        labels: Those that are well formed.
        ids: Every part that the class has.
        malformed: The name of each entry that is not.
    """

    labels: list[Label] = dataclasses.field(default_factory=list)
    ids: dict[str, int] = dataclasses.field(default_factory=dict)
    malformed: list[str] = dataclasses.field(default_factory=list)

    def report(self, path: Path, collector: Collector) -> None:
        collector.parts |= self.ids
        collector.skipped += [f"{path}: an entry for {name} is malformed" for name in self.malformed]


def find(source: Source) -> list[Path]:
    return source.holding(MARKER)


def read(source: Source, found: list[Path], collector: Collector) -> None:
    root, photos = source.only(found, "copies of VehicleSemanticPart"), pascal3d.root_near(source)
    kind = source.one_class(sorted(path.parent.name.removesuffix("_imagenet") for path in root.glob(MARKER)))
    if source.split and source.split not in _SPLITS:
        raise source.no_such_split([*_SPLITS, "test-l1, test-l5 and test-l9 if VehicleOcclusion lies beside it"])

    listed = _listed(root, kind, [source.split] if source.split else _SPLITS, collector)
    for id, places in with_progress(sorted(listed.items())):
        with collector.one_photo(path := file_of(root, kind, id)):
            (record,) = matlab.load(photos / "Annotations" / f"{kind}_imagenet" / f"{id}.mat", "record")
            photo, size = pascal3d.photo_of(photos, f"{kind}_imagenet", id), pascal3d.size_of(record)
            parts = read_parts(path, places, size or (photo.width, photo.height))
            with_parts = sorted({label.instance for label in parts.labels if label.instance is not None})
            objects = [
                pascal3d.object_of(record["objects"][k], k, size or (photo.width, photo.height)) for k in with_parts
            ]
            # The lists of this data set, not the flags of PASCAL3D+, say which objects count.
            objects = [dataclasses.replace(label, ignore=False) for label in objects]
            if objects:
                collector.add(photo, parts.labels, objects, size=size, unknown=parts.malformed)
            parts.report(path, collector)
            collector.skipped += [f"{path}: object {k + 1} has no parts" for k in places if k not in with_parts]


def file_of(root: Path, kind: str, id: str) -> Path:
    return root / f"{kind}_imagenet" / "transfered" / f"{id}.mat"


def read_parts(path: Path, places: list[int], size: Size) -> Parts:
    """Reads the parts of the objects at `places`, counted from 0, in a photo of the given size."""
    parts, annotation = Parts(), matlab.load(path, "anno")
    for place in places:
        if place >= len(annotation):
            raise ValueError(f"it has {len(annotation)} objects, but object {place + 1} is listed")
        for id, rows in enumerate(np.ravel(annotation[place, 1]), 1):
            parts.ids[name := f"part_{id:02d}"] = id
            for row in rows:
                if _is_well_formed(row, id, size):
                    # These boxes are 100 pixels from edge to edge at the working scale, so both corners move.
                    parts.labels.append(Label(name, shapes.box_around(matlab.floats(row[4:8] - 1.0)), instance=place))
                else:
                    parts.malformed.append(name)
    return parts


def _is_well_formed(row: Any, id: int, size: Size) -> bool:
    if np.shape(row) != (9,) or row[8] != id or not np.isfinite(row).all():
        return False
    x0, y0, x1, y1 = row[4:8] - 1.0
    return bool(max(x0, 0) < min(x1, size[0]) and max(y0, 0) < min(y1, size[1]))


def _listed(root: Path, kind: str, splits: Sequence[str], collector: Collector) -> dict[str, list[int]]:
    places = collections.defaultdict(set)
    folders = [folder / name for folder in (root, files.parent(root)) for name in ("file_list", "dataset")]
    choices = [[folder / f"{split}_list" / f"{kind}_{split}.txt" for folder in folders] for split in splits]
    found = [next((path for path in paths if path.is_file()), None) for paths in choices]
    missing = [
        f"{paths[0]}: there is no such list, nor one in dataset/"
        for paths, path in zip(choices, found, strict=True)
        if not path
    ]
    if not any(found):
        raise InputError(missing[0])
    collector.skipped += missing
    for path in filter(None, found):
        for number, line in files.read_lines(path):
            with blaming(f"{path}, line {number}"):
                if len(fields := line.split()) != 2 or not fields[1].isdigit() or int(fields[1]) < 1:
                    raise ValueError(f"expected a photo's id and an object's number, but found {line!r:.80}")
                places[fields[0]].add(int(fields[1]) - 1)
    return {id: sorted(numbers) for id, numbers in places.items()}
