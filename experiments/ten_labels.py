"""Ten labelled cars, alone and with unlabelled photos: mAP on car-bench, clear and under occlusion.

    vcjax run --config=experiments/ten_labels.py --workdir runs/ten-labels

Add :all to the file's name to learn from all 400 labelled photos instead, and --config.sweep.train.paste=True,False
to set the paper's protocol beside ours. docs/results.md has figures.
"""

from ml_collections import ConfigDict

_BENCH = "bench:car-bench"


def get_config(mode: str = "") -> ConfigDict:
    tests = tuple(f"{_BENCH}/{split}" for split in ("test", "test-l5", "test-l9"))
    config = ConfigDict({"experiment": {"kind": "training", "tests": tests}})
    if mode == "all":
        config.experiment.data = f"{_BENCH}/train"
    elif mode == "quick":
        config.experiment.tests = ()
        config.update(concepts={"count": 32}, train={"holdout": 0.0, "views": 1}, learned_votes={"steps": 20})
    else:
        draws = tuple(f"{_BENCH}/ten-{draw}" for draw in "abc")
        config.sweep = ConfigDict({"data": {"unlabelled": ("", f"{_BENCH}/train")}, "experiment": {"data": draws}})
    return config
