from vcjax import Detection
from vcjax.training.guessing import _judge

HERE, NEAR, THERE = (0, 0, 10, 10), (2, 0, 12, 10), (50, 0, 60, 10)


def test_only_what_both_views_are_sure_of_is_a_label_and_even_a_faint_part_is_not_taught_as_absent():
    scores = {"sure": (0.9, 0.7), "faint": (0.04, 0.04), "absent": (0.01, 0.01), "moved": (0.9, 0.9)}
    first = [Detection(part, HERE, own[0]) for part, own in scores.items()]
    second = [Detection(part, THERE if part == "moved" else NEAR, own[1]) for part, own in scores.items()]
    sure, doubted = _judge(first, [*second, Detection("seen once", THERE, 0.2)], threshold=0.5)
    assert [(each.part, each.box) for each in sure] == [("sure", (1, 0, 11, 10))]
    assert doubted == {"faint", "moved", "seen once"}
