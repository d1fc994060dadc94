import dataclasses
import json
import runpy

import numpy as np
import pytest

from vcjax import data
from vcjax.cli import printing
from vcjax.data import Example, Label, Photo, shapes
from vcjax.detection import evaluation
from vcjax.detection.detections import Detection
from vcjax.detection.masks import Mask
from vcjax.metrics import masks
from vcjax.writers.results import to_result

PHOTO = Photo("photo", 640, 480, bytes)


def scored(examples, found, parts, threshold=0.5):
    return evaluation.summarise(examples, found, evaluation.rank(examples, found, parts), threshold)


def point(name, x, y, score):
    return Detection(name, (x - 50, y - 50, x + 50, y + 50), score, point=(x, y))


def filled(name, box, score=0.9, photo=PHOTO):
    return Detection(name, box, score, _mask=Mask(np.ones((2, 2)), box, (photo.width, photo.height)))


def with_oracle(shared, split, guess):
    """Our scores of some guesses, the independent scorer's functions, and what they take."""
    file = shared / "data" / split / "annotations.json"
    dataset = data.load(file)
    found = [guess(example, dataset.parts) for example in dataset.examples]
    results = [to_result(x, d, dataset.parts) for x, own in zip(dataset.examples, found, strict=True) for d in own]
    oracle = runpy.run_path(shared / "tools/score.py")
    return scored(dataset.examples, found, dataset.parts), oracle, json.loads(file.read_text()), results


def test_mask_iou_equals_the_independent_scorer(shared):
    rng = np.random.default_rng(0)

    def guess(example, parts):
        boxes = [(label.name, np.add(label.box, rng.normal(0, 1, 2).tolist() * 2)) for label in example.parts]
        boxes += [(name, np.array([5.0, 5, 30, 20])) for name in parts]  # Also where nobody looked.
        return [filled(name, tuple(box.tolist()), rng.random(), example.photo) for name, box in boxes]

    ours, oracle, truth, results = with_oracle(shared, "mask-bench/toilets/val", guess)
    assert any(len(image["labelled_parts"]) < len(truth["categories"]) for image in truth["images"])
    expected = oracle["mask_iou"](truth, [result for result in results if result["score"] >= 0.5])
    assert ours.mask_iou == pytest.approx(expected) and 10 < ours.mean_mask_iou < 90


def test_pck_equals_the_independent_scorer(shared):
    rng = np.random.default_rng(0)

    def guess(example, parts):
        near = [(label.name, rng.normal(shapes.centre(label.box), 3)) for label in example.parts * 2]
        return [point(name, *place.tolist(), rng.random()) for name, place in near if rng.random() < 0.7]

    ours, oracle, truth, results = with_oracle(shared, "point-bench/treadmill/val", guess)
    assert ours.mean_pck == pytest.approx(oracle["point_scores"](truth, results)[0]) and 40 < ours.mean_pck < 90


@pytest.mark.parametrize("seed", range(5))
def test_overlap_equals_a_count_of_pixels(seed):
    rng = np.random.default_rng(seed)
    groups = [rng.random((count, 7, 9)) < 0.3 for count in rng.integers(0, 3, 3)]
    found, truth, ignored = (group.any(0) for group in groups)
    expected = (found & truth & ~ignored).sum(), ((found | truth) & ~ignored).sum()
    assert masks.overlap(*([shapes.Outline.of(one).packed() for one in group] for group in groups)) == expected


def test_a_point_is_a_hit_only_when_near_but_a_box_for_a_point_goes_by_iou():
    paw = Label("paw", (50, 50, 150, 150), point=True, instance=0)
    on_small, on_large = ([Example(1, PHOTO, (paw,), (Label("a", (0, 0, side, side)),), {"paw"})] for side in (99, 300))
    near, off = point("paw", 107, 100, 0.9), point("paw", 112, 100, 0.9)
    cases = [(on_small, near), (on_small, off), (on_large, off), (on_small, dataclasses.replace(off, point=None))]
    scores = [scored(examples, [[found]], ["paw"]) for examples, found in cases]
    assert [own.mean_average_precision for own in scores] == [100, 0, 100, 100]
    assert [own.mean_pck for own in scores] == [100, 0, 0, None]


def test_each_of_two_animals_gets_one_guess():
    paws = tuple(Label("paw", (x - 9, 91, x + 9, 109), point=True) for x in (100, 300))
    found = [point("paw", 301, 100, 0.9), point("paw", 302, 100, 0.8), point("paw", 100, 100, 0.1)]
    examples = [Example(1, PHOTO, paws, labelled={"paw"})]
    assert [scored(examples, [own], ["paw"]).mean_pck for own in (found, found[::2])] == [50, 100]


def test_mixed_labels_are_printed_side_by_side_and_survive_the_metrics_file(capsys):
    door = shapes.polygon("door", [0, 0, 100, 0, 100, 100, 0, 100], (640, 480))
    lamp, crowd = Label("lamp", (0, 0, 20, 20), point=True), Label("door", (150, 0, 200, 100), ignore=True)
    examples = [
        Example(1, PHOTO, (door, crowd, lamp, Label("seat", (0, 0, 9, 9))), labelled={"door", "lamp", "seat"}),
        Example(2, PHOTO, (Label("door", (0, 0, 200, 100)),), labelled={"door"}),  # Its pixels are unknown.
    ]
    found = [filled("door", (0, 0, 200, 100)), point("lamp", 10, 10, 0.1), filled("seat", (0, 0, 9, 9))]
    scores = scored(examples, [found, found], ["door", "lamp", "seat"])
    assert evaluation.from_metrics(json.loads(json.dumps(evaluation.to_metrics(scores)))) == scores
    printing.print_scores(scores)
    assert [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()] == [
        *("part AP IoU PCK", "door 100.0 66.7 -", "lamp 100.0 - 100.0", "seat 100.0 - -"),
        *("mIoU 66.7", "PCK 100.0", "mAP 100.0"),
    ]
