"""Section 4.3: vc-neurons trained with the backbone and a classifier collapse, unless features repel each other.

vcjax run --config=experiments/vc_neurons.py --workdir runs/vc-neurons

6 CPU-minutes. Of 32 concepts, 1.0 are still told apart with Eq. 4 alone, and 10.8 with repulsion.
"""

from ml_collections import ConfigDict


def get_config(mode: str = "") -> ConfigDict:
    config = ConfigDict({"experiment": {"kind": "vc_neurons", "data": "bench:head-bench"}})
    if mode == "quick":
        config.experiment.update(data="", concepts=4, side=32, steps=20, backbone_rate=1e-3)
    return config
