"""The part of a report in which to find where a detector is wrong: every photo, with a verdict on each detection."""

from vcjax.report.review.building import MOST_EXPLAINED, add_review, correcting
from vcjax.report.review.verdicts import judge, worst_first

__all__ = ["MOST_EXPLAINED", "add_review", "correcting", "judge", "worst_first"]
