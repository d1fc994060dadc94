"""Visual concepts: dictionaries, and what is built on them."""

from vcjax.concepts.dictionary import Dictionary, unit

__all__ = ["Dictionary", "unit"]
