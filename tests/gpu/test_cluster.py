"""An accelerator's TF32 and bfloat16 defaults must not reach the results. A CPU cannot show that."""

import jax
import numpy as np
import pytest
from scipy.special import logsumexp, softmax

from tests.cluster.planted import directions, matched, unit
from tests.cluster.test_sphere import KAPPAS, true_log_normalizer
from vcjax.cluster import kmeans, merge, vmf
from vcjax.concepts import neurons

pytestmark = pytest.mark.skipif(jax.default_backend() == "cpu", reason="needs a GPU or a TPU")

K = 50
KEY = jax.random.key(0)


@pytest.fixture(scope="module")
def planted():
    return directions(0, n=70_001, dim=512, k=K, noise=1.5)


def test_kmeans_returns_the_labels_and_inertia_of_its_centres(planted):
    x = np.float64(planted[0])
    result = jax.device_get(kmeans.fit(KEY, planted[0], 2 * K))  # with clusters split, so that there are near ties
    centers = np.float64(result.centers)
    squared = np.sum(x**2, axis=1)[:, None] + np.sum(centers**2, axis=1) - 2 * x @ centers.T
    assert np.max(squared[np.arange(len(x)), result.labels] - squared.min(axis=1)) < 2e-6
    assert result.inertia == pytest.approx(squared.min(axis=1).sum(), rel=1e-5)
    merged = merge.greedy(result.centers, planted[0])
    assert merged.count == K


def test_soft_statistics_match_float64(planted):
    x, _, means = planted
    logits = 5 * unit(np.float64(x)) @ unit(np.float64(means)).T
    mixture = vmf.Mixture(means, np.full(K, 5, np.float32), np.zeros(K, np.float32))
    np.testing.assert_allclose(mixture.responsibilities(x), softmax(logits, axis=1), rtol=3e-4)
    resultant = vmf.collect_stats(mixture, x).resultant
    np.testing.assert_allclose(unit(np.asarray(resultant)), unit(softmax(logits, axis=1).T @ x), atol=2e-5)
    layer, variables = neurons.VCNeurons(K, concentration=5.0), {"params": {"centers": means}}
    np.testing.assert_allclose(layer.apply(variables, x, method="logits"), logits, atol=1e-5)
    loss = neurons.collect_stats(means, x, concentration=5.0).loss
    assert float(loss) == pytest.approx(-logsumexp(logits, axis=1).sum(), rel=1e-5)


def test_em_recovers_a_planted_mixture(planted):
    x, _, means = planted
    found = np.asarray(vmf.fit(KEY, x, K).means)
    assert np.sum(found[matched(means, found)] * means, axis=1).min() > 0.99


@pytest.mark.parametrize("dim", [2, 512, 4096])
def test_the_normaliser_matches_mpmath(dim):
    truth = np.array([true_log_normalizer(kappa, dim) for kappa in KAPPAS])
    assert np.all(np.abs(vmf.log_normalizer(KAPPAS, dim) - truth) <= 1e-5 * np.maximum(1, np.abs(truth)) + 1e-6 * dim)
