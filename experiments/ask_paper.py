"""The And-Or graph paper's experiments: heads in CUB-200-2011, PASCAL-Part and ILSVRC 2013 DET Animal-Part.

    vcjax run --config=experiments/ask_paper.py:cub --config.experiment.data=CUB_200_2011 --workdir runs/cub

The other modes are `pascal-part` and `animal-part`. None has been run on the whole data set.
CUB's parts are points, for which only the distance means anything. An object's features take 16 MB of the cache, so
each split is thinned to 500 photos; --config.experiment.limit=0 takes all of them.
"""

from ml_collections import ConfigDict

_DATA_SETS = {
    "cub": {"part": "forehead", "pool": "train", "test": "test"},
    "pascal-part": {
        "part": "head",
        "categories": ("bird", "cat", "cow", "dog", "horse", "sheep"),
        "pool": "train",
        "test": "val",
    },
    "animal-part": {"part": "head", "pool": "", "test": ""},
}


def get_config(mode: str = "cub") -> ConfigDict:
    config = ConfigDict({"experiment": {"kind": "questions", "aog_backbone": "vgg16", "limit": 500}})
    if mode == "quick":
        config.questions = ConfigDict({"part": "front_window"})
        config.experiment.update(data="", methods=("aog", "mean_box"), aog_backbone="", questions=2, seeds=(0,))
        return config
    choices = dict(_DATA_SETS[mode])
    config.questions = ConfigDict({"part": choices.pop("part")})
    config.experiment.update(data=mode, **choices)
    return config
