"""Clustering of feature vectors (section 4.2)."""

from vcjax.cluster import kmeans

__all__ = ["kmeans"]
