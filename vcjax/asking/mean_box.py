"""The baseline that never looks at a photo: the part lies where it lay, on average, in the answers."""

from collections.abc import Sequence

import numpy as np

from vcjax.asking.learner import Lessons, Predictions
from vcjax.asking.pool import Subject
from vcjax.geometry import boxes
from vcjax.methods.base import Params


class MeanBoxLearner:
    """It is its own finder."""

    def __init__(self, pool: Sequence[Subject]) -> None:
        regions = np.array([subject.region for subject in pool])
        self._origins, self._sizes = np.tile(regions[:, :2], 2), np.tile(boxes.sizes(regions), 2)

    def finder(self, subjects: Sequence[Subject]) -> "MeanBoxLearner":
        return MeanBoxLearner(subjects)

    def fit(self, lessons: Lessons) -> tuple[Params, Predictions]:
        placed = [(box - self._origins[i]) / self._sizes[i] for i, answer in lessons.items() for box in answer.boxes]
        model = {"box": np.mean(placed, axis=0)}
        return model, self.find(model)

    def gains(self, lessons: Lessons) -> np.ndarray:
        return np.zeros(len(self._sizes))

    def find(self, model: Params) -> Predictions:
        found, ones = self._origins + model["box"] * self._sizes, np.ones(len(self._sizes), int)
        return Predictions(found[:, None], ones[:, None].astype(float), ones, ones == 0)
