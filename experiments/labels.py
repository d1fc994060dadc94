"""A sweep on car-bench: mAP against the number of labelled photos, clear and under occlusion, over three seeds.

    vcjax run --config=experiments/labels.py --workdir runs/labels

For your own photos add --config.experiment.data=TRAIN --config.experiment.tests=TEST. It has been run only in its
quick mode.
"""

from ml_collections import ConfigDict

_BENCH = "bench:car-bench"


def get_config(mode: str = "") -> ConfigDict:
    config = ConfigDict({"experiment": {"data": f"{_BENCH}/train", "tests": (f"{_BENCH}/test", f"{_BENCH}/test-l9")}})
    config.sweep = ConfigDict({"train": {"photos": (5, 10, 40)}, "seed": (0, 1, 2)})
    if mode == "quick":
        config.experiment.update(data="", tests=())
        config.sweep = ConfigDict({"train": {"photos": (1, 12)}})
        config.update(concepts={"count": 32}, train={"holdout": 0.0, "views": 1}, learned_votes={"steps": 20})
    return config
