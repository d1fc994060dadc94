"""Tables 3 and 4 on car-bench: the paper's methods, Faster R-CNN and learned votes, as occlusion grows.

    vcjax run --config=experiments/comparison.py --workdir runs/comparison

Add --config.experiment.peer=FOLDER for the results of experiments/peers/faster_rcnn.py. For the paper's own data add
--config.experiment.data=ROOT --config.data.object=car --config.experiment.unknown_scale=test; that has not been run.

50 CPU-minutes; --config.experiment.unknown_scale= leaves out the slow search over scales.
mAP from clear to 60-80% hidden: voting 71.3 to 32.0, SVM 68.7 to 26.3.
"""

from ml_collections import ConfigDict


def get_config(mode: str = "") -> ConfigDict:
    config = ConfigDict({"experiment": {"kind": "comparison", "data": "bench:car-bench"}})
    if mode == "quick":
        config.experiment.update(data="", tests=("test", "hidden"), unknown_scale=("scenes",), supporting=(10,))
        config.update(concepts={"count": 32}, train={"views": 1}, scale={"sides": (224,)}, learned_votes={"steps": 20})
    return config
