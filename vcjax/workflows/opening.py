"""Opening what `train` and `ask` left in a workdir, or `export` in a file, as one detector. It never trains."""

import dataclasses
import functools
import io
from pathlib import Path
from typing import Any

import numpy as np

from vcjax.asking import storage as asked
from vcjax.config import trust
from vcjax.config.fields import Overrides, flatten
from vcjax.config.resolving import Config, resolve
from vcjax.detection import bundle, storage
from vcjax.detection.bundle import Bundle, Stored
from vcjax.detection.detector import Detector
from vcjax.errors import InputError
from vcjax.store.workdir import Workdir
from vcjax.workflows import own_backbone

_WEIGHTS = ("backbone.weights", "backbone.revision", "backbone.precision")
_FREE = ("data.", "scale.")


@dataclasses.dataclass(frozen=True)
class Opened:
    """A detector, the config to run it with, and the JPEG of its concepts' patches, if it has any."""

    detector: Detector
    config: Config
    sheet: bytes = dataclasses.field(repr=False)

    @functools.cached_property
    def patches(self) -> np.ndarray | None:
        """Training patches of each concept, if an expert has concepts."""
        from vcjax.dictionaries import exemplars  # It imports SciPy, which plain detection does without.

        return exemplars.load(io.BytesIO(self.sheet)) if self.sheet else None


def open_detector(workdir: Workdir, overrides: Overrides) -> Opened:
    model = read_model(workdir, overrides)
    return Opened(model.detector(), model.config, model.sheet)


def open_folder(folder: Path, config: Config) -> Detector:
    """One stage's model, with the code and the weights that `config` names."""
    stored, arrays = storage.read(folder)
    trust.require_named([stored["config"]], trust.code_in(config.to_dict()), folder)
    own = resolve(stored["config"])
    own = (
        own.updated(_fields(flatten(config.to_dict()), *_WEIGHTS)) if own.backbone.name == config.backbone.name else own
    )
    return Bundle(folder.parent, own, (Stored(stored, arrays, own),), b"").detector()


def read_model(workdir: Workdir, overrides: Overrides) -> Bundle:
    """The model in a workdir, or in the file at its path, with `overrides` applied."""
    given, checksum = own_backbone.named(flatten(overrides))
    model = _in_file(workdir.path, given) if workdir.path.is_file() else _in_workdir(workdir, given)
    if checksum and all(expert.description["checksum"] != checksum for expert in model.experts):
        raise InputError(f"The model in {workdir.path} was not trained with this Backbone. Leave it out.")
    return model


def _in_file(path: Path, given: dict[str, Any]) -> Bundle:
    model = bundle.load(path, given)
    config = _overridden(model.config, given, path)
    shared = _fields(given, "scale.", "backbone.precision")
    experts = (dataclasses.replace(expert, config=expert.config.updated(shared)) for expert in model.experts)
    return dataclasses.replace(model, config=config, experts=tuple(experts))


def _in_workdir(workdir: Workdir, given: dict[str, Any]) -> Bundle:
    """A part that was both trained and asked about goes to a model of both, or else to that of more photos."""
    command, latest = workdir.detector()
    trained = [(folder, storage.describe(folder))] if (folder := workdir.folder("model")) else []
    taught = list(asked.models(workdir))
    if not (trained or taught):
        raise InputError(f"{workdir.path} holds no model of its answers yet. Run `vcjax ask` again, and draw a box.")
    if trained and command != "train":
        latest = trained[0][1]["config"]
    given = trust.require_named([latest, *(stored["config"] for _, stored in trained + taught)], given, workdir.path)
    free = _fields(flatten(latest), *_FREE)
    config = _overridden(resolve(trained[0][1]["config"] if trained else latest, free), given, workdir.path)

    scale = _fields(given if trained else free | given, "scale.")
    weights = _fields(flatten(config.to_dict()), *_WEIGHTS)
    experts: list[tuple[Stored, Path]] = []
    for folder, stored in trained + taught:
        own = config if trained and not experts else resolve(stored["config"], scale)
        description, arrays = storage.read(folder, stored)
        is_other = trained and experts and description["checksum"] != experts[0][0].description["checksum"]
        if own.backbone.name == config.backbone.name and not is_other:
            own = own.updated(weights)  # They may have moved since.
        experts.append((Stored(description, arrays, own), folder / storage.PATCHES))
    if trained:
        photos = len(trained[0][1]["trained_on"])
        ahead = [
            pair
            for pair in experts[1:]
            if asked.supersedes(workdir, pair[0].description) or len(pair[0].description["trained_on"]) > photos
        ]
        covered = {part["name"] for expert, _ in ahead for part in expert.description["parts"]}
        experts = ahead + [pair for pair in experts if {p["name"] for p in pair[0].description["parts"]} - covered]
    sheet = next((path.read_bytes() for _, path in experts if path.exists()), b"")
    return Bundle(workdir.path, config, tuple(expert for expert, _ in experts), sheet)


def _fields(values: dict[str, Any], *starts: str) -> dict[str, Any]:
    return {field: value for field, value in values.items() if field.startswith(starts)}


def _overridden(trained: Config, overrides: Overrides, where: Path) -> Config:
    """Nothing is retrained, so a field that decides training cannot be changed."""
    config = trained.updated({"data.split": ""}).updated(overrides)  # This data may lack the training data's split.
    before, after = flatten(trained.to_dict()), flatten(config.to_dict())
    for field, value in before.items():
        if after.get(field) != value and not field.startswith(_FREE + _WEIGHTS):
            raise InputError(
                f"The model in {where} was trained with {field}={value!r}. "
                "To change that, run `vcjax train` or `vcjax ask` again."
            )
    return config
