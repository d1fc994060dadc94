"""What the question loop needs of a method. Boxes are corners, in pixels of the upright photo."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from jaxtyping import Bool, Float, Int

from vcjax.asking.pool import Subject
from vcjax.data.example import Box
from vcjax.methods.base import Params

THRESHOLD = 0.5


class Lesson(NamedTuple):
    """What is known of one part on one subject. With no boxes it is absent."""

    boxes: tuple[Box, ...]
    template: int | None
    mirrored: bool = False


Lessons = Mapping[int, Lesson]  # By their subject's index in the pool, oldest first.


@dataclasses.dataclass(frozen=True)
class Predictions:
    """A model's opinion of some subjects.

    Attributes:
        boxes: The candidates for the part, strongest first.
        scores: From 0 to 1. The model stands by those from `THRESHOLD` up, and 0 marks padding.
        templates: The number of the strongest candidate's template.
        mirrored: Whether it faces the other way from that template.
    """

    boxes: Float[np.ndarray, "subjects candidates 4"]
    scores: Float[np.ndarray, "subjects candidates"]
    templates: Int[np.ndarray, " subjects"]
    mirrored: Bool[np.ndarray, " subjects"]

    def believed(self, index: int) -> Float[np.ndarray, "_boxes 4"]:
        return self.boxes[index][self.scores[index] >= THRESHOLD]


class Finder(Protocol):
    """Holds the features of some subjects, so that one model after another can be tried on them."""

    def find(self, model: Params) -> Predictions: ...


class Learner(Protocol):
    """A method, bound to a pool. What it returns depends on the lessons alone, not on the calls before."""

    def fit(self, lessons: Lessons) -> tuple[Params, Predictions]:
        """A model, and its predictions on the pool. At least one lesson has a box."""

    def gains(self, lessons: Lessons) -> Float[np.ndarray, " subjects"]:
        """How much an answer about each subject should teach. There may be no lessons yet."""

    def finder(self, subjects: Sequence[Subject]) -> Finder:
        """A finder for this learner's models, on other subjects."""
