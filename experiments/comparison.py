"""Tables 3 and 4 on car-bench: the paper's methods, Faster R-CNN and learned votes, as occlusion grows.

    vcjax run --config=experiments/comparison.py --workdir runs/comparison

Add --config.experiment.peer=FOLDER for the results of experiments/peers/faster_rcnn.py.

About 15 CPU-minutes from cached features at known scale; the unknown-scale column has not been timed.
mAP from clear to 60-80% hidden: learned votes 96.1 to 69.7, voting 74.1 to 30.8, SVM 70.1 to 26.7.
"""

from ml_collections import ConfigDict


def get_config(mode: str = "") -> ConfigDict:
    config = ConfigDict({"experiment": {"kind": "comparison", "data": "../shared/data/car-bench"}})
    if mode == "quick":
        config.experiment.update(data="", tests=("test", "hidden"), unknown_scale=("scenes",), supporting=(10,))
        config.update(concepts={"count": 32}, train={"views": 1}, scale={"sides": (224,)}, learned_votes={"steps": 20})
    return config
