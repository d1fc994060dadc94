"""Builds a TensorFlow data set from any data that `load` reads."""

import dataclasses
import io
import json
import os
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from vcjax.data import decoding, export
from vcjax.data.example import Dataset
from vcjax.data.photo import Photo
from vcjax.data.readers.tfds import COCO_FEATURE, data_folder, library
from vcjax.errors import InputError

_VERSION = "1.0.0"


def write_tfds(splits: Mapping[str, Dataset], name: str, *, tfds_dir: str | os.PathLike[str] = "") -> Path:
    """Prepares a data set that `load("tfds:NAME")` reads back exactly, and TFDS reads like its own VOC or COCO.

    Args:
        splits: The data of each split, by its name.
        name: The data set's name, in lower case, digits and underscores.
        tfds_dir: The data folder. By default it is `$TFDS_DATA_DIR`, or `~/tensorflow_datasets`.

    Returns:
        The folder that was written.

    Raises:
        InputError: If a name is not valid, or the data set exists already.
    """
    if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
        raise InputError(f"tfds:{name}: a name has only lower-case letters, digits and underscores")
    if bad := [split for split in splits if not re.fullmatch(r"\w+", split, re.ASCII) or split == "all"]:
        raise InputError(f"tfds:{name}: a split cannot be called {bad[0]!r}; use letters, digits and underscores")
    if (folder := data_folder(tfds_dir) / name / _VERSION).exists():
        raise InputError(f"{folder}: it exists already; choose another name, or delete it")
    tfds = library()
    names = list(dict.fromkeys(each["name"] for data in splits.values() for each in export.categories_of(data)))
    objects = {
        "label": tfds.features.ClassLabel(names=names),
        "bbox": tfds.features.BBoxFeature(),
        "is_crowd": np.bool_,
    }
    features = {
        "image": tfds.features.Image(),
        "image/filename": tfds.features.Text(),
        COCO_FEATURE: tfds.features.Text(),
    }
    features |= {"objects": tfds.features.Sequence(objects)} if names else {}

    class Builder(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[name-defined,call-arg]
        VERSION = tfds.core.Version(_VERSION)

        def _info(self) -> Any:
            return tfds.core.DatasetInfo(
                builder=self,
                description="Photos with their parts and objects.",
                features=tfds.features.FeaturesDict(features),
                disable_shuffling=True,
            )

        def _split_generators(self, _: Any) -> dict[str, Any]:
            return {split: self._generate_examples(dataset) for split, dataset in splits.items()}

        def _generate_examples(self, dataset: Dataset) -> Iterator[tuple[int, dict[str, Any]]]:
            return enumerate(_records(dataset, names))

    Builder.name = name
    # TFDS installs ArrayRecord on Linux only.
    builder = Builder(
        data_dir=data_folder(tfds_dir), file_format="array_record" if sys.platform == "linux" else "parquet"
    )
    builder.download_and_prepare(download_config=tfds.download.DownloadConfig(try_download_gcs=False))
    return folder


def _records(dataset: Dataset, names: list[str]) -> Iterator[dict[str, Any]]:
    bbox, categories = library().features.BBox, export.categories_of(dataset)
    for example in dataset.examples:
        photo = example.photo
        document = export.coco_document(dataclasses.replace(dataset, examples=(example,)), categories, None)
        # TFDS's boxes are (y0, x0, y1, x1), as fractions that cannot stick out.
        objects = [
            {
                "label": names.index(label.name),
                "bbox": bbox(*np.clip(np.divide(label.box, (photo.width, photo.height) * 2), 0, 1)[[1, 0, 3, 2]]),
                "is_crowd": label.ignore,
            }
            for label in example.objects + example.parts
        ]
        record = {"image": io.BytesIO(_plain(photo)), "image/filename": photo.name, COCO_FEATURE: json.dumps(document)}
        yield record | ({"objects": objects} if names else {})


def _plain(photo: Photo) -> bytes:
    """The photo's own file if every decoder reads it alike, and otherwise a PNG."""
    encoded = photo.encoded()
    with decoding.opened(io.BytesIO(encoded), photo.name) as image:
        is_plain = image.format in ("JPEG", "PNG") and image.mode == "RGB" and not image.has_transparency_data
    return encoded if is_plain and photo.orientation == 1 else Photo.from_array(photo.read()).encoded()
