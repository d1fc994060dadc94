"""Reads photos and their labels, from any supported form, into one example type."""

from vcjax.data.example import Dataset, Example, Label
from vcjax.data.export import write_coco
from vcjax.data.loading import load
from vcjax.data.photo import Photo
from vcjax.data.tfds_builder import write_tfds

__all__ = ["Dataset", "Example", "Label", "Photo", "load", "write_coco", "write_tfds"]
