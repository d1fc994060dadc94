import dataclasses
import re

import numpy as np
import pytest
from matplotlib.path import Path

from tests.report import cases
from tests.report.cases import DOOR, EYE, THRESHOLD, WHEEL, example, point
from vcjax.data import Label
from vcjax.detection import evaluation
from vcjax.detection.detections import Detection
from vcjax.report.review import details, judge, records, summary


def outcomes(photo, found):
    return [(verdict.kind, verdict.label) for verdict in judge(photo, found).verdicts]


def test_each_kind_of_error_is_told_apart():
    assert outcomes(*cases.worst()) == [
        ("unlabelled", None),
        ("right", 0),
        ("duplicate", 0),
        ("misplaced", 1),
        ("confused", 2),
        ("unscored", None),
        ("right", 2),
    ]
    judged = judge(*cases.worst())
    assert (judged.missed(THRESHOLD), judged.missed(0.5)) == ({1, 2}, {1})
    assert outcomes(example("a", labelled=[DOOR]), [Detection(WHEEL, (0, 0, 9, 9), 1)]) == [("unscored", None)]


def test_points_are_judged_by_distance_and_a_swap_is_named():
    photo = example("a", point(EYE, 100, 100), point(DOOR, 115, 100))
    found = [point(EYE, x, 100, 1 - place / 10) for place, x in enumerate([101, 103, 114, 90, 300])]
    assert outcomes(photo, found) == [
        ("right", 0),
        ("duplicate", 0),
        ("confused", 1),
        ("misplaced", 0),
        ("unlabelled", None),
    ]


@pytest.mark.parametrize("seed", range(5))
def test_the_verdicts_give_the_counts_behind_ap_at_any_threshold(seed):
    random = np.random.default_rng(seed)

    def boxes(count):
        corners = random.uniform(-10, 60, (count, 2))
        return zip(random.choice([WHEEL, DOOR], count), np.hstack([corners, corners + 50]).tolist(), strict=True)

    photo = example("a", *(Label(part, tuple(box), ignore=i == 0) for i, (part, box) in enumerate(boxes(8))))
    found = [Detection(part, tuple(box), round(random.random(), 1)) for part, box in boxes(40)]
    judged, (wheels, doors) = judge(photo, found), evaluation.rank([photo], [found], [WHEEL, DOOR]).values()
    ranking = wheels + doors
    for threshold in (0, 0.3, 0.8):
        hits = ranking.hits[ranking.scores >= threshold]
        assert len(judged.missed(threshold)) == ranking.total - hits.sum()
        assert sum(verdict.kind.is_error for verdict in judged.confident(threshold)) == (~hits).sum()


@pytest.mark.parametrize(("threshold", "scores"), [(0.503, [49, 49, 50, 50, 51]), (0.507, [49, 50, 50, 51, 51])])
def test_a_rounded_score_stays_on_its_side_of_the_threshold(threshold, scores):
    assert [records.hundredths(score, threshold) for score in (0.499, 0.502, 0.505, 0.508, 0.51)] == scores


def test_the_summary_counts_errors_and_features_a_wrong_detection_beside_a_right_one():
    photos = [judge(*case()) for case in (cases.perfect, cases.worst, cases.crowded)]
    said = summary.summarise(photos, {WHEEL: 80, DOOR: 50, EYE: 100}, THRESHOLD)
    assert (said.weakest, said.errors[0], said.nearly_found) == ([(DOOR, 50)], ("missed", 3), 2)
    assert summary.featured(photos) == [(1, 1), (1, 0)]
    photo, (right, *_) = cases.worst()
    voteless = dataclasses.replace(right, explanation=dataclasses.replace(right.explanation, support=()))
    assert summary.featured([judge(photo, [voteless])]) == []


def test_recall_by_occlusion_trusts_the_label_and_then_only_a_familiar_estimate():
    said = summary.summarise([judge(*cases.strange())], {}, THRESHOLD)
    counts = {band: (recall.labels, recall.missed) for band, recall in said.recalls.items()}
    assert (counts, said.estimated) == ({"visible": (2, 0), "unfamiliar": (1, 0), "unknown": (1, 1)}, 3)
    assert summary.summarise([judge(*cases.crowded())], {}, THRESHOLD).recalls == {}


@pytest.mark.parametrize(
    ("hidden", "cause"),
    [((0.7, 1, 0.5), "mostly"), ((0.3,), "partly"), ((0.7, 0.5), None), ((1, 1, 1, 0, 0), None), ((None,), None)],
)
def test_occlusion_is_the_cause_only_if_it_explains_most_misses(hidden, cause):
    assert summary.summarise([judge(*cases.behind(*hidden))], {}, THRESHOLD).cause == cause


def test_an_outline_follows_its_mask_holes_included():
    mask, photo = cases.disc(), example("a").photo
    mask[90:110, 170:200] = False
    pixels, inside = 5 * (np.indices(mask.shape)[::-1].reshape(2, -1).T + 0.5), np.zeros(mask.size, bool)
    for ring in details.outline(photo, mask, 50).split("z")[:-1]:
        inside ^= Path(np.array(re.findall(r"-?\d+", ring), int).reshape(-1, 2).cumsum(0)).contains_points(pixels)
    assert (inside != mask.ravel()).sum() < 0.03 * mask.sum()
    assert details.outline(photo, np.zeros_like(mask), 50) == ""
