"""What commands start from: their config, and their data."""

import dataclasses
import os
from collections.abc import Callable, Mapping

from vcjax import data
from vcjax.backbones.catalog import pinned
from vcjax.config import trust
from vcjax.config.fields import Overrides, flatten
from vcjax.config.options import DataOptions
from vcjax.config.resolving import Config, resolve
from vcjax.errors import InputError
from vcjax.runtime import devices
from vcjax.runtime.progress import log
from vcjax.store.workdir import Workdir
from vcjax.workflows import own_backbone

PathLike = str | os.PathLike[str]

_NOTES_SHOWN = 5


def learning_config(
    workdir: Workdir,
    overrides: Overrides,
    *,
    default_method: str = "",
    is_method: Callable[[str], bool] = lambda name: True,
    extra: Mapping[str, type] | None = None,
) -> Config:
    """The config of a command that learns: the defaults, then the workdir's, then `overrides`.

    The workdir's method is kept only if it is one of this command's, and its weights and layer only for its backbone.
    The hub's revision becomes a commit, so that the model stores that.
    """
    stored = own_backbone.followed(workdir, flatten(workdir.stored_config()))
    given = own_backbone.kept(workdir, flatten(overrides))
    dropped = ["experiment."]
    if not is_method(stored.get("method", "")):
        dropped += ["method", "custom."]
    elif given.get("method", stored.get("method")) != stored.get("method"):
        dropped += ["custom."]
    if given.get("backbone.name", stored.get("backbone.name")) != stored.get("backbone.name"):
        dropped += ["backbone.weights", "backbone.revision", "backbone.layer", "backbone.precision"]
    kept = {field: value for field, value in stored.items() if not field.startswith(tuple(dropped))}
    trust.require_named([{field: kept[field] for field in kept if field not in given}], {}, workdir.path)
    config = resolve(kept, given, extra=extra)
    if not (backbone := config.backbone).weights:
        config = config.updated({"backbone.revision": pinned(backbone.name, backbone.revision)})
    return dataclasses.replace(config, method=config.method or default_method)


def read_data(source: PathLike | data.Dataset, options: DataOptions, *, quiet: bool = False) -> data.Dataset:
    """Reads DATA, and says what was left out of it."""
    if isinstance(source, data.Dataset):
        return source
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"data must be a path or a Dataset, not {type(source).__name__}. "
            "For photos in memory, use `vcjax.load(workdir).detect_all(photos)`."
        )
    dataset = data.load(source, **options.for_loading())
    log.info("Read %d photos from %s (%s).", len(dataset.examples), dataset.source, dataset.form)
    for kind, sentences in (("Note", dataset.notes), ("Skipped", () if quiet else dataset.skipped)):
        for sentence in sentences[:_NOTES_SHOWN]:
            log.warning("%s: %s", kind, sentence)
        if len(sentences) > _NOTES_SHOWN:
            log.warning("%s: %d more, which `vcjax inspect` lists.", kind, len(sentences) - _NOTES_SHOWN)
    return dataset


def read_unlabelled(options: DataOptions) -> list[data.Example]:
    """The photos of `data.unlabelled` that can be read, and nothing else of it."""
    if not options.unlabelled:
        return []
    dataset = read_data(options.unlabelled, DataOptions(skip_bad=True, tfds_dir=options.tfds_dir))
    return [data.Example(example.id, example.photo) for example in dataset.examples]


def announce_device() -> None:
    log.info("Running on %s.", devices.describe())
