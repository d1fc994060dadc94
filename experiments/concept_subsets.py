"""Figs. 9 to 12 on car-bench: each concept's best single part, against its best subset of up to four.

    vcjax run --config=experiments/concept_subsets.py --workdir runs/subsets

For VehicleSemanticPart add --config.data.object=car --config.experiment.data=ROOT.

46 CPU-seconds from cached features. Mean AP: 33.0 for the best part, and 48.6 for the best subset.
"""

from ml_collections import ConfigDict


def get_config(mode: str = "") -> ConfigDict:
    config = ConfigDict({"experiment": {"kind": "concept_detectors", "data": "bench:car-bench", "subsets": True}})
    config.update(backbone={"name": "vgg16"}, concepts={"border": 32})
    if mode == "quick":
        config.experiment.data = ""
        config.update(backbone={"name": "dinov2_small"}, concepts={"count": 16})
    return config
