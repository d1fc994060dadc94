"""Ways to detect parts. The public names are those needed to write another."""

from vcjax.methods.base import Driver, Evidence, Method, PartMaps, Sample, TrainingSet

__all__ = ["Driver", "Evidence", "Method", "PartMaps", "Sample", "TrainingSet"]
