import dataclasses

import numpy as np
import pytest

from vcjax import InputError
from vcjax.config.options import BackboneOptions, TrainOptions
from vcjax.data import Dataset, Example, Label, Photo
from vcjax.features.extractor import Extractor
from vcjax.methods.learned_votes import LearnedVotes
from vcjax.training.plan import Plan
from vcjax.training.views import Views


def example(shade, *names, labelled=None):
    photo = Photo.from_array(np.full((224, 320, 3), shade, np.uint8))
    parts = tuple(Label(name, (10, 10, 110, 110)) for name in names)
    return Example(shade, photo, parts, labelled=frozenset(names if labelled is None else labelled))


def dataset(examples, *parts):
    return Dataset("DATA", "coco", tuple(examples), {part: index for index, part in enumerate(parts)})


@pytest.mark.parametrize("rare", range(5))
def test_held_out_photos_have_no_copy_in_training_and_leave_each_part_an_example(rare):
    examples = [example(shade, "a", *["b"] * (shade == rare)) for shade in [*range(5)] * 2]
    plan = Plan.make(dataset(examples, "a", "b"), TrainOptions(holdout=0.4, folds=0))
    held_out = {example.id for example in plan.held_out}
    assert len(plan.held_out) == 4 and rare not in held_out
    assert held_out.isdisjoint(example.id for example in plan.training)


def test_unlabelled_photos_are_not_trained_on_and_order_does_not_matter():
    examples = [example(1, "a"), example(2), example(3, labelled="a")]
    plan = Plan.make(dataset(examples, "a"), TrainOptions())
    assert {example.id for example in plan.training} == {1, 3}
    assert plan.fingerprint == Plan.make(dataset(examples[::-1], "a"), TrainOptions()).fingerprint
    moved = dataclasses.replace(examples[0], parts=(Label("a", (11, 10, 110, 110)),))
    assert plan.fingerprint != Plan.make(dataset([moved, *examples[1:]], "a"), TrainOptions()).fingerprint


def test_a_part_without_examples_is_named():
    with pytest.raises(InputError, match="no example of 'b'"):
        Plan.make(dataset([example(1, "a")], "a", "b"), TrainOptions())


def test_a_mirrored_view_swaps_the_files_twins_and_knows_nothing_of_a_lone_side(tiny_weights):
    parts, twins = ("driver", "passenger", "lamp"), {"driver": "passenger", "passenger": "driver", "lamp": "other_lamp"}
    examples = [example(1, "driver", "lamp", labelled=parts), example(2, "passenger")]
    given = dataclasses.replace(dataset(examples, *parts), mirror_parts=twins)
    plan = Plan.make(given, TrainOptions(views=2), LearnedVotes())
    views = Views.of(plan, Extractor.load(BackboneOptions(weights=str(tiny_weights))), LearnedVotes()).labelled()
    plain, mirrored = (sample for view, sample in views if view.photo is examples[0].photo)
    assert (plain.parts.tolist(), plain.labelled.tolist()) == ([0, 2], [True, True, True])
    assert (mirrored.parts.tolist(), mirrored.labelled.tolist()) == ([1], [True, True, False])
    assert mirrored.boxes[0, 0] > 16 * mirrored.shape[1] / 2


def test_a_part_knows_every_kind_of_its_object_and_whether_one_has_several():
    def vehicle(shade, kind, *names):
        own = example(shade, *names)
        parts = tuple(dataclasses.replace(part, instance=0, point=part.name != "saddle") for part in own.parts)
        return dataclasses.replace(own, parts=parts, objects=(Label(kind, (0, 0, 320, 224), instance=0),))

    examples = [vehicle(shade, "car", "wheel", "wheel", "hood") for shade in range(8)]
    examples += [vehicle(8, "unicycle", "wheel", "saddle"), example(9, "sign")]
    plan = Plan.make(dataset(examples, "wheel", "hood", "saddle", "sign"), TrainOptions(holdout=0))
    parts = plan.describe_parts(masks=True)
    assert [part.kinds for part in parts] == [("car", "unicycle"), ("car",), ("unicycle",), ("",)]
    assert [part.name for part in parts if part.single] == ["hood"]
