"""Figs. 13 to 15 on car-bench, and whether the explanations of voting and learned votes tell the truth.

    vcjax run --config=experiments/explanations.py --workdir runs/comparison

It reuses the models of experiments/comparison.py, if it has the same workdir.
5 CPU-minutes with those models. The occlusion score has an AUROC of 0.999 for both methods.
"""

from ml_collections import ConfigDict


def get_config(mode: str = "") -> ConfigDict:
    config = ConfigDict({"experiment": {"kind": "explanations", "data": "bench:car-bench"}})
    if mode == "quick":
        config.experiment.update(data="", tests=("test", "hidden"), methods=("voting",), photos=3)
        config.update(concepts={"count": 32})
    return config
