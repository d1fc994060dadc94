"""Turning a method's raw scores into probabilities that mean the same for every part (Platt scaling)."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from vcjax import metrics
from vcjax.detection.evaluation import Ranking

# How far a part's log-slope and intercept may stray from those of all parts. A rare part then borrows from the rest.
_SLOPE_DEVIATION = 0.4
_INTERCEPT_DEVIATION = 1.0
_WIDE = 4.0
_OF_THRESHOLD_IN_DOUBT = 0.25
_FAR = 20  # Log-odds beyond which the curve flattens more gently, or float64 would round distinct scores to 0 or 1.


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Calibration:
    """A rising curve for each part, so it changes no part's AP, and the threshold with the best F1 over all parts."""

    slopes: Float[Any, " parts"]
    intercepts: Float[Any, " parts"]
    threshold: float = dataclasses.field(default=0.5, metadata={"static": True})

    @classmethod
    def none(cls, parts: int) -> "Calibration":
        """Takes raw scores for log-odds."""
        return cls(np.ones(parts), np.zeros(parts))

    def logits(self, parts: Any, scores: Any) -> Any:
        xp = scores.__array_namespace__()
        return xp.asarray(self.slopes)[parts] * scores + xp.asarray(self.intercepts)[parts]

    def doubted(self, logits: Any, doubt: Any) -> Any:
        """Scales the probabilities down, so far at a doubt of 1 that none reaches the threshold.

        It goes no further, since an object that is almost wholly hidden is doubted too, and AP still needs its parts.
        """
        xp = logits.__array_namespace__()
        kept = 1 - doubt * (1 - _OF_THRESHOLD_IN_DOUBT * self.threshold)
        lowered = xp.log(kept) - xp.logaddexp(-logits, xp.log(xp.maximum(1 - kept, 1e-30)))
        return xp.where(doubt > 0, lowered, logits)

    def raw(self, probability: float) -> Float[Any, " parts"]:
        """The raw score at which each part has a probability."""
        return (math.log(probability / (1 - probability)) - self.intercepts) / self.slopes

    def __call__(self, parts: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return probabilities(self.logits(parts, scores))

    @classmethod
    def fit(cls, rankings: Sequence[Ranking], trust: float = 1.0) -> "Calibration":
        """A hit counts as right only with a chance of `trust`."""
        import scipy.optimize  # Slow to import, and only training needs it.

        count = len(rankings)
        parts = np.repeat(np.arange(count), [len(ranking.scores) for ranking in rankings])
        scores, hits = np.concatenate([r.scores for r in rankings]), np.concatenate([r.hits for r in rankings])
        if not hits.any():
            return cls.none(count)
        centre, spread = scores[hits].mean(), scores.std() or 1.0
        deviations = np.repeat([[_SLOPE_DEVIATION], [_INTERCEPT_DEVIATION]], count + 1, axis=1)
        deviations[:, -1] = _WIDE  # The last column is what all parts share.

        def curves(flat: np.ndarray) -> "Calibration":
            terms = flat.reshape(2, -1) * deviations
            log_slopes, intercepts = terms[:, :-1] + terms[:, -1:]
            slopes = np.exp(log_slopes) / spread
            return cls(slopes, intercepts - slopes * centre)

        def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
            """With its gradient."""
            curve = curves(flat)
            logits = curve.logits(parts, scores)
            errors = scipy.special.expit(logits) - trust * hits
            own = np.array(
                [np.bincount(parts, by, count) for by in (errors * curve.slopes[parts] * (scores - centre), errors)]
            )
            gradient = (np.c_[own, own.sum(1)] * deviations).ravel() + flat
            return np.sum(np.logaddexp(0, logits) - trust * hits * logits) + flat @ flat / 2, gradient

        start = np.zeros(deviations.size)
        fitted = curves(scipy.optimize.minimize(loss, start, jac=True, bounds=[(-10, 10)] * len(start)).x)
        threshold = _best_threshold(
            fitted(parts, scores), hits, sum(max(own.total, own.hits.sum()) for own in rankings)
        )
        return dataclasses.replace(fitted, threshold=threshold)


def probabilities(logits: np.ndarray) -> np.ndarray:
    logits = np.where(abs(logits) > _FAR, np.sign(logits) * (_FAR + np.log1p(abs(abs(logits) - _FAR))), logits)
    return 1 / (1 + np.exp(-logits.astype(float)))


def log_odds(scores: np.ndarray) -> np.ndarray:
    """The inverse of `probabilities`."""
    logits = np.log(scores) - np.log1p(-scores)
    return np.where(abs(logits) > _FAR, np.sign(logits) * (_FAR + np.expm1(abs(logits) - _FAR)), logits)


def _best_threshold(scores: np.ndarray, hits: np.ndarray, total: int) -> float:
    """Half the best F1, which is the threshold that attains it when scores are probabilities.

    The score at which the best F1 happens to fall is far noisier on a few photos.
    """
    precision, recall, _ = metrics.precision_recall(scores, hits, total)
    return float(np.max(precision * recall / np.maximum(precision + recall, 1e-12)))
