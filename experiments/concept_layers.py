"""Section 4.4 on car-bench: concepts of pool3, pool4 and pool5 as detectors, from 100 training photos.

vcjax run --config=experiments/concept_layers.py --workdir runs/layers

3 CPU-minutes, features included. mAP: pool3 21.6, pool4 41.5, pool5 41.1.
"""

from ml_collections import ConfigDict


def get_config(mode: str = "") -> ConfigDict:
    config = ConfigDict({"experiment": {"kind": "concept_sweep", "data": "bench:car-bench"}})
    config.experiment.layers = ("pool3", "pool4", "pool5")
    config.update(backbone={"name": "vgg16"}, concepts={"count": 128, "border": 32}, train={"photos": 100})
    if mode == "quick":
        config.experiment.update(data="", layers=("block1", "norm"))
        config.update(backbone={"name": "dinov2_small"}, concepts={"count": 16})
    return config
