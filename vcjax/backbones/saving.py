"""A backbone that the user tuned or built, as a safetensors file: its parameters, and its network's fields."""

import contextlib
import dataclasses
import hashlib
import json
import os
import pkgutil
import zlib
from pathlib import Path
from typing import Any

import flax
import jax
import numpy as np
import safetensors
import safetensors.numpy

from vcjax.backbones.backbone import Backbone
from vcjax.backbones.checkpoint import SAVED, Checkpoint
from vcjax.backbones.dinov2 import DINOv2
from vcjax.backbones.network import Network, Params
from vcjax.backbones.vgg import VGG16
from vcjax.errors import InputError

FORMAT_VERSION = 1

_ARCHITECTURES = {"DINOv2": DINOv2, "VGG16": VGG16}
_NOT_ARCHITECTURE = ("parent", "name", "precision")


@dataclasses.dataclass(frozen=True)
class Saved:
    """What the file holds.

    Attributes:
        tensors: The parameters, by their paths.
        description: The backbone's `name`, its `architecture` if that is vcjax's, the `fields`, and the tree of paths.
    """

    tensors: dict[str, np.ndarray]
    description: dict[str, Any]

    @classmethod
    def of(cls, backbone: Backbone) -> "Saved":
        """A network of the user's own class is named `module:Class`, since only that code can run it."""
        if backbone.precision == "int8":
            raise InputError(
                f"This {backbone.name}'s weights are rounded to int8. Pass it in float32, with backbone.precision=int8."
            )
        kind, params = type(backbone.network), backbone.network.consolidated(flax.core.unfreeze(backbone.params))
        paths = jax.tree.map_with_path(lambda path, _: jax.tree_util.keystr(path, simple=True, separator="/"), params)
        pairs = zip(jax.tree.leaves(paths), jax.tree.leaves(params), strict=True)
        tensors = {path: np.asarray(leaf, order="C") for path, leaf in pairs}
        if broken := [path for path, tensor in tensors.items() if not np.isfinite(tensor).all()]:
            raise InputError(f"This {backbone.name}'s {broken[0]} holds NaN or infinity.")
        if kind in _ARCHITECTURES.values():
            name, architecture = kind.__name__ if ":" in backbone.name else backbone.name, kind.__name__
        else:
            name, architecture = f"{kind.__module__}:{kind.__qualname__}", ""
            _network_class(name)
        network = {"name": name, "architecture": architecture, "fields": _fields(backbone.network), "params": paths}
        return cls(tensors, {SAVED: FORMAT_VERSION} | network)

    @property
    def checksum(self) -> str:
        contents = {path: [str(own.dtype), own.shape, zlib.crc32(own.tobytes())] for path, own in self.tensors.items()}
        return hashlib.sha256(json.dumps([self.description, contents], sort_keys=True).encode()).hexdigest()[:32]

    def encode(self) -> bytes:
        return safetensors.numpy.save(self.tensors, {SAVED: json.dumps(self.description)})


def file_name(checksum: str) -> str:
    """What a workdir calls its copy. Each model finds its own by this, wherever the workdir has moved."""
    return f"backbone-{checksum}.safetensors"


def is_saved(weights: str | os.PathLike[str] | None) -> bool:
    with contextlib.suppress(InputError):  # Whoever reads other weights says what is wrong with them.
        return bool(weights) and Checkpoint("", Path(weights or "").expanduser()).saved is not None
    return False


def port(name: str, checkpoint: Checkpoint) -> tuple[Network, Params, str]:
    """The network, its parameters, and their checksum. Only `name`, and never the file, can name code to import."""
    description = checkpoint.saved or {}
    if description[SAVED] > FORMAT_VERSION:
        raise InputError(f"The backbone in {checkpoint.path} has format {description[SAVED]}: use a newer vcjax.")
    if description["name"] != name:
        raise InputError(f"{checkpoint.path} holds the backbone {description['name']!r}, not {name!r}.")
    kind = _ARCHITECTURES.get(description["architecture"]) or _network_class(name)
    try:
        network = kind(**{field: _tuples(value) for field, value in description["fields"].items()})
    except TypeError as error:
        raise InputError(f"{name} has other fields than when {checkpoint.path} was saved: {error}") from error
    tensors = {path: checkpoint.stored(path) for path in jax.tree.leaves(description["params"])}
    return network, jax.tree.map(tensors.get, description["params"]), Saved(tensors, description).checksum


def _network_class(name: str) -> type[Network]:
    if ":" not in name:  # Only a name with a colon needs the user's consent before it is imported.
        raise InputError(f"The backbone {name!r} is of an unknown architecture.")
    try:
        kind = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"Cannot import the network {name}. Define its class at the top level of this script or notebook, "
            f"or of a module on PYTHONPATH. ({error})"
        ) from error
    if not (isinstance(kind, type) and issubclass(kind, Network)):
        raise InputError(f"{name} is not a subclass of vcjax.backbones.Network.")
    return kind


def _fields(network: Network) -> dict[str, Any]:
    """Those that JSON can hold. Any other must have its default, which the class gives it again."""
    fields = {}
    for field in dataclasses.fields(network):
        if not field.init or field.name in _NOT_ARCHITECTURE:
            continue
        if _is_plain(value := getattr(network, field.name)):
            fields[field.name] = value
        elif value != field.default:
            raise InputError(
                f"{type(network).__name__}.{field.name} cannot be saved, being no number, text or tuple of those. "
                "Make its value the class's default, or build it in the network's `setup`."
            )
    return fields


def _is_plain(value: Any) -> bool:
    return all(map(_is_plain, value)) if isinstance(value, tuple) else isinstance(value, int | float | str | None)


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
