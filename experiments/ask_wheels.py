"""Wheels in uncropped photos that have no, one or several of them: AP on the photos that were not asked about.

    vcjax run --config=experiments/ask_wheels.py --workdir runs/ask-wheels

It asks in active order once and in random order for each seed.

3 CPU-minutes, features included. AP after 20 questions: 79.6 in active order, and 71.6 in random order.
"""

from ml_collections import ConfigDict


def get_config(mode: str = "") -> ConfigDict:
    config = ConfigDict({"questions": {"part": "wheel"}, "scale": {"search": True}})
    config.experiment = ConfigDict({"kind": "questions_uncropped", "data": "bench:car-bench/test-scaled"})
    if mode == "quick":
        config.scale.search = False
        config.experiment.update(data="", questions=(2,), seeds=(0,))
    return config
