"""All that a detector is made from, as it is stored, and the one file that holds it together with its backbones."""

import dataclasses
import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from vcjax.backbones import Backbone, packing
from vcjax.config.fields import flatten
from vcjax.config.options import BackboneOptions
from vcjax.config.resolving import PATHS, Config, resolve
from vcjax.detection import storage
from vcjax.detection.detector import Detector
from vcjax.errors import InputError
from vcjax.store import model_file


@dataclasses.dataclass(frozen=True)
class Stored:
    """An expert as `storage` reads it, and the config to run it with."""

    description: storage.Description
    arrays: dict[str, Any]
    config: Config


@dataclasses.dataclass(frozen=True)
class Bundle:
    """A model that has been read, but not yet put together.

    Attributes:
        source: Its workdir or file.
        config: The one for reading photos.
        experts: In the detector's order.
        sheet: The JPEG of its concepts' patches, or nothing.
        backbones: The weights that it carries, by the backbone's name. Any others are where a config says.
    """

    source: Path
    config: Config
    experts: tuple[Stored, ...]
    sheet: bytes
    backbones: Mapping[str, packing.Packed] | None = None

    def detector(self) -> Detector:
        from_config = storage.backbone_loader()

        @functools.cache
        def unpack(name: str, precision: str) -> Backbone:
            return packing.unpack(name, (self.backbones or {})[name], self.source).with_precision(precision)

        def backbone(options: BackboneOptions) -> Backbone:
            return from_config(options) if self.backbones is None else unpack(options.name, options.precision)

        parts = ((own.description, own.arrays, own.config, backbone(own.config.backbone)) for own in self.experts)
        return Detector(tuple(storage.assemble(*own, self.source) for own in parts))


def encode(model: Bundle) -> bytes:
    model = dataclasses.replace(model, backbones=model.backbones or _packed(model))
    model.detector()  # It refuses weights that are not the ones it was trained on.
    assert model.backbones is not None
    tree = {
        "experts": [expert.arrays for expert in model.experts],
        "backbones": {name: packed.tensors for name, packed in model.backbones.items()},
        "patches": np.frombuffer(model.sheet, np.uint8),
    }
    description = {
        "config": _portable(model.config),
        "experts": [_described(expert) for expert in model.experts],
        "backbones": {name: packed.config for name, packed in model.backbones.items()},
    }
    return model_file.encode(tree, description)


def load(path: Path, *, trusted: str | None = None) -> Bundle:
    """A file may come from anybody, so the only method's module that it may have imported is the `trusted` one."""
    tree, description = model_file.load(path)

    def config(stored: dict[str, Any]) -> Config:
        values = flatten({**stored})
        if ":" in (method := str(values["method"])) and method != trusted:
            raise InputError(f"{path} needs the code of {method}. To run it, pass --config.method={method}.")
        return resolve(values)

    experts = tuple(
        Stored(storage.migrated(own, path), arrays, config(own["config"]))
        for own, arrays in zip(description["experts"], tree["experts"], strict=True)
    )
    backbones = {name: packing.Packed(tree["backbones"][name], own) for name, own in description["backbones"].items()}
    return Bundle(path, config(description["config"]), experts, tree["patches"].tobytes(), backbones)


def _packed(model: Bundle) -> dict[str, packing.Packed]:
    weights = {expert.config.backbone.name: expert.config.backbone.weights for expert in model.experts}
    if name := next((name for name in weights if ":" in name), None):
        raise InputError(f"The backbone {name} is code, which a model file cannot hold. --stablehlo can export it.")
    return {name: packing.pack(name, path or None) for name, path in weights.items()}


def _described(expert: Stored) -> storage.Description:
    current = {"format_version": storage.FORMAT_VERSION, "config": _portable(expert.config)}
    return expert.description | current | {"trained_on": sorted(expert.description["trained_on"])}


def _portable(config: Config) -> dict[str, Any]:
    """Without the paths of this machine."""
    return config.updated(dict.fromkeys((*PATHS, "questions.background"), "")).to_dict()
