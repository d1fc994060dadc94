"""`vcjax revert`, and what `train` says of the model that it replaces."""

import json
from collections.abc import Sequence
from pathlib import Path

from vcjax.config.resolving import resolve
from vcjax.data import Example
from vcjax.detection import evaluation, photos, storage
from vcjax.detection.detections import Detection
from vcjax.detection.detector import Detector
from vcjax.errors import InputError
from vcjax.report import page
from vcjax.store.workdir import PREVIOUS, Workdir
from vcjax.workflows.inputs import PathLike


def revert(workdir: PathLike) -> None:
    """Goes back to the model that the last `train` replaced, and to its config. A second call undoes the first."""
    home = Workdir(workdir)
    if not (folder := home.folder(PREVIOUS)):
        raise InputError(f"{home.path} holds no previous model. `vcjax train` keeps the one that it replaces.")
    with home.writing():
        home.swap("model", PREVIOUS, outdates=["evaluation"])
        home.store_config(storage.describe(folder)["config"], detector="train")
        page.publish(home)


def comparison(old: Path, held_out: Sequence[Example], found: Sequence[Sequence[Detection]]) -> str:
    """A sentence on how the model in `old` does, beside the one that `found` those things in its held-out photos."""
    try:
        return _comparison(old, held_out, found)
    except InputError as error:
        return f"The previous model cannot be compared: {error}"


def _comparison(old: Path, held_out: Sequence[Example], found: Sequence[Sequence[Detection]]) -> str:
    stored = storage.describe(old)
    fair = [at for at, example in enumerate(held_out) if example.photo.digest not in stored["trained_on"]]
    examples, parts = [held_out[at] for at in fair], [part["name"] for part in stored["parts"]]
    new = _mean_precision(examples, [found[at] for at in fair], parts)
    if new is None:
        own = json.loads((old / "metrics.json").read_bytes()).get("mAP")
        return (
            "There is no labelled photo that neither this model nor the previous one trained on, so they are not "
            "compared. " + ("" if own is None else f"The previous one expected {own:.1f}, from its own photos. ")
        ) + "`vcjax evaluate` on other photos tells them apart."
    config = resolve(stored["config"])
    backbone = storage.backbone_loader()(config.backbone)
    expert = storage.assemble(stored, storage.read_arrays(old), config, backbone, old)
    before = _mean_precision(examples, photos.detect(Detector((expert,)), examples), parts)
    return (
        f"On {len(examples)} photos that neither trained on, the previous model's parts have an mAP of {before:.1f} "
        f"by that model, and {new:.1f} by this one."
    )


def _mean_precision(
    examples: Sequence[Example], found: Sequence[Sequence[Detection]], parts: list[str]
) -> float | None:
    precisions = [own.average_precision for own in evaluation.rank(examples, found, parts).values() if own.total]
    return sum(precisions) / len(precisions) if precisions else None
