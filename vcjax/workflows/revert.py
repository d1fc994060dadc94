"""`vcjax revert`, and what `train` says of the model that it replaces."""

import json
from collections.abc import Sequence
from pathlib import Path

from vcjax.config.resolving import Config
from vcjax.data import Example
from vcjax.detection import evaluation, photos, storage
from vcjax.detection.detections import Detection
from vcjax.errors import InputError
from vcjax.report import evaluations, page
from vcjax.store import migrations
from vcjax.store.workdir import PREVIOUS, Workdir
from vcjax.workflows.inputs import PathLike
from vcjax.workflows.opening import open_folder


def revert(workdir: PathLike) -> str:
    """Goes back to the model that the last `train` replaced, with its config and evaluations.

    A second call undoes the first. If the first was interrupted, the second finishes it instead.

    Returns:
        A sentence on which model is now in use.
    """
    home = Workdir(workdir)
    if not home.folder(PREVIOUS):
        raise InputError(f"{home.path} holds no previous model. `vcjax train` keeps the one that it replaces.")
    with home.writing():
        if not home.is_swapping() and (folder := home.folder(PREVIOUS)):
            home.swap("model", [evaluations.STAGE], storage.describe(folder)["config"])
        page.publish(home)
        home.store_config(home.stored_config())
        if home.is_swapped():
            return "The previous model is in use again. The other is kept."
        return "The last revert is undone: the model that it put away is in use again. The other is kept."


def comparison(old: Path, held_out: Sequence[Example], found: Sequence[Sequence[Detection]], config: Config) -> str:
    """A sentence on how the model in `old` does, beside the one of `config`, which `found` that in those photos."""
    try:
        return _comparison(old, held_out, found, config)
    except InputError as error:
        return f"The previous model cannot be compared: {error}"


def _comparison(old: Path, held_out: Sequence[Example], found: Sequence[Sequence[Detection]], config: Config) -> str:
    stored = storage.describe(old)
    fair = [at for at, example in enumerate(held_out) if example.photo.digest not in stored["trained_on"]]
    examples, parts = [held_out[at] for at in fair], migrations.part_names(stored)
    new = _mean_precision(examples, [found[at] for at in fair], parts)
    if new is None:
        own = json.loads((old / "metrics.json").read_bytes()).get("mAP")
        return (
            "There is no labelled photo that neither this model nor the previous one trained on, so they are not "
            "compared. " + ("" if own is None else f"The previous one expected {own:.1f}, from its own photos. ")
        ) + "`vcjax evaluate` on other photos tells them apart."
    detector = open_folder(old, config)
    before = _mean_precision(examples, photos.detect(detector, examples), parts)
    return (
        f"On {len(examples)} photos that neither trained on, the previous model's parts have an mAP of {before:.1f} "
        f"by that model, and {new:.1f} by this one, which {'beats' if new > (before or 0) else 'does not beat'} it."
    )


def _mean_precision(
    examples: Sequence[Example], found: Sequence[Sequence[Detection]], parts: list[str]
) -> float | None:
    precisions = [own.average_precision for own in evaluation.rank(examples, found, parts).values() if own.total]
    return sum(precisions) / len(precisions) if precisions else None
