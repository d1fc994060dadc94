"""K-means and the von Mises-Fisher mixture as scikit-learn estimators, for pipelines and model selection.

>>> x = np.array([[1.0, 0.1], [1.0, -0.1], [0.1, 1.0], [-0.1, 1.0]])
>>> round(KMeans(2, random_state=0).fit(x).inertia_, 3)
0.04
>>> VonMisesFisherMixture(2, random_state=0).fit(x).weights_.round(3).tolist()
[0.5, 0.5]
"""

import dataclasses
import math
import warnings
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, Self

import jax
import numpy as np
import scipy.special
from numpy.typing import ArrayLike

from vcjax import extras
from vcjax.cluster import kmeans, vmf
from vcjax.errors import InputError

with extras.needed("vcjax.estimators"):
    from sklearn.base import (
        BaseEstimator,
        ClassNamePrefixFeaturesOutMixin,
        ClusterMixin,
        DensityMixin,
        TransformerMixin,
    )
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.metrics import euclidean_distances
    from sklearn.preprocessing import normalize
    from sklearn.utils import check_array, check_random_state, check_scalar
    from sklearn.utils.validation import check_is_fitted, validate_data

__all__ = ["KMeans", "VonMisesFisherMixture"]

RandomState = int | np.random.RandomState | None

_FLOATS = [np.float64, np.float32]
_LEAST_ROWS, _LEAST_COLUMNS = 256, 32
_MOST_ROWS_TO_PREDICT = 16384


def _weights(sample_weight: ArrayLike | None, n: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(n)
    weights = check_array(
        sample_weight, dtype=np.float64, ensure_2d=False, ensure_non_negative=True, input_name="sample_weight"
    )
    if weights.shape != (n,):
        raise InputError(f"sample_weight must have shape ({n},), one for each sample, not {weights.shape}.")
    if not weights.any():
        raise InputError("Every sample weight is zero.")
    return weights


def _padded(rows: np.ndarray, least: int = 0) -> np.ndarray:
    """Adds up to a fifth more rows, of zeros, so that folds of slightly different sizes compile once."""
    n = max(len(rows), least, _LEAST_ROWS)
    step = 2 ** (n.bit_length() - 3)
    return np.pad(rows.astype(np.float32), [(0, math.ceil(n / step) * step - len(rows))] + [(0, 0)] * (rows.ndim - 1))


def _training_set(x: np.ndarray, sample_weight: ArrayLike | None, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows, in a fixed order, and their weights: to scikit-learn, a weight of 2 must equal a repeat."""
    if len(x) < k:
        raise InputError(f"Cannot make {k} clusters with n_samples={len(x)}.")
    weights = _weights(sample_weight, len(x))
    x, weights = np.ascontiguousarray(x[weights > 0], np.float32), weights[weights > 0]
    _, firsts, inverse = np.unique(x.view(f"V{x[0].nbytes}").ravel(), return_index=True, return_inverse=True)
    return _padded(x[firsts], k), _padded(np.bincount(inverse, weights), k)


def _cluster(
    random_state: RandomState, x: np.ndarray, weights: np.ndarray, k: int, **options: Any
) -> kmeans.Clustering:
    """`kmeans.fit`. Tiny problems are widened to one shape, since compiling takes them far longer than running."""
    key = jax.random.key(check_random_state(random_state).randint(2**31 - 1))
    dim = x.shape[1]
    wide = np.pad(x, [(0, 0), (0, _LEAST_COLUMNS - dim)]) if len(x) <= _LEAST_ROWS and dim < _LEAST_COLUMNS else x
    result = jax.device_get(kmeans.fit(key, wide, k, weights=weights, **options))
    return dataclasses.replace(result, centers=result.centers[:, :dim])


def _rowwise(function: Callable[[Any, np.ndarray], jax.Array], parameters: Any, x: np.ndarray) -> np.ndarray:
    batches = np.split(x, range(_MOST_ROWS_TO_PREDICT, len(x), _MOST_ROWS_TO_PREDICT))
    return np.concatenate([np.asarray(function(parameters, _padded(batch)))[: len(batch)] for batch in batches])


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """`vcjax.cluster.kmeans.fit`, which explains the options, under scikit-learn's names. It computes in float32.

    Attributes:
        cluster_centers_: One centre in each row.
        labels_: Each training sample's nearest centre.
        inertia_: The weighted sum of their squared distances.
        n_iter_: The passes in the last run of Lloyd's algorithm.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        spherical: bool = False,
        n_init: int | None = None,
        max_iter: int = 100,
        tol: float | None = None,
        random_state: RandomState = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.spherical = spherical
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        check_scalar(self.n_clusters, "n_clusters", Integral, min_val=1)
        check_scalar(self.max_iter, "max_iter", Integral, min_val=1)
        x = self._validated(X, reset=True)
        # Float32 would round away the differences between float64 points that are far from the origin.
        self._origin = np.zeros(x.shape[1], x.dtype) if self.spherical else np.median(x[:: 1 + len(x) // 1000], axis=0)
        rows, weights = _training_set(x - self._origin, sample_weight, self.n_clusters)
        result = _cluster(
            self.random_state,
            rows,
            weights,
            self.n_clusters,
            spherical=self.spherical,
            restarts=self.n_init,
            max_iterations=self.max_iter,
            tolerance=self.tol,
        )
        self.cluster_centers_ = np.asarray(result.centers) + self._origin
        self.labels_, self.inertia_, self.n_iter_ = self._labels(x), float(result.inertia), int(result.iterations)
        self._n_features_out = self.n_clusters
        if (found := np.count_nonzero(result.mass)) < self.n_clusters:
            warnings.warn(f"Only {found} of {self.n_clusters} clusters have points.", ConvergenceWarning, stacklevel=2)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Each sample's nearest centre."""
        return self._labels(self._validated(X))

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Each sample's distance from each centre."""
        return euclidean_distances(self._validated(X) - self._origin, self.cluster_centers_ - self._origin)

    def score(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """Minus the inertia of `X`."""
        x = self._validated(X)
        weights = _weights(sample_weight, len(x)) * (x.any(axis=1) if self.spherical else 1)
        return -float(weights @ np.sum((x - self.cluster_centers_[self._labels(x)]) ** 2, axis=1))

    def _validated(self, X: ArrayLike, *, reset: bool = False) -> np.ndarray:
        if not reset:
            check_is_fitted(self)
        x = validate_data(self, X, dtype=_FLOATS, reset=reset)
        return normalize(x) if self.spherical else x

    def _labels(self, x: np.ndarray) -> np.ndarray:
        centers = np.float32(self.cluster_centers_ - self._origin)
        return _rowwise(lambda *arguments: kmeans.assign(*arguments)[0], centers, x - self._origin)


class VonMisesFisherMixture(DensityMixin, BaseEstimator):
    """`vcjax.cluster.vmf.fit`, which explains the options, in the manner of `GaussianMixture`. It computes in float32.

    Attributes:
        means_: One unit vector in each row.
        concentrations_: One for each component.
        weights_: Each component's probability.
        lower_bound_: The mean log-likelihood of the training samples.
        n_iter_: The EM steps taken.
        converged_: Whether EM met its tolerance.
    """

    def __init__(
        self,
        n_components: int = 1,
        *,
        concentration: vmf.Concentration = "per_component",
        max_concentration: float = vmf.MAX_CONCENTRATION,
        hard: bool = False,
        max_iter: int = 150,
        tol: float = 1e-3,
        random_state: RandomState = None,
    ) -> None:
        self.n_components = n_components
        self.concentration = concentration
        self.max_concentration = max_concentration
        self.hard = hard
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        check_scalar(self.n_components, "n_components", Integral, min_val=1)
        check_scalar(self.max_iter, "max_iter", Integral, min_val=1)
        check_scalar(self.max_concentration, "max_concentration", Real, min_val=0, include_boundaries="neither")
        x = validate_data(self, X, dtype=_FLOATS, ensure_min_features=2)
        x, weights = _training_set(x, sample_weight, self.n_components)
        rule: dict[str, Any] = {"concentration": self.concentration, "max_concentration": self.max_concentration}
        clustering = _cluster(self.random_state, x, weights, self.n_components, spherical=True, restarts=1)
        start = vmf.from_clustering(clustering, **rule)
        mixture, info = jax.device_get(
            vmf.refine(
                start, x, weights=weights, hard=self.hard, max_iterations=self.max_iter, tolerance=self.tol, **rule
            )
        )
        self.means_ = np.array(mixture.means, np.float64)
        self.concentrations_ = np.array(mixture.concentrations, np.float64)
        self.weights_ = normalize(np.exp([mixture.log_weights], dtype=np.float64), "l1")[0]
        self.lower_bound_, self.n_iter_ = float(info.log_likelihood), int(info.iterations)
        self.converged_ = bool(info.converged)
        if not self.converged_:
            warnings.warn(f"EM did not converge in {self.n_iter_} steps.", ConvergenceWarning, stacklevel=2)
        return self

    def fit_predict(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> np.ndarray:
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Each sample's most probable component."""
        return self._log_joint(X).argmax(axis=1)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        return scipy.special.softmax(self._log_joint(X), axis=1)

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """Each sample's log density on the surface of the unit sphere."""
        return scipy.special.logsumexp(self._log_joint(X), axis=1)

    def score(self, X: ArrayLike, y: object = None) -> float:
        """The mean log density."""
        return float(self.score_samples(X).mean())

    def bic(self, X: ArrayLike) -> float:
        """The Bayesian information criterion on `X`. Lower is better."""
        scores = self.score_samples(X)
        k, dim = self.means_.shape
        free = k * (dim - 1) + (k - 1) + {"per_component": k, "shared": 1}.get(str(self.concentration), 0)
        return float(free * np.log(len(scores)) - 2 * scores.sum())

    @property
    def mixture_(self) -> vmf.Mixture:
        """The fitted model for JAX, to sample from or to differentiate."""
        check_is_fitted(self)
        return vmf.Mixture(*jax.device_put((self.means_, self.concentrations_, np.log(self.weights_))))

    def _log_joint(self, X: ArrayLike) -> np.ndarray:
        mixture = self.mixture_
        x = validate_data(self, X, dtype=_FLOATS, reset=False)
        return _rowwise(vmf.Mixture.log_joint, mixture, x).astype(np.float64)
