import numpy as np
import pytest
import scipy.special

from vcjax.detection.calibration import Calibration
from vcjax.detection.evaluation import Ranking


def test_parts_with_unlike_scores_get_their_true_probabilities():
    rng, rankings, truths = np.random.default_rng(0), [], []
    for slope, middle in ((0.5, 30), (0.25, 40)):
        scores = rng.uniform(0, 60, 4000)
        truths.append(scipy.special.expit(slope * (scores - middle)))
        hits = rng.random(4000) < truths[-1]
        rankings.append(Ranking(scores, hits, hits.sum()))
    calibration = Calibration.fit(rankings)
    for part, (ranking, truth) in enumerate(zip(rankings, truths, strict=True)):
        np.testing.assert_allclose(calibration(part, ranking.scores), truth, atol=0.05)
    assert 0.4 < calibration.threshold < 0.5


def test_order_survives_perfect_separation_and_extreme_scores():
    scores = np.arange(20.0)
    calibration = Calibration.fit([Ranking(scores, scores > 9, 10), Ranking(np.zeros(0), np.zeros(0, bool), 0)])
    for part in range(2):
        assert np.all(np.diff(calibration(part, np.arange(-100.0, 100))) > 0)


def test_doubt_scales_probabilities_and_at_its_fullest_keeps_them_under_the_threshold():
    calibration, logits = Calibration(np.ones(1), np.zeros(1), threshold=0.4), np.linspace(-12, 12, 25)
    np.testing.assert_array_equal(calibration.doubted(logits, np.zeros(25)), logits)
    for doubt, factor in [(0.5, 0.55), (1.0, 0.1)]:
        lowered = scipy.special.expit(calibration.doubted(logits, np.full(25, doubt)))
        np.testing.assert_allclose(lowered, factor * scipy.special.expit(logits))


def test_hits_that_are_trusted_less_give_scores_that_are_lower_by_as_much():
    hits = np.arange(400) < 200
    ranking = Ranking(4.0 * hits + np.random.default_rng(0).normal(0, 0.1, 400), hits, 200)
    sure, doubted = (Calibration.fit([ranking], trust)(np.zeros(200, int), ranking.scores[hits]) for trust in (1, 0.9))
    assert sure.mean() > 0.98 and doubted.mean() == pytest.approx(0.9, abs=0.02)
