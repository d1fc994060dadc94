"""Section 6 on head-bench: six animals told apart by their sparse codes, from one example, from five, and from none.

vcjax run --config=experiments/codes_fewshot.py --workdir runs/fewshot

3 CPU-minutes from cached features. Nearest neighbour on one-hot codes: 86.0% from one example, 92.1% from five.
"""

from ml_collections import ConfigDict


def get_config(mode: str = "") -> ConfigDict:
    config = ConfigDict({"experiment": {"kind": "concept_fewshot", "data": "bench:head-bench"}})
    # Chosen on the pool. Animals vary so much in pose that position is best ignored.
    config.experiment.update(splits=("pool", "test"), tolerance=6, blur=6.0)
    config.update(concepts={"count": 200}, train={"resolution": 256})
    if mode == "quick":
        config.experiment.update(data="", ways=2, shots=(1,), queries=2, episodes=20)
        config.concepts.count = 16
    return config
