"""Ten questions about each of three parts of cars, and no labels: AP on car-bench, clear and under occlusion.

vcjax run --config=experiments/ten_questions.py --workdir runs/ten-questions
"""

from ml_collections import ConfigDict

_BENCH = "bench:car-bench"


def get_config(mode: str = "") -> ConfigDict:
    tests = tuple(f"{_BENCH}/{split}" for split in ("test", "test-l5", "test-l9"))
    config = ConfigDict({"experiment": {"data": f"{_BENCH}/train", "tests": tests, "questions": 10}})
    config.sweep = ConfigDict({"questions": {"part": ("wheel", "front_light", "front_door")}})
    if mode == "quick":
        config.experiment.update(data="", tests=(), questions=3)
        config.sweep.questions.part = ("wheel",)
        config.update(concepts={"count": 32}, train={"holdout": 0.0, "views": 1}, learned_votes={"steps": 30})
    return config
