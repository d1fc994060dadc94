"""Grouping parts into objects, from made-up votes whose owners are known."""

import jax
import numpy as np
import pytest

import vcjax
from vcjax import data
from vcjax.detection import objects
from vcjax.detection.parts import Part
from vcjax.geometry import boxes
from vcjax.methods.instances import Instances

PARTS = {
    part.name: part
    for part in [
        Part("wheel", 1, object="car", other_objects=("bicycle",)),
        Part("door", 2, object="car"),
        Part("saddle", 3, object="bicycle", single=True),
        *(Part(name, name, "point", "mouse", single=True) for name in ("nose", "ear", "tail")),
    ]
}
BOX = np.array([100.0, 100, 300, 200])
group = jax.jit(lambda found: objects.group(found, (*PARTS.values(),)))


def gather(*votes):
    """Each vote is a part, a score and its object's box, and perhaps the part's centre if that is not the box's."""
    scores = np.array([vote[1] for vote in votes])
    own = boxes.around(np.array([at or boxes.centers(box) for _, _, box, *at in votes]), 10)
    parts, voted = np.array([[*PARTS].index(vote[0]) for vote in votes]), np.array([vote[2] for vote in votes])
    return jax.device_get(group(Instances(own, np.log(scores / (1 - scores)), parts, scores > 0, objects=voted)))


def ids(*votes):
    return gather(*votes)[0].tolist()


def moved(share):
    return BOX + share * np.array([200, 0, 200, 0])


@pytest.mark.parametrize("seed", range(4))
def test_noisy_votes_for_touching_objects_go_to_their_owners(seed):
    random = np.random.default_rng(seed)
    truth = boxes.around(100 + 100 * np.indices((9, 9)).reshape(2, -1).T.astype(float), 100.0)
    owners = random.permutation(len(truth) * 4) // 4
    scores = np.sort(random.uniform(0.4, 1, len(owners)))[::-1]
    numbers, found = gather(
        *(("door", s, truth[o] + random.normal(0, 6, 4)) for s, o in zip(scores, owners, strict=True))
    )
    np.testing.assert_array_equal(numbers[:, None] == numbers, owners[:, None] == owners)
    assert [*dict.fromkeys(numbers)] == [*range(1, len(truth) + 1)]
    np.testing.assert_allclose(found, truth[owners], atol=15)


def test_a_long_object_is_one_though_each_part_sees_only_its_near_end():
    def car(start):
        return [
            ("door", 0.9, np.array([start + max(x - 200, 0), 0, start + min(x + 200, 600), 200]), start + x, 100)
            for x in (60, 180, 300, 420, 540)
        ]

    assert boxes.iou(car(0)[0][2][None], car(0)[-1][2][None]) == 0
    numbers, found = gather(*car(0), *car(600))
    assert numbers.tolist() == [1] * 5 + [2] * 5
    np.testing.assert_allclose(found[::5], [(0, 0, 600, 200), (600, 0, 1200, 200)], atol=25)


def test_objects_of_different_kinds_stay_apart_and_share_a_kind_of_part():
    rider = [("nose", 0.9, BOX), ("ear", 0.9, BOX)]
    bicycle = [("wheel", 0.8, BOX), ("wheel", 0.8, BOX), ("saddle", 0.7, BOX)]
    assert ids(*rider, *bicycle, ("wheel", 0.6, moved(2)), ("door", 0.5, moved(2))) == [1, 1, 2, 2, 2, 3, 3]
    assert objects.kind([(PARTS[name], score) for name, score, _ in bicycle]) == "bicycle"


def test_two_animals_that_overlap_each_get_one_of_every_point():
    mice = [(name, score, moved(shift)) for score, shift in [(0.9, 0), (0.8, 0.3)] for name in ("nose", "ear", "tail")]
    assert ids(*mice) == [1, 1, 1, 2, 2, 2]
    assert ids(*mice[:4]) == [1, 1, 1, 1], "one stray point is no second animal"


def test_a_tail_joins_the_nearest_head_that_lacks_one():
    heads = [(name, 0.9, moved(shift)) for shift in (0, 4) for name in ("nose", "ear")]
    numbers, found = gather(*heads, ("tail", 0.8, moved(5.5)))
    assert numbers.tolist() == [1, 1, 2, 2, 2]
    np.testing.assert_allclose(found[2:], [[900, 100, 1400, 200]] * 3, atol=0.1)


def test_a_detection_without_a_vote_has_no_object():
    assert ids(("door", 0.9, 0 * BOX), ("door", 0.5, BOX)) == [0, 1]


def test_group_can_be_mapped_and_leaves_empty_slots_out():
    votes, valid = np.array([[BOX, moved(2), BOX]] * 2), np.array([[True, True, True], [False, True, False]])
    found = Instances(votes, np.array([[0.9, 0.8, 0.7]] * 2), np.zeros((2, 3), int), valid, objects=votes)
    assert jax.vmap(group)(found)[0].tolist() == [[1, 2, 1], [0, 1, 0]]


def test_a_given_box_is_the_object_of_all_that_is_found_in_it(trained, vehicles_data):
    model, photo = vcjax.load(trained), data.load(vehicles_data).examples[0].photo
    found = model.detect(photo.path, object_box=(4, 0, photo.width, 220), min_score=0)
    assert {(d.object_id, d.object, d.object_box) for d in found} == {(1, "object", (4, 0, photo.width, 220))}
    assert {d.object_id for d in model.detect(photo.path, min_score=0)} == {None}, "this method casts no such votes"
