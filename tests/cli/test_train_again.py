"""The loop of labelling more and training again, with the default method."""

import dataclasses
import re
import shutil

import jax
import numpy as np
import pytest
from PIL import Image

import vcjax
from vcjax import data

QUICK = {"method": "learned_votes", "train.views": 1, "learned_votes.steps": 40, "train.mirror": False}


@pytest.fixture(scope="module")
def splits(vehicles_data, tmp_path_factory):
    dataset, folder = data.load(vehicles_data), tmp_path_factory.mktemp("splits")
    for name, chosen in {"first": slice(6), "more": slice(9), "validation": slice(9, None)}.items():
        data.write_coco(dataclasses.replace(dataset, examples=dataset.examples[chosen]), folder / f"{name}.json")
    return folder


@pytest.fixture(scope="module")
def first(splits, quick_config):
    scores = vcjax.train(
        splits / "first.json", splits / "w", quick_config | QUICK | {"data.validation": splits / "validation.json"}
    )
    assert scores.photos == 3 and len(vcjax.load(splits / "w").detector.trained_on) == 6
    return splits / "w"


def test_continuing_first_scores_the_new_photos_and_then_compares_on_the_validation_split(
    first, splits, tmp_path, command
):
    workdir = shutil.copytree(first, tmp_path / "w")
    status, output, messages = command("train", splits / "more.json", "--workdir", workdir, "--continue")
    assert status == 0 and re.search(r"On the 3 newly labelled photos, which it never saw, .* mAP \d", messages)
    assert re.search("On 3 photos that neither trained on, .* (beats|does not beat) it", output)
    assert "Learning concepts" not in messages and len(vcjax.load(workdir).detector.trained_on) == 9

    vcjax.train(splits / "first.json", workdir)  # Without the flag, what the workdir held does not matter.
    jax.tree.map(np.testing.assert_array_equal, vcjax.load(workdir).detector, vcjax.load(first).detector)


def test_there_must_be_a_model_to_continue(splits, tmp_path, command):
    status, _, messages = command("train", splits / "first.json", "--workdir", tmp_path / "w", "--continue")
    assert status == 2 and "no model to continue" in messages


def test_photos_that_nobody_has_labelled_yet_are_named_and_an_empty_one_still_teaches(vehicles_data, workdir, tmp_path):
    dataset = data.load(vehicles_data)
    unfinished = [dataclasses.replace(example, parts=(), objects=()) for example in dataset.examples[9:]]
    Image.fromarray(dataset.examples[0].photo.read()[:8]).resize((352, 224)).save(tmp_path / "empty.png")
    empty = data.Example(99, data.Photo.of(tmp_path / "empty.png"), labelled=frozenset(dataset.parts))
    scores = vcjax.train(
        dataclasses.replace(dataset, examples=(*dataset.examples[:9], *unfinished, empty)),
        workdir,
        {"train.holdout": 0},
    )
    assert all(example.photo.name in " ".join(scores.notes) for example in unfinished)
    assert vcjax.load(workdir).detector.trained_on == {e.photo.digest for e in (*dataset.examples[:9], empty)}
