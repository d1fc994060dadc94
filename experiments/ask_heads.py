"""Heads on head-bench: localisation against questions and boxes drawn, in active and in random order.

    vcjax run --config=experiments/ask_heads.py --workdir runs/ask-heads

The graph's features take 16 GB of the cache. --config.experiment.methods=probe,mean_box leaves it out, and
--config.experiment.aog_weights=FILE names local VGG-16 weights.

20 CPU-minutes from cached features. PCP after 20 questions: probe 97.0, aog 63.6, mean box 9.1.
"""

from ml_collections import ConfigDict


def get_config(mode: str = "") -> ConfigDict:
    config = ConfigDict({"questions": {"part": "head"}})
    config.experiment = ConfigDict(
        {
            "kind": "questions",
            "data": "bench:head-bench/{}",
            "categories": ("bird", "cat", "cattle", "dog", "horse", "sheep"),
            "aog_backbone": "vgg16",
        }
    )
    if mode == "quick":
        config.questions.part = "wheel"
        config.experiment.update(data="", methods=("probe", "mean_box"), questions=4, seeds=(0, 1))
    return config
