"""The table of backbones, and loading one by name."""

import contextlib
import dataclasses
import functools
import hashlib
import os
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from vcjax.backbones import classifier as vgg_classifier
from vcjax.backbones import custom, dinov2, hub, saving, vgg
from vcjax.backbones.backbone import Backbone, describe_layer
from vcjax.backbones.checkpoint import CONFIG_FILE, PREPROCESSOR_FILE, Checkpoint, read_config
from vcjax.backbones.network import Network, Params
from vcjax.backbones.precision import require_known
from vcjax.backbones.statistics import IMAGENET
from vcjax.errors import InputError


class _Entry(NamedTuple):
    repository: str
    revision: str
    port: Callable[[Checkpoint], tuple[Network, Params]]


_CATALOG = {
    "dinov2_small": _Entry("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056", dinov2.port),
    "dinov2_base": _Entry(
        "facebook/dinov2-base",
        "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
        functools.partial(dinov2.port, published=dinov2.DINOv2(width=768, heads=12)),
    ),
    "vgg16": _Entry("timm/vgg16.tv_in1k", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f", vgg.port),
}

NAMES = tuple(_CATALOG)

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_COMMIT = re.compile(r"[0-9a-f]{40}")
_OWN_STATISTICS = "+statistics"  # It ends the checksum of a network whose pixels do not have ImageNet's.


def load(
    name: str,
    weights: str | os.PathLike[str] | None = None,
    layer: str | None = None,
    *,
    precision: str = "float32",
    classifier: bool = False,
    revision: str = "",
) -> Backbone:
    """Loads a pretrained network.

    Args:
        name: One of `NAMES`; the hub's id of any DINOv2 in transformers' layout, such as
            "facebook/dinov2-with-registers-small"; or "package.module:function" for your own. That function is called
            with `weights=`, a `Path` or None, and returns a `Network` and its parameters.
        weights: A safetensors file, or a folder with one. By default they come from the Hugging Face hub, once.
        layer: The layer to use by default: `pool4` for VGG-16 and `norm` for DINOv2, unless given.
        precision: "float32", or "bfloat16" or "int8" to round the factors of products. That moves the features by a
            few percent, and saves time on a device with instructions for it: see `fastest_precision`.
        classifier: Whether to load VGG-16's classifier too, for `Backbone.classify`. It takes 495 MB.
        revision: The hub's commit, tag or branch. By default a fixed commit for `NAMES`, and `main` for an id.

    Raises:
        InputError: If an argument is unknown, or the weights cannot be had or are not this network's.
    """
    require_known(precision)
    if classifier and name != "vgg16":
        raise InputError(f"{name} has no classifier.")

    if is_data(name, weights):
        checkpoint = open_checkpoint(name, weights, revision)
        network, params, checksum = port(name, checkpoint)
    elif weights and not Path(weights).expanduser().exists():
        raise InputError(f"The weights for {name}, {weights}, do not exist.")
    elif ":" in name:
        network, params = custom.build(name, weights)
        checksum = _checksum(network, _own_checksums(name, params))
    else:
        raise InputError(
            f"There is no backbone {name!r}. Name one of {', '.join(NAMES)}, a DINOv2 on the hub as owner/model, "
            "or your own as package.module:function."
        )

    backbone = assemble(name, network, params, checksum, layer)
    head = vgg_classifier.port(checkpoint) if classifier else None
    return dataclasses.replace(backbone, classifier=jax.device_put(head)).with_precision(precision)


def build(network: Network, params: Params, layer: str | None = None) -> Backbone:
    """A network of your own making as a backbone. `layer` is the one to use by default."""
    name = type(network).__name__
    return assemble(name, network, params, _checksum(network, _own_checksums(name, params)), layer)


def reopen(name: str, weights: str, revision: str, checksum: str) -> Backbone:
    """`load`, for a stored model that knows its backbone by `checksum`. The caller checks that it is the same."""
    if not is_data(name, weights):
        return load(name, weights or None)
    return assemble(name, *port(name, open_checkpoint(name, weights, revision, checksum)))


def is_data(name: str, weights: str | os.PathLike[str] | None) -> bool:
    """Whether vcjax reads a backbone's weights itself, rather than by a function of the user's."""
    return _is_published(name) or saving.is_saved(weights)


def pinned(name: str, revision: str = "") -> str:
    """The commit that a backbone is taken from at `revision`, or "" if it is not on the hub."""
    if not _is_published(name):
        return ""
    repository, revision = _place(name, revision)
    return revision if _COMMIT.fullmatch(revision) else hub.fetch(repository, CONFIG_FILE, revision).parent.name


def port(name: str, checkpoint: Checkpoint) -> tuple[Network, Params, str]:
    """The network, its parameters, and their checksum."""
    if checkpoint.saved:
        return saving.port(name, checkpoint)
    network, params = _CATALOG[name].port(checkpoint) if name in _CATALOG else dinov2.port(checkpoint)
    checksum = _checksum(network, sorted(checkpoint.checksums.items()))
    return network, params, checksum + _OWN_STATISTICS * (network.pixel_statistics != IMAGENET)


def assemble(name: str, network: Network, params: Params, checksum: str, layer: str | None = None) -> Backbone:
    layer = layer or network.default_layer
    describe_layer(name, network, layer)
    network = dataclasses.replace(network, precision="float32")
    return Backbone(jax.device_put(params), None, network, name, layer, checksum)


def open_checkpoint(name: str, weights: str | os.PathLike[str] | None, revision: str, checksum: str = "") -> Checkpoint:
    """`checksum` is a stored model's. One that learned with ImageNet's statistics keeps them, whatever a file says."""
    checkpoint = Checkpoint.from_path(name, weights) if weights else None
    if checkpoint and checkpoint.saved:
        return checkpoint
    repository, revision = _place(name, revision if checkpoint else pinned(name, revision))
    has_preprocessor = not checksum or checksum.endswith(_OWN_STATISTICS)
    if name not in _CATALOG:
        # Its architecture is known only from its config.json, which is read before its weights are fetched.
        path = checkpoint.path.with_name(CONFIG_FILE) if checkpoint else hub.fetch(name, CONFIG_FILE, revision)
        if not path.exists():
            raise InputError(f"{name} needs its {CONFIG_FILE} beside its weights, as {path}.")
        if (kind := read_config(path).get("model_type")) not in dinov2.MODEL_TYPES:
            raise InputError(f"{name} is not a DINOv2 in transformers' layout: the model_type in {path} is {kind!r}.")
        if has_preprocessor and not checkpoint:
            with contextlib.suppress(hub.AbsentFileError):
                hub.fetch(name, PREPROCESSOR_FILE, revision)
    checkpoint = checkpoint or Checkpoint.from_hub(name, repository, revision)
    checkpoint.preprocessor = checkpoint.config(PREPROCESSOR_FILE) if has_preprocessor else {}
    return checkpoint


def _is_published(name: str) -> bool:
    return name in _CATALOG or bool(_HUB_ID.fullmatch(name))


def _place(name: str, revision: str) -> tuple[str, str]:
    """The repository, and the revision to take of it."""
    entry = _CATALOG.get(name)
    return (entry.repository, revision or entry.revision) if entry else (name, revision or "main")


def _own_checksums(name: str, params: Params) -> list:
    return [name, *(zlib.crc32(np.asarray(leaf).tobytes()) for leaf in jax.tree.leaves(params))]


def _checksum(network: Network, weight_checksums: list) -> str:
    # Other fields, such as functions, may print differently from one process to the next.
    settings = {
        field.name: value
        for field in dataclasses.fields(network)
        if field.name != "precision" and isinstance(value := getattr(network, field.name), int | float | str | tuple)
    }
    return hashlib.sha256(repr((sorted(settings.items()), weight_checksums)).encode()).hexdigest()[:32]
