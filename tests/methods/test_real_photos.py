"""The default method with the real DINOv2, on a few real photos."""

import dataclasses

import jax
import numpy as np
import pytest
from sklearn.datasets import load_sample_images

import vcjax
from vcjax import data
from vcjax.detection import evaluation
from vcjax.features import batching

PARTS = "wheel", "hood", "front_door", "front_glass"
SHORT = {"train.views": 6, "train.holdout": 0, "concepts.count": 128, "learned_votes.steps": 300}


def cars(shared, split, count):
    dataset = data.load(shared / "data/mask-bench/cars" / split, parts=PARTS)
    return dataclasses.replace(dataset, examples=dataset.examples[:count])


@pytest.fixture(scope="module")
def model(shared, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("cars")
    vcjax.train(cars(shared, "train", 6), workdir, SHORT | {"train.resolution": 224, "backbone.precision": "float32"})
    return vcjax.load(workdir)


# Each floor is 10 under what this measured.
@pytest.mark.parametrize(("split", "floor"), [("val", 47.5), ("val-l5", 28.3)])
def test_parts_are_found_clear_and_covered(model, shared, split, floor):
    examples = cars(shared, split, 10).examples
    found = [*model.detect_all([example.photo.path for example in examples], min_score=0)]
    scores = evaluation.summarise(examples, found, evaluation.rank(examples, found, PARTS), model.threshold)
    assert scores.mean_mask_iou > floor


def test_the_detector_under_jit_agrees_with_detect(model, shared):
    pixels = cars(shared, "val", 1).examples[0].photo.read()
    found, expected = jax.jit(lambda detector, x: detector(x))(model.detector, pixels[None])[0], model.detect(pixels)
    assert len(expected) >= 2 and [model.parts[at] for at in found.parts[: len(expected)]] == [d.part for d in expected]
    np.testing.assert_allclose(found.boxes[: len(expected)], [d.box for d in expected], atol=0.5)
    np.testing.assert_allclose(found.scores[: len(expected)], [d.score for d in expected], atol=0.01)
    assert found.object_ids[: len(expected)].tolist() == [d.object_id for d in expected]


def test_a_part_under_a_real_texture_is_never_called_visible(model, shared):
    (expert,) = model.detector.experts

    def visibility(pixels, box):
        view = expert.framing.view(data.Photo.from_array(pixels))
        (bucket,) = batching.buckets([view], expert.backbone)
        features = expert.observe(*bucket.render([view], expert.backbone.zoom), bucket.cells)
        hidden = np.kron(occlusion(expert.method, expert.params, expert.dictionary, features)[0], np.ones((16, 16)))
        x0, y0, x1, y1 = view.from_photo(np.array(box)).astype(int)
        return vcjax.Detection("part", box, 1.0, hidden[y0:y1, x0:x1].mean()).visibility

    occlusion, clear, covered = jax.jit(type(expert.method).occlusion, static_argnums=0), [], []
    texture = np.tile(load_sample_images().images[1][100:300, 200:400], (5, 5, 1))
    for example in [own for own in cars(shared, "val", 10).examples if own.parts][:4]:
        pixels, box = example.photo.read().copy(), max(example.parts, key=lambda a: a.box[3] - a.box[1]).box
        clear.append(visibility(pixels, box))
        x0, y0, x1, y1 = map(int, box)
        pixels[y0:y1, x0:x1] = texture[: y1 - y0, : x1 - x0]
        covered.append(visibility(pixels, box))
    assert clear.count("visible") >= 3 and "visible" not in covered, (clear, covered)
