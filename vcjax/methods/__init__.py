"""Ways to detect parts. The public names are those needed to write another."""

from vcjax.methods.base import Driver, Evidence, Method, Sample, TrainingSet
from vcjax.methods.decoding import PartMaps

__all__ = ["Driver", "Evidence", "Method", "PartMaps", "Sample", "TrainingSet"]
