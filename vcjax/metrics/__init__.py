"""Scores for detections."""

from vcjax.metrics.precision import average_precision, match, precision_recall

__all__ = ["average_precision", "match", "precision_recall"]
