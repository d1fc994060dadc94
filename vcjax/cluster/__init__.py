"""Clustering of feature vectors (sections 4.2 and 4.3)."""

from vcjax.cluster import kmeans, merge, stream, vmf

__all__ = ["kmeans", "merge", "stream", "vmf"]
