import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.cluster.planted import directions
from vcjax.estimators import KMeans, VonMisesFisherMixture

X, LABELS, _ = directions(0, n=200, dim=10, k=2, noise=0.3)


@parametrize_with_checks([KMeans(2), VonMisesFisherMixture()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_kmeans_keeps_the_digits_of_float64_points_far_from_the_origin():
    x = np.float64(X) + 1e9
    model = KMeans(2, random_state=0).fit(x)
    distances = np.linalg.norm(x[:, None] - model.cluster_centers_, axis=2)
    assert adjusted_rand_score(LABELS, model.labels_) == 1
    np.testing.assert_allclose(model.transform(x), distances, rtol=1e-5)
    np.testing.assert_allclose([model.inertia_, -model.score(x)], np.sum(distances.min(axis=1) ** 2), rtol=1e-5)


def test_kmeans_warns_of_too_few_distinct_points():
    with pytest.warns(ConvergenceWarning, match="Only 1 of 2"):
        KMeans(2).fit(np.ones((5, 10)))


def test_the_information_criterion_prefers_the_true_mixture():
    one, two = (VonMisesFisherMixture(k, random_state=0).fit(X) for k in (1, 2))
    assert two.bic(X) < one.bic(X)
    assert two.bic(X) == pytest.approx(21 * np.log(200) - 400 * two.lower_bound_, rel=1e-5)
    assert adjusted_rand_score(LABELS, two.predict(X)) == 1
    np.testing.assert_allclose(two.predict_proba(X).mean(axis=0), two.weights_, atol=1e-5)
