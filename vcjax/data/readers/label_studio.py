"""Label Studio's own JSON and JSON-MIN, in percent of the upright photo: boxes, polygons, ellipses, brushes, points."""

import functools
import re
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from vcjax.data import files, finder, shapes
from vcjax.data.collector import Collector, blaming, clean_name, read_each, required, with_progress
from vcjax.data.example import Label
from vcjax.data.readers import photos
from vcjax.data.shapes import Size
from vcjax.data.source import Source

_SIGNATURE = re.compile(
    rb'"(result|(rectangle|polygon|keypoint|brush|ellipse)labels)"\s*:\s*\[|"(cancelled_annotations|lead_time)"\s*:'
)
_SHAPES = frozenset({"x", "points", "rle"})

Json = dict[str, Any]


def find(source: Source) -> list[Path]:
    return [path for path in source.with_suffix(".json") if _SIGNATURE.search(files.head(path))]


def read(source: Source, found: list[Path], collector: Collector) -> None:
    # An export is one list of tasks. Cloud storage gets a file for each annotation.
    is_export = any(b"[" in files.head(path).partition(b"{")[0] for path in found)
    gathered: dict[tuple[str, str], tuple[Path, Json]] = {}
    for file in [source.one_of(found, "Label Studio")] if is_export else source.in_split(found):
        with blaming(file):
            document = files.read_json(file)
            for place, task in enumerate(map(_as_task, document if isinstance(document, list) else [document]), 1):
                key = str(task.get("id", place)), str(task["data"].get("image", file))
                if (first := gathered.setdefault(key, (file, task))[1]) is not task:
                    first["annotations"] += task["annotations"]
    tasks = []
    for (id, _), (file, task) in gathered.items():
        with blaming(where := f"{file}: task {id}"):
            tasks.append((file, where, task, _regions(task, file, collector)))
    regions = [region for *_, own in tasks for region in own or ()]
    parents = {region.get("parentID") for region in regions} - {None}
    kinds = {name for region in regions if region.get("id") in parents for name in _names(region)}

    seen = photos.Seen(source, collector)
    targets, shown = {region.get("to_name") for region in regions}, []
    for file, where, task, own in tasks:
        with collector.one_photo(where):
            shown += [(file, where, *each) for each in _by_photo(task["data"], own, targets)]
    for file, where, address, own in with_progress(shown):
        with collector.one_photo(where):
            photo = seen.photo(address, file)
            sized = next((region for region in own or () if "original_width" in region), {})
            size = shapes.stated_size(sized.get("original_width"), sized.get("original_height"))
            places = {region.get("id"): place for place, region in enumerate(own or ())}
            read_one = functools.partial(_labels, size=size or (photo.width, photo.height), places=places, kinds=kinds)
            labels = read_each("region", own or (), read_one)
            unread = [name for region in own or () if _SHAPES.isdisjoint(region) for name in _names(region)]
            for name in unread + [""] * sum(not _names(region) for region in own or ()):
                collector.skip("results that are no named box, polygon, ellipse, brush or point", name)
            parts, objects = [x for x in labels if x.name not in kinds], [x for x in labels if x.name in kinds]
            labelled = () if own is None else None
            collector.add(photo, parts, objects, size=size, labelled=labelled, unknown=unread, in_pixels=True)
    seen.add_the_rest()


def _as_task(entry: Json) -> Json:
    """Cloud storage and JSON-MIN have an entry for each annotation, and the latter a list for each control."""
    if isinstance(entry.get("task"), dict):
        return entry["task"] | {"annotations": [entry]}
    if "data" in entry:
        return entry | {"annotations": entry.get("annotations") or entry.get("completions") or []}
    regions = [each for value in entry.values() if isinstance(value, list) for each in value if isinstance(each, dict)]
    is_labelled = regions or entry.get("annotation_id")
    return entry | {"data": entry, "annotations": [entry | {"result": regions}] if is_labelled else []}


def _regions(task: Json, file: Path, collector: Collector) -> list[Json] | None:
    """The regions of a task's accepted or else newest annotation, or None if nobody has labelled it."""
    annotations = [each for each in task["annotations"] if not (each.get("was_cancelled") or each.get("skipped"))]
    if not annotations:
        if task.get("predictions"):
            collector.skip("tasks with only a model's predictions, which are unlabelled", where=file)
        return None
    for _ in annotations[1:]:
        collector.skip("earlier annotations of a task that has several", where=file)
    chosen = max(annotations[::-1], key=lambda each: (bool(each.get("ground_truth")), each.get("created_at") or ""))
    # A shape and its name may be two results with one id.
    merged: dict[Any, Json] = {}
    for place, result in enumerate(chosen.get("result") or ()):
        merged.setdefault(result.get("id") or place, {}).update(result | (result.get("value") or {}))
    return list(merged.values())


def _by_photo(data: Json, regions: list[Json] | None, targets: set[Any]) -> list[tuple[str, list[Json] | None]]:
    """The address of each photo of a task, with its regions. `targets` are the tags that any region is drawn on."""
    found = {
        (field, index): text
        for field, value in data.items()
        for index, text in (enumerate(value) if isinstance(value, list) else [(None, value)])
        if isinstance(text, str) and (field == "image" or files.is_photo(PurePosixPath(finder.path_in(text))))
    }
    if not found:
        raise ValueError("its field 'image' must be the address of a photo")
    if len(addresses := set(found.values())) == 1:
        return [(addresses.pop(), regions)]
    fields = {field for field, _ in found}
    own: dict[Any, list[Json]] = {key: [] for key in found if key[0] in targets or len(fields) == 1}
    for region in (region for region in regions or () if not _SHAPES.isdisjoint(region)):
        key = min(fields) if len(fields) == 1 else region.get("to_name"), region.get("item_index")
        if key not in own:
            raise ValueError(
                f"it has several photos, in {', '.join(sorted(fields))}, and a region does not say which it is on. "
                "Export it as JSON, with each <Image> named like its field"
            )
        own[key].append(region)
    return [(found[key], None if regions is None else each) for key, each in own.items()]


def _names(region: Json) -> list[str]:
    return [clean_name(name) for field, names in region.items() if field.endswith("labels") for name in names or ()]


def _labels(region: Json, size: Size, places: dict[Any, int], kinds: set[str]) -> list[Label]:
    def pixels(*fields: str) -> list[float]:
        return scaled(shapes.numbers([required(region, field) for field in fields], f"its {', '.join(fields)}"))

    def scaled(percents: list[float]) -> list[float]:
        return [value * size[place % 2] / 100 for place, value in enumerate(percents)]

    (degrees,) = shapes.numbers([region.get("rotation") or 0], "its rotation")
    labels = []
    for name in () if _SHAPES.isdisjoint(region) else _names(region):
        owner = region.get("id" if name in kinds else "parentID")
        instance = places.get(owner) if owner else None
        if "rle" in region:
            label = shapes.region(name, _brush(required(region, "rle"), size), instance=instance)
        elif "points" in region:
            corners = [value for point in required(region, "points") for value in shapes.numbers(point, "a corner", 2)]
            label = shapes.polygon(name, scaled(corners), size, instance=instance)
        elif "radiusX" in region:
            corners = shapes.ellipse(*pixels("x", "y", "radiusX", "radiusY"))
            label = shapes.polygon(name, shapes.rotated(corners, degrees), size, instance=instance)
        elif "height" in region or "rectanglelabels" in region:
            box = shapes.box_from_xywh(*(values := pixels("x", "y", "width", "height")))
            label = shapes.rectangle(name, box, degrees, size, pivot=values[:2], instance=instance)
        elif (is_hidden := shapes.flag(region.get("hidden"))) and not any(pixels("x", "y")):
            continue  # Its importer makes this of a COCO point that nobody marked.
        else:
            label = shapes.point(name, *pixels("x", "y"), instance=instance, hidden=1.0 if is_hidden else None)
        labels.append(label)
    return labels


def _brush(packed: list[int], size: Size) -> np.ndarray:
    """Decodes a stream of bits: a header, then runs of one repeated value or of several, over RGBA pixels."""
    bits, place = f"{int.from_bytes(bytes(map(int, packed))):0{8 * len(packed)}b}", 0

    def take(count: int) -> int:
        nonlocal place
        if (place := place + count) > len(bits):
            raise ValueError("its rle is truncated")
        return int(bits[place - count : place], 2)

    if (total := take(32)) != 4 * size[0] * size[1]:
        raise ValueError(f"its mask has the size of {total // 4} pixels, not the photo's {size[0]}x{size[1]}")
    word, widths = take(5) + 1, [take(4) + 1 for _ in range(4)]
    values, done = np.zeros(total, np.uint8), 0
    while done < total:
        repeats, length = take(1), take(widths[take(2)]) + 1
        values[done : done + length] = take(word) if repeats else [take(word) for _ in range(length)]
        done += length
    alpha = values[3::4].reshape(size[::-1])
    return alpha > alpha.max() // 2
