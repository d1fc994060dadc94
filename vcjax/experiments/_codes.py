"""What the experiments on sparse codes share."""

import dataclasses
import functools
import operator
from collections.abc import Sequence

import jax
import numpy as np

from vcjax import extras
from vcjax.concepts import Dictionary, bernoulli, codes, unit
from vcjax.dictionaries import responses
from vcjax.features.extractor import Extractor
from vcjax.features.views import View
from vcjax.report.page import Section
from vcjax.runtime.progress import track

with extras.needed("This experiment"):
    from sklearn.cluster import KMeans
    from sklearn.metrics import normalized_mutual_info_score
    from sklearn.metrics.cluster import contingency_matrix

_GRID = (7, 7)
_SEEDS = 3


@dataclasses.dataclass(frozen=True)
class Encoded:
    """Views on one grid, by name: as binary codes, and as unit vectors of raw features to compare them with."""

    codes: dict[str, np.ndarray]
    vectors: dict[str, np.ndarray]


def threshold(views: Sequence[View], extractor: Extractor, dictionary: Dictionary) -> float:
    each = (responses.distances(dictionary, extractor.read(view)).reshape(-1, len(dictionary)) for view in views)
    return float(functools.reduce(operator.add, map(responses.firing_curve, each)).threshold())


def encode(views: Sequence[View], extractor: Extractor, dictionary: Dictionary, threshold: float) -> Encoded:
    extractor.prepare(views)
    each = [jax.device_get(_encode(dictionary, extractor.read(view), threshold)) for view in track(views, "Encoding")]
    return Encoded(*jax.tree.map(lambda *own: np.stack(own), *each))


@jax.jit
def _encode(dictionary: Dictionary, features: jax.Array, threshold: float) -> tuple[dict[str, jax.Array], ...]:
    distances, features = dictionary.distances(features), unit(features)
    bits = {"thresholded codes": codes.thresholded(distances, threshold), "one-hot codes": codes.one_hot(distances)}
    vectors = {
        "feature maps": jax.image.resize(features, (*_GRID, features.shape[-1]), "linear").ravel(),
        "mean features": features.mean(axis=(0, 1)),
    }
    return jax.tree.map(lambda code: codes.pooled(code, _GRID), bits), jax.tree.map(unit, vectors)


def add_clustering(section: Section, key: jax.Array, encoded: Encoded, truth: np.ndarray, blur: float) -> None:
    """A table of how well clusters, as many as there are classes, agree with the classes."""
    k, keys = len(np.unique(truth)), jax.random.split(key, _SEEDS)
    found = {
        f"k-means, {name}": [KMeans(k, n_init=4, random_state=seed).fit_predict(x) for seed in range(_SEEDS)]
        for name, x in encoded.vectors.items()
    } | {
        f"Bernoulli mixture, {name}": [bernoulli.fit_mixture(key, bits, k, blur=blur).labels for key in keys]
        for name, bits in encoded.codes.items()
    }
    found["chance"] = [np.random.default_rng(seed).permutation(truth) for seed in range(_SEEDS)]

    def agreement(labels: np.ndarray) -> tuple[float, float]:
        return contingency_matrix(truth, labels).max(axis=0).sum() / len(truth), normalized_mutual_info_score(
            truth, labels
        )

    rows = [[name, *100 * np.mean([*map(agreement, np.array(runs))], axis=0)] for name, runs in found.items()]
    section.table("clusters", f"{k} clusters, over {_SEEDS} seeds", ["clustering", "purity", "NMI"], rows)
