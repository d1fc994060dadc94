"""The vectors that the clustering benchmarks run on."""

import argparse

import numpy as np

from vcjax import data
from vcjax.config.options import BackboneOptions
from vcjax.features.extractor import Extractor
from vcjax.features.framing import frames


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--photos", help="any DATA; without it, synthetic vectors stand in")
    parser.add_argument("--vgg16-weights", default="", help="a local file; by default they come from the hub")


def load(args: argparse.Namespace, count: int) -> tuple[np.ndarray, str]:
    """Up to `count` float32 unit vectors of 512 dimensions, and what they are."""
    vectors = _pool4(args.photos, args.vgg16_weights, count) if args.photos else _synthetic(count)
    vectors = vectors.astype(np.float32)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return vectors, "pool4 vectors" if args.photos else "synthetic vectors"


def _pool4(photos: str, weights: str, count: int) -> np.ndarray:
    """Every cell of the first photos, in their order. Features are cached, so only the first run computes them."""
    extractor = Extractor.load(BackboneOptions("vgg16", weights, "pool4"))
    views = [view for example in data.load(photos).examples for view, _ in frames(example)]
    views = views[: 1 + np.searchsorted(np.cumsum([np.prod(extractor.shape(view)) for view in views]), count)]
    extractor.prepare(views)
    return np.concatenate([extractor.read(view).reshape(-1, 512) for view in views])[:count]


def _synthetic(count: int) -> np.ndarray:
    """Sparse, non-negative and without clear clusters, like pool4."""
    random = np.random.default_rng(0)
    latent = random.standard_normal((count, 24), np.float32) @ random.standard_normal((24, 512), np.float32)
    return np.maximum(latent - 4, 0)
