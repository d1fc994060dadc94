"""How long a person waits for the next question, from the moment that the page sends an answer.

    python experiments/benchmarks/questions.py

The wait does not depend on what the photos show, so random features of the real shapes stand in for cached ones. Each
method gets a pool of 500. The graph's responses need 4 GB of disk for as long as this runs.
"""

import argparse
import math
import statistics
import tempfile
import threading
import time
import types
from pathlib import Path

import numpy as np
import timing

from vcjax.annotate.app import create_app
from vcjax.asking.answers import AnswerStore
from vcjax.asking.graph_learner import GraphLearner
from vcjax.asking.learner import Learner
from vcjax.asking.loop import QuestionLoop, guesser_of
from vcjax.asking.marks import Mark, Shape
from vcjax.asking.pool import Subject
from vcjax.asking.probe_learner import ProbeLearner
from vcjax.data import Photo
from vcjax.features.views import View
from vcjax.geometry import Lattice
from vcjax.methods.asked import Graph

ANSWERS, SECONDS_TO_ANSWER = 8, 3
DINOV2_SMALL = {"norm": (16, 384)}
VGG16 = {f"conv{s}_{i}": (2 ** (s - 1), 256 if s == 3 else 512) for s in (3, 4, 5) for i in (1, 2, 3)}


class RandomFeatures:
    """Stands in for an extractor whose layers have the given strides and channels."""

    cache = types.SimpleNamespace(limit=math.inf)

    def __init__(self, layers: dict[str, tuple[int, int]]) -> None:
        self._layers, self.layers = layers, tuple(layers)
        self._noise = np.random.default_rng(0).standard_normal(2**21).astype(np.float16)

    def prepare(self, views: list[View]) -> None:
        pass

    def lattice(self, layer: str = "") -> Lattice:
        return Lattice(self._layers[layer or self.layers[0]][0], 100)

    def channels(self, layer: str = "") -> int:
        return self._layers[layer or self.layers[0]][1]

    def shape(self, view: View, layer: str = "") -> tuple[int, int]:
        return self.lattice(layer).shape(*view.size)

    def read(self, view: View, layer: str = "") -> np.ndarray:
        shape = (*self.shape(view, layer), self.channels(layer))
        return self._noise[hash(view.key) % 2**20 :][: math.prod(shape)].reshape(shape)


def waits(pool: list[Subject], learner: Learner, parts: int) -> list[float]:
    """The median and the worst seconds, and how many answers the guesses were behind on average. The first answer,
    which compiles, is left out: `vcjax ask` does that before it serves the page."""
    laps, behind = [], []
    with tempfile.TemporaryDirectory() as folder:
        shapes: dict[str, Shape] = {f"part {number}": "box" for number in range(parts)}
        loop = QuestionLoop(shapes, pool, learner, AnswerStore(Path(folder, "answers")), active=True, seed=0)
        loop.correct(loop.next(), [Mark(part, (2, 2, 7, 9)) for part in shapes])
        client = create_app(loop, threading.Lock(), token=None).test_client()
        state = client.get("/api/state").json
        for count in range(ANSWERS):
            time.sleep(SECONDS_TO_ANSWER)
            marks = [{"part": part, "box": [2, 2 + at / 9, 8 + count / 4, 9]} for at, part in enumerate(shapes)]
            reply = {name: state[name] for name in ("part", "parts", "revision")} | {"key": state["question"]["key"]}
            reply |= {"verdict": "marks", "marks": marks, "offered": [], "mirrored": False}
            clock = time.perf_counter()
            state = client.post("/api/answer", json=reply | {"template": 1 if count % 3 else "new"}).json
            laps.append(time.perf_counter() - clock)
            behind.append(state["answers"] - state["question"]["source"]["answers"])
        guesser_of(loop).stop()
    return [statistics.median(laps), max(laps), statistics.mean(behind)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pool", type=int, default=500)
    parser.add_argument("--only", default="", help="the start of the names of the rows to run")
    args = parser.parse_args()
    pixels = np.random.default_rng(0).integers(256, size=(args.pool, 16, 16, 3), dtype=np.uint8)
    pool = [Subject(Photo.from_array(image), (0, 0, 16, 16)) for image in pixels]
    learners = {
        "probe": lambda: ProbeLearner(RandomFeatures(DINOV2_SMALL), pool, uncropped=False),
        "probe, 18 parts": lambda: ProbeLearner(RandomFeatures(DINOV2_SMALL), pool, uncropped=False),
        "probe, scale.search": lambda: ProbeLearner(RandomFeatures(DINOV2_SMALL), pool, uncropped=True),
        "aog": lambda: GraphLearner(RandomFeatures(VGG16), pool, Graph()),
    }
    chosen = {name: make for name, make in learners.items() if name.startswith(args.only)}
    rows = [[name, *waits(pool, make(), 18 if "parts" in name else 1)] for name, make in chosen.items()]
    title = f"Seconds to the next question in a pool of {args.pool} ({timing.hardware()})"
    timing.print_table(title, ["method", "median", "worst", "answers behind"], rows)


if __name__ == "__main__":
    main()
