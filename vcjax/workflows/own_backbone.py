"""A `Backbone` in a config, as `{"backbone": net}`. The workdir keeps a copy, which the config's fields then name."""

from pathlib import Path
from typing import Any

from vcjax.backbones import Backbone, saving
from vcjax.errors import InputError
from vcjax.runtime import devices
from vcjax.store import files
from vcjax.store.workdir import Workdir


def kept(workdir: Workdir, given: dict[str, Any]) -> dict[str, Any]:
    """For a command that learns: `given`, with fields in place of any backbone."""
    if not (backbone := _backbone_in(given)):
        return given
    saved = saving.Saved.of(backbone)
    path = workdir.path / saving.file_name(saved.checksum)
    with workdir.writing():
        if devices.is_leader():
            with files.replacing(path) as file:
                file.write(saved.encode())
        devices.barrier()
    layer = backbone.layer if backbone.layer != backbone.network.default_layer else ""
    defaults = {"backbone.layer": layer, "backbone.precision": backbone.precision, "backbone.revision": ""}
    return defaults | _named(given, saved) | {"backbone.weights": str(path)}


def named(given: dict[str, Any]) -> tuple[dict[str, Any], str]:
    """For opening a model, which has the weights: `given` with a name in place of any backbone, and its checksum."""
    if not (backbone := _backbone_in(given)):
        return given, ""
    saved = saving.Saved.of(backbone)
    return _named(given, saved), saved.checksum


def followed(workdir: Workdir, stored: dict[str, Any]) -> dict[str, Any]:
    """A workdir's config, which names its copy where that is now, should the workdir have moved."""
    own = workdir.path / Path(stored.get("backbone.weights", "")).name
    return stored | {"backbone.weights": str(own)} if own.match(saving.file_name("*")) and own.is_file() else stored


def _backbone_in(given: dict[str, Any]) -> Backbone | None:
    if not isinstance(backbone := given.get("backbone"), Backbone):
        return None
    if given.get("backbone.name") or given.get("backbone.weights"):
        raise InputError("Give either a Backbone or backbone.name and backbone.weights, not both.")
    return backbone


def _named(given: dict[str, Any], saved: saving.Saved) -> dict[str, Any]:
    others = {field: value for field, value in given.items() if field != "backbone"}
    return others | {"backbone.name": saved.description["name"]}
