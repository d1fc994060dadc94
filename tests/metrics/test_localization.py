import runpy

import numpy as np
import pytest

from vcjax.metrics import localization


def test_it_agrees_with_the_benchmarks_scorer(shared):
    rng = np.random.default_rng(0)
    truths = np.hstack([rng.uniform(-10, 150, (60, 2)), rng.uniform(40, 120, (60, 2))])
    found = truths + rng.normal(0, 10, truths.shape)
    images = [{"id": i, "width": 224, "height": 224} for i in range(60)]
    labels = {"images": images, "annotations": [{"image_id": i, "bbox": box} for i, box in enumerate(truths)]}
    results = [{"image_id": i, "bbox": box, "score": 1} for i, box in enumerate(found[:-1])]
    pcp, distance = runpy.run_path(str(shared / "tools/score.py"))["head_scores"](labels, results)

    found, truths = (np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]]) for xywh in (found, truths))
    scores = localization([*found[:-1], None], truths[:, None], np.tile([0, 0, 224, 224], (60, 1)))
    assert (100 * scores.pcp, scores.distance) == pytest.approx((pcp, distance))
    assert 30 < pcp < 90


def test_the_nearest_instance_counts_on_the_warped_object_and_absent_parts_do_not():
    truths = [np.array([[100.0, 0, 140, 10], [420, 30, 460, 40]]), np.zeros((0, 4))]
    scores = localization([np.array([380.0, 25, 420, 35]), None], truths, np.array([[100, 0, 500, 50]] * 2))
    assert (scores.pcp, scores.distance) == pytest.approx((0, 0.1))
    with pytest.raises(ValueError, match="No object"):
        localization([None], truths[1:], np.array([[0, 0, 9, 9]]))
