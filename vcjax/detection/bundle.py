"""All that a detector is made from, as it is stored, and the one file that holds it together with its backbones."""

import dataclasses
import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from vcjax.backbones import Backbone, catalog, packing, saving
from vcjax.config import trust
from vcjax.config.resolving import PATHS, Config, resolve
from vcjax.detection import storage
from vcjax.detection.detector import Detector
from vcjax.detection.expert import Expert
from vcjax.errors import InputError
from vcjax.store import migrations, model_file

# What a workdir knows of the user's photos, and detection does not need.
_PRIVATE = ("predictions", "inputs", "answers", "source")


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
        @functools.cache
        def backbone(name: str, precision: str, *origin: str) -> Backbone:
            if self.backbones is None:
                return catalog.reopen(name, *origin).with_precision(precision)
            return packing.unpack(name, self.backbones[name], self.source).with_precision(precision)

        def expert(own: Stored) -> Expert:
            options = own.config.backbone
            network = backbone(options.name, options.precision or "float32", *self.origin(own))
            return storage.assemble(own.description, own.arrays, own.config, network, self.source)

        return Detector(tuple(map(expert, self.experts)))

    def origin(self, expert: Stored) -> tuple[str, str, str]:
        """The weights, revision and checksum of an expert's backbone. Its workdir's own copy comes first."""
        options, checksum = expert.config.backbone, expert.description["checksum"]
        own = self.source / saving.file_name(checksum)
        return str(own) if own.is_file() else options.weights, options.revision, checksum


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


def load(path: Path, given: Mapping[str, Any]) -> Bundle:
    """`given` are the user's own fields, which must name any code that the file needs."""
    tree, description = model_file.load(path)
    trust.require_named([own["config"] for own in (description, *description["experts"])], given, path)
    pairs = zip(description["experts"], tree["experts"], strict=True)
    for own in description["experts"]:
        migrations.require_known(own, path)
    experts = tuple(Stored(*migrations.migrate(own, arrays), resolve(own["config"])) for own, arrays in pairs)
    backbones = {name: packing.Packed(tree["backbones"][name], own) for name, own in description["backbones"].items()}
    return Bundle(path, resolve(description["config"]), experts, tree["patches"].tobytes(), backbones)


def _packed(model: Bundle) -> dict[str, packing.Packed]:
    origins = {expert.config.backbone.name: model.origin(expert) for expert in model.experts}
    for name, (weights, *_) in origins.items():
        if ":" in name and not catalog.is_data(name, weights):
            raise InputError(
                f"The backbone {name} is a function, which a model file cannot hold. --onnx or --stablehlo can."
            )
    return {name: packing.pack(name, *origin) for name, origin in origins.items()}


def _described(expert: Stored) -> storage.Description:
    current = {"config": _portable(expert.config), "trained_on": []}
    return {key: value for key, value in expert.description.items() if key not in _PRIVATE} | current


def _portable(config: Config) -> dict[str, Any]:
    """Without the paths of this machine."""
    return config.updated(dict.fromkeys((*PATHS, "questions.background"), "")).to_dict()
