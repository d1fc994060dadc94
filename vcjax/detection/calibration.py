"""Turning a method's raw scores into probabilities that mean the same for every part (Platt scaling)."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from vcjax import metrics
from vcjax.detection.evaluation import Ranking

# How far a part's log-slope and intercept may stray from those of all parts. A rare part then borrows from the rest.
_SLOPE_DEVIATION = 0.4
_INTERCEPT_DEVIATION = 1.0
_WIDE = 4.0


@dataclasses.dataclass(frozen=True)
class Calibration:
    """A rising curve for each part, so it changes no part's AP, and the threshold with the best F1 over all parts."""

    slopes: tuple[float, ...]
    intercepts: tuple[float, ...]
    threshold: float

    def __call__(self, parts: np.ndarray, scores: np.ndarray) -> np.ndarray:
        logits = np.take(self.slopes, parts) * scores.astype(float) + np.take(self.intercepts, parts)
        # Far out, the curve flattens more gently, or float64 would round distinct scores to 0 or 1.
        logits = np.where(abs(logits) > 20, np.sign(logits) * (20 + np.log1p(abs(abs(logits) - 20))), logits)
        return 1 / (1 + np.exp(-logits))

    @classmethod
    def fit(cls, rankings: Sequence[Ranking]) -> "Calibration":
        import scipy.optimize  # Slow to import, and only training needs it.

        count = len(rankings)
        parts = np.repeat(np.arange(count), [len(ranking.scores) for ranking in rankings])
        scores, hits = np.concatenate([r.scores for r in rankings]), np.concatenate([r.hits for r in rankings])
        if not hits.any():
            return cls((1.0,) * count, (0.0,) * count, 0.5)
        centre, spread = scores[hits].mean(), scores.std() or 1.0
        standard = (scores - centre) / spread
        deviations = np.repeat([[_SLOPE_DEVIATION], [_INTERCEPT_DEVIATION]], count + 1, axis=1)
        deviations[:, -1] = _WIDE  # The last column is what all parts share.

        def curves(flat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            terms = flat.reshape(2, -1) * deviations
            log_slopes, intercepts = terms[:, :-1] + terms[:, -1:]
            return np.exp(log_slopes), intercepts

        def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
            slopes, intercepts = curves(flat)
            logits = slopes[parts] * standard + intercepts[parts]
            errors = np.exp(-np.logaddexp(0, -logits)) - hits
            own = np.stack([np.bincount(parts, errors * standard, count) * slopes, np.bincount(parts, errors, count)])
            gradient = np.concatenate([own, own.sum(axis=1, keepdims=True)], axis=1) * deviations
            return np.sum(np.logaddexp(0, logits) - hits * logits) + flat @ flat / 2, gradient.ravel() + flat

        start = np.zeros(deviations.size)
        slopes, intercepts = curves(scipy.optimize.minimize(loss, start, jac=True, bounds=[(-10, 10)] * len(start)).x)
        fitted = cls(tuple((slopes / spread).tolist()), tuple((intercepts - slopes * centre / spread).tolist()), 0.5)
        threshold = _best_threshold(fitted(parts, scores), hits, sum(ranking.total for ranking in rankings))
        return dataclasses.replace(fitted, threshold=threshold)


def _best_threshold(scores: np.ndarray, hits: np.ndarray, total: int) -> float:
    """Half the best F1, which is the threshold that attains it when scores are probabilities.

    The score at which the best F1 happens to fall is far noisier on a few photos.
    """
    precision, recall, _ = metrics.precision_recall(scores, hits, total)
    return float(np.max(precision * recall / np.maximum(precision + recall, 1e-12)))
