"""What `evaluate` prints as pycocotools' figures is what that gives for the files of `detect`."""

import dataclasses

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from vcjax import data
from vcjax.data import shapes
from vcjax.detection.detections import Detection
from vcjax.detection.masks import Mask
from vcjax.detection.parts import Part
from vcjax.writers import coco_scores
from vcjax.writers.results import to_result


def by_pycocotools(file, results, kind, sigmas=None):
    truth = COCO(file)
    for record in truth.dataset["annotations"]:
        record.setdefault("iscrowd", 0)
        record["area"] = record["bbox"][2] * record["bbox"][3]
        record["num_keypoints"] = np.count_nonzero(record.get("keypoints", [])[2::3])
    truth.dataset.setdefault("info", {})
    scorer = COCOeval(truth, truth.loadRes(results), kind)
    scorer.params.kpt_oks_sigmas = sigmas
    scorer.evaluate(), scorer.accumulate(), scorer.summarize()
    return pytest.approx(100 * scorer.stats[0])


def test_boxes_and_masks(shared):
    dataset, random = data.load(file := shared / "data/mask-bench/cars/val/annotations.json"), np.random.default_rng(0)

    def guess(example, label):
        box, size = (
            tuple(np.add(label.box, random.normal(0, 2, 2).tolist() * 2)),
            (example.photo.width, example.photo.height),
        )
        return Detection(label.name, box, random.random(), _mask=Mask(np.ones((2, 2)), box, size))

    found = [[guess(example, label) for label in example.parts * 2] for example in dataset.examples]
    results = [to_result(x, d, dataset.parts) for x, own in zip(dataset.examples, found, strict=True) for d in own]
    ours = coco_scores.average_precisions(dataset.examples, found, {n: Part(n, n, "mask") for n in dataset.parts})
    assert ours == {"boxes": by_pycocotools(file, results, "bbox"), "masks": by_pycocotools(file, results, "segm")}
    assert 1 < ours["masks"] < ours["boxes"] < 99


def test_keypoints(shared):
    dataset, random = (
        data.load(file := shared / "data/point-bench/cattle/val/annotations.json"),
        np.random.default_rng(0),
    )
    (skeleton,), found, results = dataset.skeletons.values(), [], []
    for example in dataset.examples:
        places = {a.name: tuple(random.normal(shapes.centre(a.box), 25)) for a in example.parts}
        guess = Detection("", (0, 0, 1, 1), random.random())
        found.append([dataclasses.replace(guess, part=name, point=place) for name, place in places.items()])
        keypoints = [value for name in skeleton.keypoints for value in (*places.get(name, (0, 0)), 1)]
        score = guess.score * len(places) / len(skeleton.keypoints)
        results.append({"image_id": example.id, "category_id": skeleton.id, "keypoints": keypoints, "score": score})
    ours = coco_scores.average_precisions(dataset.examples, found, {n: Part(n, n, "point") for n in dataset.parts})
    assert (
        ours == {"keypoints": by_pycocotools(file, results, "keypoints", np.full(18, 0.1))}
        and 5 < ours["keypoints"] < 95
    )
