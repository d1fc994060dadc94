"""The page on which a person answers questions, and its server. It speaks HTTP, and leaves all else to the loop."""

from vcjax.annotate.server import serving

__all__ = ["serving"]
