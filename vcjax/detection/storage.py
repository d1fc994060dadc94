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
from vcjax.detection.calibration import Calibration
from vcjax.detection.expert import Expert
from vcjax.detection.gaze import Gaze, asked_gaze
from vcjax.detection.instances import Part
from vcjax.errors import InputError
from vcjax.features.sight import Sight
from vcjax.methods import catalog
from vcjax.methods.base import Params
from vcjax.runtime import checkpoint
from vcjax.store import arrays, files

FORMAT_VERSION = 2

Description = dict[str, Any]

PATCHES = "patches.jpg"
_ARRAYS = "arrays.safetensors"
_LOOSE: Description = {"agreement": 0.3, "fits": 1}  # The search of format 1, whose heads never saw neighbours.


def save(folder: Path, config: Config, expert: Expert, params: Params, **notes: Any) -> None:
    """`params` are as the method's fit gave them. `notes` join the description."""
    arrays.save(folder / _ARRAYS, {"params": params, "concepts": expert.dictionary.centers})
    calibration = {name: np.asarray(value).tolist() for name, value in vars(expert.calibration).items()}
    description = {
        "format_version": FORMAT_VERSION,
        "config": config.to_dict(),
        "checksum": expert.backbone.checksum,
        "gaze": dataclasses.asdict(expert.gaze),
        "parts": [dataclasses.asdict(part) for part in expert.parts],
        "calibration": calibration,
        "trained_on": sorted(expert.trained_on),
    }
    files.write_json(folder / "model.json", description | notes)


def describe(folder: Path) -> Description:
    return migrated(json.loads((folder / "model.json").read_bytes()), folder)


def migrated(stored: Description, where: Path) -> Description:
    """A model's description, in today's format. An asked model of format 1 lacks what only its answers can tell."""
    if stored["format_version"] > FORMAT_VERSION:
        raise InputError(f"The model in {where} has format {stored['format_version']}, which needs a newer vcjax.")
    if stored["format_version"] > 1:
        return stored
    if "parts" not in stored:
        return stored | {"gaze": None, "calibration": {"slopes": [1.0], "intercepts": [0.0], "threshold": 0.5}}
    gaze = Gaze(Sight(stored["backbone"]["layer"]), stored["resolution"], stored["cropped"], **_LOOSE)
    parts = [{"name": name, "id": id} for name, id in stored["parts"].items()]
    return stored | {"checksum": stored["backbone"]["checksum"], "gaze": dataclasses.asdict(gaze), "parts": parts}


def read_arrays(folder: Path) -> dict[str, Any]:
    if (folder / _ARRAYS).exists():
        return arrays.load(folder / _ARRAYS)[0]
    stored = checkpoint.load(folder / "arrays")  # Format 1, in which an asked model is its parameters alone.
    return stored if "params" in stored else {"params": stored, "concepts": np.zeros((0, 0), np.float32)}


def assemble(stored: Description, tree: dict[str, Any], config: Config, backbone: Backbone, where: Path) -> Expert:
    """`config` is the model's own, but for the fields that only detection reads."""
    if backbone.checksum != stored["checksum"]:
        raise InputError(
            f"The model in {where} was trained on other {config.backbone.name} weights than those of "
            f"{config.backbone.weights or 'the hub'}. Name the right ones with --config.backbone.weights."
        )
    if config.method in catalog.ASKED:
        gaze = asked_gaze(config, backbone, stored["gaze"] and stored["gaze"]["sight"]["layer"])
    else:
        search = config.scale.sides if config.scale.search else ()
        gaze = Gaze(**stored["gaze"] | {"sight": Sight(**stored["gaze"]["sight"]), "search": search})
    slopes, intercepts, threshold = (stored["calibration"][name] for name in ("slopes", "intercepts", "threshold"))
    tree, method = jax.device_put(tree), config.detection_method
    return Expert(
        backbone=backbone,
        params=method.prepare(tree["params"]),
        dictionary=Dictionary(tree["concepts"]),
        calibration=Calibration(np.array(slopes), np.array(intercepts), threshold),
        method=method,
        gaze=gaze,
        parts=tuple(Part(**part) for part in stored["parts"]),
        trained_on=frozenset(stored["trained_on"]),
    )
