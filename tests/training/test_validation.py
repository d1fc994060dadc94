"""Near-duplicates, folds, and the score that `train` prints."""

import dataclasses
import re

import numpy as np
import pytest
from PIL import Image

import vcjax
from vcjax import data
from vcjax.config.options import TrainOptions
from vcjax.data import Example, Label, Photo
from vcjax.detection.detections import Detection
from vcjax.detection.framing import Framing
from vcjax.training import folds, validation
from vcjax.training.plan import Plan
from vcjax.training.validation import Trial

BOX = (10, 10, 50, 50)


def scene(seed):
    coarse = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), np.uint8)
    return np.asarray(Image.fromarray(coarse).resize((160, 120), Image.Resampling.BICUBIC))


def frames(seed):
    image = scene(seed)
    return [Photo.of(own) for own in (image, image[2:, 3:], image[:, ::-1], np.rot90(image) // 2)]


def labelled(photos, names=lambda index: "a"):
    return [
        Example(index, photo, tuple(Label(name, BOX) for name in names(index)), labelled=frozenset("ab"))
        for index, photo in enumerate(photos)
    ]


def test_shifted_mirrored_turned_and_darkened_copies_are_one_group():
    photos = [photo for seed in range(3) for photo in frames(seed)]
    assert folds.groups(photos, 2) == ([[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]], False)


def test_one_video_is_cut_into_pieces_but_never_between_exact_copies():
    photos = [Photo.of(scene(0)[:, shift:]) for shift in (0, 1, 2, 3, 4, 5, 0, 0)]
    groups, is_one_scene = folds.groups(photos, 3)
    assert is_one_scene and max(map(len, groups)) == 3 and [0, 6, 7] in groups


def test_no_fold_learns_from_a_near_duplicate_of_what_it_is_tried_on(monkeypatch):
    examples = labelled([photo for seed in range(5) for photo in frames(seed)])

    plan = Plan({"a": 1}, examples, (), Framing(224), TrainOptions())

    def detect(fold, tried, seen):
        learned_from = {index // 4 for index, own in plan.folds.of.items() if own != fold}
        assert {example.id // 4 for example in tried}.isdisjoint(learned_from)
        return [[Detection("a", BOX, example.id)] for example in tried]

    monkeypatch.setattr(validation, "_detect", detect)
    trial = Trial.in_folds(range(3), plan, {})
    assert [own[0].score for own in trial.found] == list(range(20)) and "15 of the photos repeat" in trial.basis
    few = Trial.in_folds(range(3), dataclasses.replace(plan, framing=Framing(1500)), {})
    assert [own[0].score for own in few.found] == [example.id for example in few.examples]
    assert sorted(index for group in few.groups for index in group) == [*range(6)]


def test_a_rare_part_is_spread_over_the_folds():
    examples = labelled([Photo.of(scene(seed)) for seed in range(12)], lambda at: "ab" if at % 3 == 0 and at else "a")
    of = folds.deal(examples, 3).of
    assert np.bincount([*of.values()]).tolist() == [4] * 3 and {of[3], of[6], of[9]} == {0, 1, 2}


def test_the_interval_is_that_of_a_binomial_share_and_counts_duplicates_once():
    examples = labelled([Photo.of(scene(0))] * 100)
    found = [[Detection("a", BOX, 0.9)] * (index < 50) for index in range(100)]
    apart = Trial(examples, found, [[index] for index in range(100)], "")
    assert apart.interval("a") == pytest.approx((40.2, 59.8), abs=2)
    together = dataclasses.replace(apart, groups=np.arange(100).reshape(25, 4).tolist())
    assert together.interval("a") == pytest.approx((30.4, 69.6), abs=4)


def test_few_photos_are_cross_validated_and_all_learned_from(vehicles_data, quick_config, workdir, command):
    dataset = data.load(vehicles_data)
    first, *rest = dataset.examples
    first = dataclasses.replace(first, parts=(*first.parts, Label("badge", BOX)), labelled=first.labelled | {"badge"})
    rest = [dataclasses.replace(example, labelled=first.labelled) for example in rest[:5]]
    source = workdir.parent / "few.json"
    data.write_coco(dataclasses.replace(dataset, examples=(first, *rest), parts=dataset.parts | {"badge": 99}), source)
    status, output, _ = command("train", source, "--workdir", workdir, "--config.train.folds=2", "--config.method=svm")
    (score,) = re.findall(r"^mAP (.*)", output, re.MULTILINE)
    low, high = map(float, re.search(r"interval of mAP is (\S+) to (\S+)\.", output).groups())
    assert status == 0 and low <= float(score) <= high and "learned from the other folds of 2" in output
    assert "Too few examples to score well" in output and "badge (0 in 0 photos)" in output
    assert len(vcjax.load(workdir).detector.trained_on) == 6
