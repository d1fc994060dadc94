"""A trained model on disk: arrays in an Orbax checkpoint, and everything else in JSON."""

import dataclasses
import json
from pathlib import Path
from typing import Any

import jax

from vcjax.concepts import Dictionary
from vcjax.config.resolving import Config
from vcjax.detection.calibration import Calibration
from vcjax.detection.detector import PartDetector
from vcjax.detection.finding import Finder
from vcjax.errors import InputError
from vcjax.features.extractor import Extractor
from vcjax.methods.base import Params
from vcjax.runtime import checkpoint
from vcjax.store import files

FORMAT_VERSION = 1


def save(folder: Path, config: Config, detector: PartDetector, params: Params) -> None:
    """`params` are as `Method.fit` returned them."""
    assert detector.calibration is not None
    extractor = detector.finder.extractor
    checkpoint.save(folder / "arrays", {"params": params, "concepts": detector.finder.dictionary.centers})
    description = {
        "format_version": FORMAT_VERSION,
        "config": config.to_dict(),
        "backbone": {"checksum": extractor.backbone.checksum, "layer": extractor.layer},
        "parts": dict(detector.parts),
        "resolution": detector.resolution,
        "cropped": detector.cropped,
        "calibration": dataclasses.asdict(detector.calibration),
        "trained_on": sorted(detector.trained_on),
    }
    files.write_json(folder / "model.json", description)


def describe(folder: Path) -> dict[str, Any]:
    description = json.loads((folder / "model.json").read_bytes())
    if description["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"The model in {folder} has format {description['format_version']}, which needs a newer vcjax."
        )
    return description


def load(folder: Path, config: Config) -> PartDetector:
    """`config` is the model's own, but for the fields that only detection reads."""
    stored = describe(folder)
    extractor = Extractor.load(dataclasses.replace(config.backbone, layer=stored["backbone"]["layer"]))
    if extractor.backbone.checksum != stored["backbone"]["checksum"]:
        raise InputError(
            f"The model in {folder.parent} was trained on other {config.backbone.name} weights than those of "
            f"{config.backbone.weights or 'the hub'}. Name the right ones with --config.backbone.weights."
        )
    arrays, method = jax.device_put(checkpoint.load(folder / "arrays")), config.detection_method
    finder = Finder(extractor, method, method.prepare(arrays["params"]), Dictionary(arrays["concepts"]))
    calibration = Calibration(**stored["calibration"])
    trained_on = frozenset(stored["trained_on"])
    return PartDetector(
        finder, stored["parts"], stored["resolution"], stored["cropped"], calibration, config.scale, trained_on
    )
