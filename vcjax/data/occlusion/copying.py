"""Writes an occluded copy of a data set: photos, masks and labels."""

import dataclasses
import itertools
import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

from PIL import Image

from vcjax.data.example import Dataset, Example
from vcjax.data.export import write_coco
from vcjax.data.occlusion import scene
from vcjax.data.occlusion.occluder import Occluder
from vcjax.data.occlusion.placement import Stock
from vcjax.data.occlusion.severity import Severity
from vcjax.data.photo import Photo
from vcjax.errors import InputError
from vcjax.store import folders

ANNOTATIONS = "annotations.json"

Json = dict[str, Any]


def write_copy(
    dataset: Dataset,
    occluders: Sequence[Occluder],
    severity: Severity,
    out: Path,
    *,
    seed: int,
    inputs: Sequence[Path],
    skip_bad: bool = False,
    progress: Callable[[Sequence[Any]], Iterable[Any]] = iter,
) -> Dataset:
    """Writes `images/`, `masks/` and `annotations.json` in `out`, all or nothing, and returns the copy."""
    stock, names = Stock(occluders), _file_names(dataset.examples)
    files = [f"{folder}/{name}" for name in names for folder in ("images", "masks")]
    examples, records, skipped = [], [], []
    with folders.replacing(out, [*files, ANNOTATIONS], inputs) as aside:
        for example, name in progress(list(zip(dataset.examples, names, strict=True))):
            try:
                occluded, record = _write_photo(example, stock, severity, seed, aside, name)
            except InputError as error:
                if not skip_bad:
                    raise
                skipped.append(str(error))
                continue
            examples.append(occluded)
            records.append(record)
        if not examples:
            raise InputError(f"{dataset.source}: no photo could be occluded. The first: {skipped[0]}")
        write_coco(
            Dataset(str(out), "coco", tuple(examples), dataset.parts, mirror_parts=dataset.mirror_parts),
            aside / ANNOTATIONS,
        )
        _add_records(aside / ANNOTATIONS, records, {"seed": seed, **dataclasses.asdict(severity)})
    moved = (dataclasses.replace(x, photo=Photo.from_path(out / x.photo.name, x.photo.name)) for x in examples)
    return Dataset(str(out), "coco", tuple(moved), dataset.parts, tuple(skipped), mirror_parts=dataset.mirror_parts)


def _write_photo(
    example: Example, stock: Stock, severity: Severity, seed: int, folder: Path, name: str
) -> tuple[Example, Json]:
    regions = scene.targets(example)
    result = scene.occlude(seed, example.photo, regions, stock, severity)
    # PNG, so that every pixel outside the mask is exactly the original's.
    Image.fromarray(result.pixels).save(folder / "images" / name, compress_level=1)
    Image.fromarray(result.cover).convert("L").save(folder / "masks" / name)
    occluded = dataclasses.replace(
        example,
        photo=Photo.from_path(folder / "images" / name, f"images/{name}"),
        parts=tuple(scene.measured(part, example.photo, result.cover) for part in example.parts),
        objects=tuple(scene.measured(label, example.photo, result.cover) for label in example.objects),
    )
    return occluded, {
        "original": example.photo.name,
        "occluder_mask": f"masks/{name}",
        "occluded_fraction": round(sum(region.hidden(result.cover) for region in regions) / len(regions), 4),
        "occluders": [{"class": occluder.name, "from": occluder.origin} for occluder in result.occluders],
    }


def _add_records(path: Path, records: Sequence[Json], settings: Json) -> None:
    document = json.loads(path.read_bytes())
    document["info"]["occlusion"] = settings
    document["images"] = [image | record for image, record in zip(document["images"], records, strict=True)]
    path.write_text(json.dumps(document), encoding="ascii")


def _file_names(examples: Sequence[Example]) -> list[str]:
    """Each photo's own name as a PNG, unable to climb out of a folder, and distinct even where case is ignored."""
    names: dict[str, str] = {}
    for example in examples:
        path = PureWindowsPath(example.photo.name)
        folders = [part for part in path.parent.parts if part != path.anchor and not part.startswith(".")]
        stem = "/".join([*folders, path.stem]).removeprefix("images/")
        candidates = (f"{stem}.png" if number == 1 else f"{stem}-{number}.png" for number in itertools.count(1))
        name = next(name for name in candidates if name.casefold() not in names)
        names[name.casefold()] = name
    return list(names.values())
