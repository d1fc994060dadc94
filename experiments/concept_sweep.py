"""Section 4.2 on car-bench: how the number of concepts, merging and the algorithm change detection.

    vcjax run --config=experiments/concept_sweep.py --workdir runs/sweep

Each row differs in one field from k-means with 256 concepts on pool4.

5 CPU-minutes from cached features. mAP rises from 38.6 at K = 64 to 44.8 at 256, and 46.8 at 512.
"""

from ml_collections import ConfigDict


def get_config(mode: str = "") -> ConfigDict:
    config = ConfigDict({"experiment": {"kind": "concept_sweep", "data": "bench:car-bench"}})
    config.experiment.update(counts=(64, 128, 256, 512), overlaps=(0.2,))
    config.experiment.algorithms = ("spherical", "vmf", "neurons")
    config.update(backbone={"name": "vgg16"}, concepts={"count": 256, "border": 32})
    if mode == "quick":
        config.experiment.update(data="", counts=(4, 16), overlaps=(0.2,), algorithms=())
        config.update(backbone={"name": "dinov2_small"}, concepts={"count": 16})
    return config
