"""The table of backbones, and loading one by name."""

import dataclasses
import hashlib
import os
import zlib
from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np

from vcjax.backbones import classifier as vgg_classifier
from vcjax.backbones import custom, dinov2, vgg
from vcjax.backbones.backbone import Backbone, describe_layer
from vcjax.backbones.checkpoint import Checkpoint
from vcjax.backbones.network import Network, Params
from vcjax.backbones.precision import PRECISIONS
from vcjax.errors import InputError


class _Entry(NamedTuple):
    repository: str
    port: Callable[[Checkpoint], tuple[Network, Params]]


_CATALOG = {
    "dinov2_small": _Entry("facebook/dinov2-small", dinov2.port_small),
    "dinov2_base": _Entry("facebook/dinov2-base", dinov2.port_base),
    "vgg16": _Entry("timm/vgg16.tv_in1k", vgg.port),
}

NAMES = tuple(_CATALOG)


def load(
    name: str,
    weights: str | os.PathLike[str] | None = None,
    layer: str | None = None,
    *,
    precision: str = "float32",
    classifier: bool = False,
) -> Backbone:
    """Loads a pretrained network.

    Args:
        name: One of `NAMES`, or "package.module:function" for your own. That function is called with `weights=`, a
            `Path` or None, and returns a `Network` and its parameters.
        weights: A safetensors file, or a folder with one. By default they come from the Hugging Face hub, once.
        layer: The layer to use by default: `pool4` for VGG-16 and `norm` for DINOv2, unless given.
        precision: "float32", or "bfloat16" to round the factors of products. That moves features by 1 to 2%, and
            helps only if `has_fast_bfloat16()`. Sums are taken in float32 either way.
        classifier: Whether to load VGG-16's classifier too, for `Backbone.classify`. It takes 495 MB.

    Raises:
        InputError: If an argument is unknown, or the weights cannot be had or are not this network's.
    """
    if precision not in PRECISIONS:
        raise InputError(f"A backbone's precision is {' or '.join(PRECISIONS)}, not {precision!r}.")
    if classifier and name != "vgg16":
        raise InputError(f"{name} has no classifier.")

    if name in _CATALOG:
        entry = _CATALOG[name]
        checkpoint = Checkpoint.from_path(name, weights) if weights else Checkpoint.from_hub(name, entry.repository)
        network, params = entry.port(checkpoint)
        checksum = _checksum(network, sorted(checkpoint.checksums.items()))
    elif ":" in name:
        network, params = custom.build(name, weights)
        checksum = _checksum(network, [name, *(zlib.crc32(np.asarray(w).tobytes()) for w in jax.tree.leaves(params))])
    else:
        raise InputError(
            f"There is no backbone {name!r}. Name one of {', '.join(NAMES)}, or your own as package.module:function."
        )

    layer = layer or network.default_layer
    describe_layer(name, network, layer)
    head = vgg_classifier.port(checkpoint) if classifier else None
    network = dataclasses.replace(network, precision=precision)
    return Backbone(jax.device_put(params), jax.device_put(head), network, name, layer, checksum)


def _checksum(network: Network, weight_checksums: list) -> str:
    # Other fields, such as functions, may print differently from one process to the next.
    settings = {
        field.name: value
        for field in dataclasses.fields(network)
        if field.name != "precision" and isinstance(value := getattr(network, field.name), int | float | str | tuple)
    }
    return hashlib.sha256(repr((sorted(settings.items()), weight_checksums)).encode()).hexdigest()[:32]
