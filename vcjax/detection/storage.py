"""An expert on disk, however it was learned: its arrays as safetensors, and everything else in JSON."""

import dataclasses
import json
from pathlib import Path
from typing import Any

import jax
import numpy as np

from vcjax.backbones import Backbone
from vcjax.concepts import Dictionary
from vcjax.config.resolving import Config
from vcjax.detection import framing
from vcjax.detection.calibration import Calibration
from vcjax.detection.expert import Expert
from vcjax.detection.parts import Part
from vcjax.errors import InputError
from vcjax.methods import catalog
from vcjax.methods.base import Params
from vcjax.methods.learned_votes import LearnedVotes
from vcjax.store import arrays, files, migrations

Description = dict[str, Any]

PATCHES = "patches.jpg"


def save(folder: Path, config: Config, expert: Expert, params: Params, **notes: Any) -> None:
    """`params` are as the method's fit gave them. `notes` join the description."""
    arrays.save(folder / migrations.ARRAYS, {"params": params, "concepts": expert.dictionary.centers})
    calibration = {name: np.asarray(value).tolist() for name, value in vars(expert.calibration).items()}
    description = {
        "format_version": migrations.MODEL_FORMAT,
        "config": config.to_dict(),
        "checksum": expert.backbone.checksum,
        "learned_in": expert.backbone.precision,
        "layer": expert.layer,
        "framing": dataclasses.asdict(expert.framing),
        "fitted": vars(expert.method) if isinstance(expert.method, LearnedVotes) else {},
        "photographs": expert.photographs,
        "parts": [dataclasses.asdict(part) for part in expert.parts],
        "calibration": calibration,
        "trained_on": sorted(expert.trained_on),
    }
    files.write_json(folder / "model.json", description | notes)


def describe(folder: Path) -> Description:
    """As it was stored. `read` gives it in today's format."""
    migrations.require_known(stored := json.loads((folder / "model.json").read_bytes()), folder)
    return stored


def read(folder: Path, description: Description | None = None) -> tuple[Description, dict[str, Any]]:
    """The description and the arrays."""
    return migrations.migrate(description or describe(folder), migrations.read_arrays(folder))


def assemble(stored: Description, tree: dict[str, Any], config: Config, backbone: Backbone, where: Path) -> Expert:
    """`config` is the model's own, but for the fields that only detection reads."""
    if backbone.checksum != stored["checksum"]:
        raise InputError(
            f"The model in {where} was trained on other {config.backbone.name} weights than those of "
            f"{config.backbone.weights or 'the hub'}. Name the right ones with --config.backbone.weights."
        )
    if config.method in catalog.ASKED:
        layer, seen = framing.asked_layer(config, backbone, stored["layer"]), framing.of_asked(config)
    else:
        layer, search = stored["layer"], config.scale.sides if config.scale.search else ()
        seen = framing.Framing(**stored["framing"] | {"search": search})
    slopes, intercepts, threshold = (stored["calibration"][name] for name in ("slopes", "intercepts", "threshold"))
    fitted = {name: tuple(own) if isinstance(own, list) else own for name, own in stored["fitted"].items()}
    tree, method = jax.device_put(tree), dataclasses.replace(config.detection_method, **fitted)  # type: ignore[type-var]
    return Expert(
        backbone=backbone,
        params=method.prepare(tree["params"]),
        dictionary=Dictionary(tree["concepts"]),
        calibration=Calibration(np.array(slopes), np.array(intercepts), threshold),
        method=method,
        layer=layer,
        framing=seen,
        parts=tuple(Part(**part) for part in stored["parts"]),
        trained_on=frozenset(stored["trained_on"]),
        photographs=stored["photographs"],
    )
