"""Visual concepts: dictionaries, and what is built on them."""

from vcjax.concepts import bernoulli, codes, detectors, fewshot
from vcjax.concepts.dictionary import Dictionary, unit

__all__ = ["Dictionary", "bernoulli", "codes", "detectors", "fewshot", "unit"]
