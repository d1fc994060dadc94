"""A backbone's weights as they were published or saved, for another file to carry. Those layouts never change."""

from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from vcjax.backbones import catalog
from vcjax.backbones.backbone import Backbone
from vcjax.backbones.checkpoint import CONFIG_FILE, SAVED, Checkpoint

_PREPROCESSOR = "preprocessor"


class Packed(NamedTuple):
    """The tensors that a network reads, by their published names, and the config.json that came with them.

    That config also holds the preprocessor's, if there is one. For a saved backbone it is its description.
    """

    tensors: dict[str, np.ndarray]
    config: dict[str, Any]


def pack(name: str, weights: str, revision: str, checksum: str) -> Packed:
    """The arguments are those of `catalog.reopen`."""
    checkpoint = catalog.open_checkpoint(name, weights, revision, checksum)
    if saved := checkpoint.saved:
        return Packed({key: checkpoint.stored(key) for key in jax.tree.leaves(saved["params"])}, saved)
    catalog.port(name, checkpoint)  # Only this tells which tensors it needs.
    config = checkpoint.config() | {_PREPROCESSOR: checkpoint.preprocessor}
    return Packed({key: checkpoint.stored(key) for key in checkpoint.checksums}, _without_text(config))


def _without_text(config: dict[str, Any]) -> dict[str, Any]:
    """A config's text may name the folder that the weights were saved from, and no network is built from it."""
    kept = {key: value for key, value in config.items() if not isinstance(value, str)}
    return {key: _without_text(value) if isinstance(value, dict) else value for key, value in kept.items()}


def unpack(name: str, packed: Packed, source: Path) -> Backbone:
    """What `load` gives for the weights that were packed. `source` is for messages."""
    network, params, checksum = catalog.port(name, _Carried(name, source, packed))
    return catalog.assemble(name, network, params, checksum)


class _Carried(Checkpoint):
    def __init__(self, backbone: str, path: Path, packed: Packed) -> None:
        self.backbone, self.path, self.checksums, self._remedy = backbone, path, {}, "Export the model again."
        self._packed, self.preprocessor = packed, packed.config.get(_PREPROCESSOR, {})
        self.saved = packed.config if SAVED in packed.config else None

    def __contains__(self, key: str) -> bool:
        return key in self._packed.tensors

    def stored(self, key: str) -> np.ndarray:
        return self._packed.tensors[key]

    def config(self, name: str = CONFIG_FILE) -> dict[str, Any]:
        return self._packed.config
