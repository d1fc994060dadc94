"""Opening what `train` and `ask` left in a workdir, as one detector. It never trains."""

import dataclasses
import functools
from pathlib import Path

import numpy as np

from vcjax.asking import storage as asked
from vcjax.config.fields import Overrides, flatten
from vcjax.config.resolving import Config, resolve
from vcjax.detection import storage
from vcjax.detection.detector import Detector
from vcjax.detection.expert import Expert
from vcjax.errors import InputError
from vcjax.store.workdir import Workdir

_WEIGHTS = ("backbone.weights", "backbone.precision")
_FREE = ("data.", "scale.")


@dataclasses.dataclass(frozen=True)
class Opened:
    """A detector, the config to run it with, and the folder of each of its experts."""

    detector: Detector
    config: Config
    folders: tuple[Path, ...]

    @functools.cached_property
    def patches(self) -> np.ndarray | None:
        """Training patches of each concept, if an expert has concepts."""
        from vcjax.dictionaries import exemplars  # It imports SciPy, which plain detection does without.

        return next((exemplars.load(folder) for folder in self.folders if (folder / exemplars.FILE).exists()), None)


def open_detector(workdir: Workdir, overrides: Overrides) -> Opened:
    """A part that was both trained and asked about is found by the model that has seen more labelled photos."""
    command, latest = workdir.detector()
    trained = [(folder, storage.describe(folder))] if (folder := workdir.folder("model")) else []
    taught = list(asked.models(workdir))
    if not (trained or taught):
        raise InputError(f"{workdir.path} holds no model of its answers yet. Run `vcjax ask` again, and draw a box.")
    if trained and command != "train":
        latest = trained[0][1]["config"]
    free = {field: value for field, value in flatten(latest).items() if field.startswith(_FREE)}
    given = flatten(overrides)
    config = _overridden(resolve(trained[0][1]["config"] if trained else latest, free), given, workdir)

    scale = {
        field: value for field, value in (given if trained else free | given).items() if field.startswith("scale.")
    }
    weights = {field: value for field, value in flatten(config.to_dict()).items() if field in _WEIGHTS}
    load_backbone = storage.backbone_loader()
    experts: list[tuple[Expert, Path]] = []
    for folder, stored in trained + taught:
        own = config if trained and not experts else resolve(stored["config"], scale)
        own = own.updated(weights) if own.backbone.name == config.backbone.name else own  # They may have moved since.
        tree = storage.read_arrays(folder)
        experts.append((storage.assemble(stored, tree, own, load_backbone(own.backbone), workdir.path), folder))
    if trained:
        experts.sort(key=lambda pair: len(pair[0].trained_on) <= len(trained[0][1]["trained_on"]))
    return Opened(Detector(tuple(expert for expert, _ in experts)), config, tuple(folder for _, folder in experts))


def _overridden(trained: Config, overrides: Overrides, workdir: Workdir) -> Config:
    """Nothing is retrained, so a field that decides training cannot be changed."""
    config = trained.updated({"data.split": ""}).updated(overrides)  # This data may lack the training data's split.
    before, after = flatten(trained.to_dict()), flatten(config.to_dict())
    for field, value in before.items():
        if after.get(field) != value and not field.startswith(_FREE + _WEIGHTS):
            raise InputError(
                f"The model in {workdir.path} was trained with {field}={value!r}. "
                "To change that, run `vcjax train` or `vcjax ask` again."
            )
    return config
