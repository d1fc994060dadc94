"""A backbone's weights as they were published, for another file to carry. That layout, unlike ours, never changes."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vcjax.backbones import catalog
from vcjax.backbones.backbone import Backbone
from vcjax.backbones.checkpoint import Checkpoint


class Packed(NamedTuple):
    """The tensors that a network reads, by their published names, and the config.json that came with them."""

    tensors: dict[str, np.ndarray]
    config: dict[str, Any]


def pack(name: str, weights: str | os.PathLike[str] | None) -> Packed:
    checkpoint = catalog.open_checkpoint(name, weights)
    catalog.port(name, checkpoint)  # Only this tells which tensors it needs.
    return Packed({key: checkpoint.stored(key) for key in checkpoint.checksums}, checkpoint.config())


def unpack(name: str, packed: Packed, source: Path) -> Backbone:
    """What `load` gives for the weights that were packed. `source` is for messages."""
    network, params, checksum = catalog.port(name, _Carried(name, source, packed))
    return catalog.assemble(name, network, params, checksum)


class _Carried(Checkpoint):
    def __init__(self, backbone: str, path: Path, packed: Packed) -> None:
        self.backbone, self.path, self.checksums, self._remedy = backbone, path, {}, "Export the model again."
        self._packed = packed

    def __contains__(self, key: str) -> bool:
        return key in self._packed.tensors

    def stored(self, key: str) -> np.ndarray:
        return self._packed.tensors[key]

    def config(self) -> dict[str, Any]:
        return self._packed.config
