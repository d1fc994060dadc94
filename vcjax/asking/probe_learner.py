"""`method=probe`: a light model on a pool, fitted afresh after each answer."""

import functools
import operator
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from vcjax.asking.learner import Lesson, Lessons, Predictions
from vcjax.asking.pool import Subject
from vcjax.asking.probe_finder import ProbeFinder, looks_of, read_cells, view_of
from vcjax.features.extractor import Extractor
from vcjax.methods.asked import CANDIDATES, CROPPED_CELLS, UNCROPPED_CELLS
from vcjax.methods.base import Params
from vcjax.probe import questions, refinement, ridge
from vcjax.probe.blobs import Blobs
from vcjax.probe.cells import collect_scatter, fit_basis

_DIMENSIONS = 256
_MOST_BOXES = 100
_SAMPLED = 128  # Photos that the basis is fitted on.
_REFINED = 64  # The latest answers, from which boxes learn their corrections.
# The strength from which a blob is believed, as a share of the answered parts' own.
_LENIENT, _EVEN, _STRICT = 0.1, 0.55, 1.5


class ProbeLearner:
    """Reduces the pool's features once, after which a fit is one small linear system and one pass over them.

    Args:
        extractor: Its first layer is the probe's.
        pool: The subjects to learn from.
        uncropped: Whether objects may be small in their photos, which are then looked at more closely.
    """

    def __init__(self, extractor: Extractor, pool: Sequence[Subject], *, uncropped: bool) -> None:
        self._extractor = extractor
        self._cells = UNCROPPED_CELLS if uncropped else CROPPED_CELLS
        extractor.prepare([view_of(subject, self._cells) for subject in pool])
        sample = [view_of(subject, self._cells) for subject in sorted(pool, key=lambda subject: subject.key)[:_SAMPLED]]
        scatter = functools.reduce(jnp.add, map(collect_scatter, read_cells(extractor, sample, self._cells)))
        self._basis = fit_basis(scatter, dimensions=_DIMENSIONS)
        self._finder = self.finder(pool)
        self._fitted: tuple[list[tuple[int, Lesson]], np.ndarray, Blobs] | None = None

    def finder(self, subjects: Sequence[Subject]) -> ProbeFinder:
        return ProbeFinder(self._extractor, subjects, self._basis, self._cells)

    def fit(self, lessons: Lessons) -> tuple[Params, Predictions]:
        weights, blobs = self._blobs(lessons)
        present = [index for index, answer in lessons.items() if answer.boxes]
        look = blobs.descriptors[:, 0].mean(0)
        recent = np.resize(present[-_REFINED:], _REFINED)  # A fixed length compiles once. The repeats get no boxes.
        answered = np.zeros((_REFINED, _MOST_BOXES, 4), np.float32)
        answered[: len(present)] = [self._boxes(index, lessons[index]) for index in present[-_REFINED:]]
        corrections = refinement.fit(jax.tree.map(lambda leaf: leaf[recent], blobs), answered[:, :CANDIDATES], look)
        model = {
            "basis": vars(self._basis),
            "weights": weights,
            "refinement": vars(jax.device_get(corrections)),
            "cuts": _cuts(lessons) * blobs.strengths[present, 0].mean().clip(1e-3),
            "examples": {
                "looks": looks_of(blobs, look)[present],
                "templates": np.array([lessons[index].template for index in present]),
                "mirrored": np.array([lessons[index].mirrored for index in present]),
            },
        }
        return model, self._finder.interpret(model, blobs)

    def gains(self, lessons: Lessons) -> np.ndarray:
        asked = np.isin(np.arange(len(self._finder.views)), list(lessons))
        present = [index for index, answer in lessons.items() if answer.boxes]
        if not present:
            grams = np.concatenate([questions.small_grams(block) for block in self._finder.blocks])
            return np.asarray(questions.opening_gains(grams[: len(asked)], asked))
        best = jax.tree.map(lambda leaf: leaf[:, 0], self._blobs(lessons)[1])
        return np.asarray(questions.refinement_gains(best, best.strengths[present].mean().clip(1e-3), asked))

    def _blobs(self, lessons: Lessons) -> tuple[np.ndarray, Blobs]:
        if self._fitted is None or self._fitted[0] != list(lessons.items()):
            stats = (
                ridge.collect_stats(self._finder.cells(i), self._boxes(i, answer)) for i, answer in lessons.items()
            )
            weights = np.asarray(ridge.solve(functools.reduce(_add, stats)))
            self._fitted = list(lessons.items()), weights, self._finder.blobs(weights)
        return self._fitted[1:]

    def _boxes(self, index: int, answer: Lesson) -> np.ndarray:
        boxes = self._finder.to_cells(index, np.reshape(answer.boxes[:_MOST_BOXES], (-1, 4)))
        return np.pad(boxes, ((0, _MOST_BOXES - len(boxes)), (0, 0))).astype(np.float32)


def _cuts(lessons: Lessons) -> np.ndarray:
    """The best blob is doubted only once the part has been absent, and others are believed once it has been several."""
    counts = [len(answer.boxes) for answer in lessons.values()]
    first, later = _EVEN if min(counts) == 0 else _LENIENT, _EVEN if max(counts) > 1 else _STRICT
    return np.array([first] + [later] * (CANDIDATES - 1), np.float32)


_add = jax.jit(operator.add)
