import itertools

import jax
import numpy as np
import pytest
from scipy import ndimage, special, stats
from sklearn.metrics import adjusted_rand_score

from vcjax.concepts import bernoulli
from vcjax.errors import InputError

RNG = np.random.default_rng(0)
CODES = RNG.random((6, 2, 2, 2)) < 0.3


def test_the_likelihood_is_scipys_and_sums_to_one_over_every_code():
    model = bernoulli.fit(CODES, blur=0.7)
    every = np.array(list(itertools.product([False, True], repeat=8))).reshape(-1, 2, 2, 2)
    expected = stats.bernoulli.logpmf(every, model.probabilities).sum(axis=(1, 2, 3))
    np.testing.assert_allclose(model.log_likelihood(every), expected, rtol=1e-5)
    assert special.logsumexp(model.log_likelihood(every)) == pytest.approx(0, abs=1e-5)


def test_fitting_samples_gives_the_model_back():
    model = bernoulli.Model(RNG.random((2, 2, 2)))
    fitted = bernoulli.fit(model.sample(jax.random.key(0), 20_000))
    np.testing.assert_allclose(fitted.probabilities, model.probabilities, atol=0.015)


def test_a_weight_counts_as_repeats():
    weights = np.array([0, 1, 2, 3, 0, 1])
    fitted = bernoulli.fit(CODES, weights=weights, prior=0.0)
    np.testing.assert_allclose(fitted.probabilities, CODES.repeat(weights, axis=0).mean(0), atol=1e-6)


def test_blur_is_a_gaussian_mean_over_the_cells_of_the_map():
    codes = RNG.random((2, 5, 7, 2)) < 0.3

    def blurred(maps):
        return ndimage.gaussian_filter(maps, (1.2, 1.2, 0), mode="constant", truncate=8)

    expected = blurred(codes.mean(0)) / blurred(np.ones(codes.shape[1:]))
    np.testing.assert_allclose(bernoulli.fit(codes, blur=1.2, prior=0.0).probabilities, expected, atol=1e-6)


@pytest.mark.parametrize("prior", [0.0, 1.0])
def test_no_code_is_impossible(prior):
    for seen in (np.zeros_like(CODES), np.ones_like(CODES)):
        assert np.isfinite(bernoulli.fit(seen, prior=prior).log_likelihood(~seen)).all()


def test_a_planted_mixture_is_recovered():
    sources = np.where(RNG.random((3, 4, 4, 16)) < 0.15, 0.6, 0.03)
    truth = np.repeat([0, 1, 2], [40, 24, 16])
    codes = RNG.random((80, 4, 4, 16)) < sources[truth]
    mixture = bernoulli.fit_mixture(jax.random.key(0), codes, 3)
    assert adjusted_rand_score(truth, mixture.labels) == 1
    np.testing.assert_allclose(np.sort(np.exp(mixture.log_weights)), [0.2, 0.3, 0.5], atol=1e-4)
    np.testing.assert_array_equal(mixture.responsibilities(codes).argmax(1), mixture.labels)
    each = stats.bernoulli.logpmf(codes[:, None], mixture.components.probabilities).sum(axis=(2, 3, 4))
    assert mixture.log_likelihood == pytest.approx(special.logsumexp(each + mixture.log_weights, 1).sum(), rel=1e-5)


def test_wrong_shapes_are_refused():
    with pytest.raises(InputError, match="weights"):
        bernoulli.fit(CODES, weights=np.ones(2))
    with pytest.raises(InputError, match="shape"):
        bernoulli.fit(CODES).log_likelihood(CODES[:, :1])
