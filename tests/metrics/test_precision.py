import numpy as np
import pytest
import sklearn.metrics

from vcjax import metrics


@pytest.mark.parametrize("seed", range(5))
def test_average_precision_is_the_area_under_the_envelope_of_scikit_learns_curve(seed):
    rng = np.random.default_rng(seed)
    scores, hits = rng.integers(0, 15, 60).astype(float), rng.random(60) < 0.4
    precision, recall, _ = sklearn.metrics.precision_recall_curve(hits, scores)
    envelope = [precision[:-1][recall[:-1] >= found / hits.sum()].max() for found in range(1, hits.sum() + 1)]
    assert metrics.average_precision(scores, hits, hits.sum() + 3) == pytest.approx(sum(envelope) / (hits.sum() + 3))


def test_finding_nothing_scores_zero_and_nothing_to_find_has_no_score():
    assert metrics.average_precision(np.zeros(0), np.zeros(0, bool), 3) == 0
    assert np.isnan(metrics.average_precision(np.ones(2), np.zeros(2, bool), 0))


def test_a_duplicate_is_a_miss_and_a_crowd_excuses_one():
    found = np.array([[0, 0, 10, 10], [1, 0, 11, 10], [50, 50, 60, 60], [20, 20, 30, 30]], float)
    crowd = np.array([[40, 40, 100, 100.0]])
    hits, counted = metrics.match(found, np.array([1.0, 2, 3, 4]), found[:1], ignored=crowd)
    assert hits.tolist() == [False, True, False, False]
    assert counted.tolist() == [True, True, False, True]
