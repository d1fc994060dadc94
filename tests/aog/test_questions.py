import jax
import numpy as np
import pytest
import scipy.special

from vcjax.aog import questions


def random_pool(count=9):
    rng = np.random.default_rng(0)
    phi = np.asarray(questions.appearance(rng.normal(size=(count, 6)), rng.normal(size=6)))
    return phi, rng.normal(size=count).astype(np.float32), rng.integers(2, size=count)


def test_the_prior_is_the_answer_or_the_mean_of_answers():
    asked, present = np.array([1, 1, 1, 0], bool), np.array([1, 1, 0, 0], bool)
    np.testing.assert_allclose(questions.prior(asked, present), [1, 1, 0, 2 / 3])
    np.testing.assert_allclose(questions.prior(asked & False, present & False), 1)


def test_appearance_weighs_rectified_features_by_reliability():
    phi = questions.appearance(np.float32([[3, -1, 2], [-1, -1, -1]]), np.log(np.float32([1, 5, 2])))
    np.testing.assert_allclose(phi, [[0.6, 0, 0.8], [0, 0, 0]], atol=1e-6)


def test_a_gain_is_the_fall_in_divergence_that_equation_10_predicts():
    phi, scores, templates = random_pool()
    asked, present = np.arange(9) < 3, np.arange(9) < 2
    p, log_z = np.array([1, 1, 0] + [2 / 3] * 6), 14.0  # So large a Z leaves only the term of y = +1.

    def divergence(scores):
        q = np.exp(0.5 * scores.astype(float) - log_z)
        return (scipy.special.rel_entr(p, q) + scipy.special.rel_entr(1 - p, 1 - q)).mean()

    gains = questions.gains(phi, scores, templates, asked, present, alpha=3.0, beta=0.5)
    assert np.isneginf(gains[:3]).all()
    for index in range(3, 9):
        distances = np.where(templates == templates[index], 1 - phi @ phi[index], np.inf)
        raised = scores + (scores[:2].mean() - scores[index]) * np.exp(-3 * distances)
        assert gains[index] == pytest.approx(divergence(scores) - divergence(raised), abs=1e-5)


def test_the_first_question_is_about_the_most_typical_object():
    phi, scores, _ = random_pool()
    nothing = np.zeros(9, bool)
    gains = questions.gains(phi, 0 * scores, np.zeros(9, int), nothing, nothing)
    assert gains.argmax() == np.exp(-4 * (1 - phi @ phi.T)).sum(1).argmax()


def test_choosing_among_10_000_holds_no_square_matrix():
    n, array = 10_000, jax.ShapeDtypeStruct
    arguments = array((n, 64), "float32"), array((n,), "float32"), array((n,), "int32"), *[array((n,), bool)] * 2
    assert questions.gains.lower(*arguments).compile().memory_analysis().temp_size_in_bytes < n * n / 2
