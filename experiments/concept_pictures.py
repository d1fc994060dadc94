"""Figs. 6, 7, 8 and 16 on car-bench: concepts, their coverage, their means, and how often they fire.

vcjax run --config=experiments/concept_pictures.py --workdir runs/pictures

For all three layers of Fig. 6 add --config.experiment.layers=pool3,pool4,pool5.

38 CPU-seconds from cached features. The threshold of Fig. 16 is 0.69.
"""

from ml_collections import ConfigDict


def get_config(mode: str = "") -> ConfigDict:
    config = ConfigDict({"experiment": {"kind": "concept_pictures", "data": "bench:car-bench"}})
    config.update(backbone={"name": "vgg16"}, concepts={"count": 200, "border": 32})
    if mode == "quick":
        config.experiment.data = ""
        config.update(backbone={"name": "dinov2_small"}, concepts={"count": 16})
    return config
