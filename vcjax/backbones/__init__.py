"""Pretrained vision networks, as feature maps on a lattice.

>>> net = load("vgg16", layer="pool4")  # doctest: +SKIP
>>> net(images).shape  # from uint8 (n, 224, 448, 3)  # doctest: +SKIP
(n, 14, 28, 512)
"""

from vcjax.backbones.backbone import Backbone, FeatureMap
from vcjax.backbones.catalog import NAMES, build, load
from vcjax.backbones.network import Layer, Network
from vcjax.backbones.precision import fastest_precision, has_fast_bfloat16

__all__ = [
    "NAMES",
    "Backbone",
    "FeatureMap",
    "Layer",
    "Network",
    "build",
    "fastest_precision",
    "has_fast_bfloat16",
    "load",
]
