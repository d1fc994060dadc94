"""Scores for detections."""

from vcjax.metrics.localization import Localization, localization
from vcjax.metrics.precision import average_precision, match, precision_recall

__all__ = ["Localization", "average_precision", "localization", "match", "precision_recall"]
