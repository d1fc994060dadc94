"""The page on which a person answers questions, in a tab or in a notebook. It leaves all else to the loop."""

from vcjax.annotate.notebook import widget
from vcjax.annotate.server import serving

__all__ = ["serving", "widget"]
