"""The table of backbones, and loading one by name."""

import hashlib
import os
from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np

from vcjax.backbones import classifier as vgg_classifier
from vcjax.backbones import dinov2, vgg
from vcjax.backbones.backbone import Backbone, describe_layer
from vcjax.backbones.checkpoint import Checkpoint
from vcjax.backbones.network import Network, Params
from vcjax.errors import InputError


class _Entry(NamedTuple):
    repository: str
    port: Callable[[Checkpoint], tuple[Network, Params]]
    port_classifier: Callable[[Checkpoint], Params] | None = None


_CATALOG = {
    "dinov2_small": _Entry("facebook/dinov2-small", dinov2.port_small),
    "dinov2_base": _Entry("facebook/dinov2-base", dinov2.port_base),
    "vgg16": _Entry("timm/vgg16.tv_in1k", vgg.port, vgg_classifier.port),
}

NAMES = tuple(_CATALOG)


def load(
    name: str, weights: str | os.PathLike[str] | None = None, layer: str | None = None, *, classifier: bool = False
) -> Backbone:
    """Loads a pretrained network.

    Args:
        name: One of `NAMES`.
        weights: A safetensors file, or a folder with one. By default they come from the Hugging Face hub, once.
        layer: The layer to use by default: `pool4` for VGG-16 and `norm` for DINOv2, unless given.
        classifier: Whether to load VGG-16's classifier too, for `Backbone.classify`. It takes 495 MB.

    Raises:
        InputError: If the name or layer is unknown, or the weights cannot be had or are not this network's.
    """
    if name not in _CATALOG:
        raise InputError(f"There is no backbone {name!r}. The backbones are {', '.join(NAMES)}.")
    entry = _CATALOG[name]
    if classifier and entry.port_classifier is None:
        raise InputError(f"{name} has no classifier.")

    checkpoint = Checkpoint.from_path(name, weights) if weights else Checkpoint.from_hub(name, entry.repository)
    network, params = entry.port(checkpoint)
    layer = layer or network.default_layer
    describe_layer(name, network, layer)
    head = entry.port_classifier(checkpoint) if classifier and entry.port_classifier else None
    return Backbone(jax.device_put(params), jax.device_put(head), network, name, layer, _fingerprint(network, params))


def _fingerprint(network: Network, params: Params) -> str:
    settings = {
        field: getattr(network, field) for field in type(network).__annotations__ if field not in ("parent", "name")
    }
    digest = hashlib.sha256(repr(settings).encode())
    for weight in jax.tree.leaves(params):
        digest.update(np.ascontiguousarray(weight).data)
    return digest.hexdigest()[:32]
