"""A prepared TensorFlow data set, read without TensorFlow. Nothing is ever downloaded."""

import contextlib
import functools
import json
import os
import re
import struct
import sys
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from vcjax import extras
from vcjax.data import shapes
from vcjax.data.collector import Collector, blaming, with_progress
from vcjax.data.example import Box, Label
from vcjax.data.frames import Frame
from vcjax.data.photo import Photo
from vcjax.data.readers import coco
from vcjax.data.source import Source
from vcjax.errors import InputError

# The feature in which `write_tfds` keeps a photo's exact labels.
COCO_FEATURE = "vcjax/coco"
_CLASS_KEYS = ("pythonClassName", "python_class_name", "type")

Record = dict[str, Any]


def library() -> ModuleType:
    with extras.needed("A TensorFlow data set"):
        import tensorflow_datasets
    return tensorflow_datasets


def data_folder(folder: str | os.PathLike[str] = "") -> Path:
    return Path(folder or os.environ.get("TFDS_DATA_DIR") or "~/tensorflow_datasets").expanduser()


def locate(name: str, folder: str | os.PathLike[str]) -> Path:
    """The folder of `NAME`, `NAME/CONFIG` or `NAME:VERSION`."""
    path = data_folder(folder) / name.replace(":", "/")
    if not name or not path.is_dir():
        raise InputError(
            f"tfds:{name}: it is not in {data_folder(folder)}. Set data.tfds_dir to its data folder, or prepare it: "
            f"tfds.builder({name!r}, file_format='array_record').download_and_prepare()"
        )
    return path


def find(source: Source) -> list[Path]:
    """The newest version of each config."""
    versions = [path for path in source.holding("dataset_info.json") if (path / "features.json").is_file()]
    versions.sort(key=lambda path: list(map(int, re.findall(r"\d+", path.name))))
    return list({path.parent: path for path in versions if "incomplete" not in path.name}.values())


def read(source: Source, found: list[Path], collector: Collector) -> None:
    tfds, folder = library(), source.only(found, "configs or data sets")
    with blaming(folder):
        _refuse_code(folder / "features.json")
        builder = tfds.builder_from_directory(folder)
    features, splits = builder.info.features, list(builder.info.splits)
    images = [key for key, feature in features.items() if isinstance(feature, tfds.features.Image)]
    if not images:
        raise InputError(f"{folder}: it has no image among its features, {', '.join(features)}")
    if not source.split and len(splits) > 1:
        raise InputError(f"{folder}: it has several splits; set data.split to one of {', '.join(splits)}")
    if source.split and not set(re.findall(r"(?:^|\+)\s*([\w-]+)", source.split) or [""]) <= {*splits, "all"}:
        raise source.no_such_split(splits)
    image = "image" if "image" in images else images[0]
    count, record_at = _records(builder, source.split or splits[0], images, folder)

    for place in with_progress(range(count)):
        with collector.one_photo(where := f"{folder}: record {place}"):
            record = record_at(place)
            name = _text(record.get("image/filename", record.get("file_name", f"{place + 1:08d}")))
            photo = Photo.from_encoded(functools.partial(_field, record_at, place, image), name)
            if COCO_FEATURE in record:
                document = json.loads(record[COCO_FEATURE])
                coco.read_document(document, where, lambda _, photo=photo: photo, collector, predictions=False)  # type: ignore[misc]
            else:
                _add(record, photo, builder.info, collector)


def _refuse_code(path: Path) -> None:
    """TFDS would import the module of any class that a feature names."""

    def check(entry: Record) -> Record:
        for key, text in entry.items():
            if isinstance(text, str) and text.lstrip().startswith("{"):  # Some features hold JSON as text.
                with contextlib.suppress(json.JSONDecodeError):
                    json.loads(text, object_hook=check)
            module = text.rpartition(".")[0] if key in _CLASS_KEYS and isinstance(text, str) else ""
            if module and module not in sys.modules and not module.startswith("tensorflow_datasets."):
                raise InputError(f"{path}: it needs the code of {text!r}, and vcjax imports nothing that data names")
        return entry

    json.loads(path.read_bytes(), object_hook=check)


def _records(builder: Any, split: str, images: list[str], folder: Path) -> tuple[int, Callable[[int], Record]]:
    """Random access from any thread. Images stay encoded: TFDS's own decoder misreads palettes, inks and 16 bits."""
    tfds, lock = library(), threading.Lock()
    decoders = {key: tfds.decode.SkipDecoding() for key in images}
    try:
        if builder.info.file_format in tfds.core.FileFormat.with_random_access():
            raw = builder.as_data_source(split, deserialize_method=tfds.decode.DeserializeMethod.RAW_BYTES)
        else:
            raw = _TFRecords(builder.info.splits[split].file_instructions)
        count = len(raw)
    except (OSError, ValueError, RuntimeError, AssertionError, struct.error) as error:
        raise InputError(f"{folder}: cannot read the split {split!r}: {error}") from None

    def record_at(place: int) -> Record:
        try:
            with lock:
                return builder.info.features.deserialize_example_np(raw[place], decoders=decoders)
        except Exception as error:  # Each file format has errors of its own.
            raise InputError(f"{folder}: record {place} is missing, truncated or damaged: {error}") from error

    return count, record_at


class _TFRecords:
    """TFDS needs TensorFlow for this format, though a record is only a length, a checksum, bytes and a checksum."""

    def __init__(self, instructions: Sequence[Any]) -> None:
        self._spans: list[tuple[Path, int, int]] = []
        for shard in instructions:
            path, spans = Path(shard.filename), []
            with path.open("rb") as file:
                for _ in range(shard.examples_in_shard):
                    (length,) = struct.unpack("<Q4x", file.read(12))
                    spans.append((path, file.tell(), length))
                    file.seek(length + 4, os.SEEK_CUR)
            self._spans += spans[shard.skip :][: shard.take if shard.take >= 0 else None]

    def __len__(self) -> int:
        return len(self._spans)

    def __getitem__(self, place: int) -> bytes:
        path, start, length = self._spans[place]
        with path.open("rb") as file:
            file.seek(start)
            return file.read(length)


def _field(record_at: Callable[[int], Record], place: int, key: str) -> bytes:
    return record_at(place)[key]


def _text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def _add(record: Record, photo: Photo, info: Any, collector: Collector) -> None:
    """Reads the `objects` of a VOC- or COCO-style set, or the one `bbox` of a set such as Caltech Birds."""
    # TFDS knows nothing of EXIF, so its labels are on the stored pixels.
    upright = photo.width, photo.height
    frame = Frame(upright[::-1] if photo.orientation > 4 else upright, photo.orientation, upright)
    columns = record.get("objects") or {}
    labels, points = [], []
    if "bbox" in columns and "label" in columns:
        names = info.features["objects"]["label"].names
        ignored = np.logical_or(columns.get("is_crowd", False), columns.get("is_difficult", False))
        for place, (number, box) in enumerate(zip(columns["label"], columns["bbox"], strict=True)):
            ignore = bool(np.broadcast_to(ignored, len(columns["label"]))[place])
            labels.append(Label(names[number], _box(box, frame), ignore=ignore, instance=place))
            points += _keypoints(columns["keypoints"][place], place, info) if "keypoints" in columns else []
        if "keypoints" not in columns:
            collector.parts = collector.parts or {name: number for number, name in enumerate(names)}
    elif np.shape(record.get("bbox", ())) == (4,):
        labels.append(Label("object", _box(record["bbox"], frame), instance=0))
    labels, points = [frame.move(label) for label in labels], [frame.move(point) for point in points]
    id = int(record["image/id"]) if isinstance(record.get("image/id"), int | np.integer) else None
    if "label" in columns and "bbox" in columns and "keypoints" not in columns:
        collector.add(photo, labels, id=id)
    else:
        collector.add(photo, points, labels, id=id, labelled=None if points else ())


def _box(fractions: np.ndarray, frame: Frame) -> Box:
    y0, x0, y1, x1 = shapes.numbers(fractions.tolist(), "a bbox", 4)
    width, height = frame.size
    return shapes.box_around((x0 * width, y0 * height, x1 * width, y1 * height))


def _keypoints(values: np.ndarray, instance: int, info: Any) -> list[Label]:
    """Reads x, y and visibility, in pixels, as COCO has them."""
    rows = np.reshape(values, (-1, 3)).tolist()
    names = (info.metadata or {}).get("keypoint_names") or shapes.keypoint_names(len(rows))
    return shapes.keypoints(names, rows, instance)
