"""Grouping parts into objects, from made-up votes whose owners are known."""

import jax
import numpy as np
import pytest

import vcjax
from vcjax import data
from vcjax.data import Photo
from vcjax.detection import objects
from vcjax.detection.detections import Detection
from vcjax.detection.instances import Instances, Part
from vcjax.geometry import boxes

PHOTO = Photo.from_array(np.zeros((1000, 1000, 3), np.uint8))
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


def gather(*votes):
    """Each vote is a part, a score and its object's box, and perhaps the part's centre if that is not the box's."""
    found = [
        Detection(part, tuple(boxes.around(np.array(at or boxes.centers(box)), 10)), score, object_box=tuple(box))
        for part, score, box, *at in votes
    ]
    return objects.gathered(found, PARTS, PHOTO)


def ids(*votes):
    return [detection.object_id for detection in gather(*votes)]


def moved(share):
    return BOX + share * np.array([200, 0, 200, 0])


@pytest.mark.parametrize("seed", range(4))
def test_noisy_votes_for_touching_objects_go_to_their_owners(seed):
    random = np.random.default_rng(seed)
    truth = boxes.around(100 + 100 * np.indices((9, 9)).reshape(2, -1).T.astype(float), 100.0)
    owners = random.permutation(len(truth) * 4) // 4
    scores = np.sort(random.uniform(0.4, 1, len(owners)))[::-1]
    found = gather(*(("door", s, truth[o] + random.normal(0, 6, 4)) for s, o in zip(scores, owners, strict=True)))
    numbers = np.array([detection.object_id for detection in found])
    np.testing.assert_array_equal(numbers[:, None] == numbers, owners[:, None] == owners)
    assert [*dict.fromkeys(numbers)] == [*range(1, len(truth) + 1)]
    np.testing.assert_allclose([detection.object_box for detection in found], truth[owners], atol=13)


def test_a_part_between_two_objects_goes_to_the_one_that_it_agrees_with_more():
    first, second = [("door", 0.99, BOX)] * 3, [("door", 0.9, moved(0.5))] * 2
    assert ids(*first, *second, ("door", 0.8, moved(0.3))) == [1, 1, 1, 2, 2, 2]


def test_a_long_object_is_one_though_each_part_takes_it_for_shorter():
    places = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
    votes = [
        ("door", 0.9, np.array([600 * p - 380 * p, 0, 600 * p + 380 * (1 - p), 200]), 600 * p, 100) for p in places
    ]
    assert boxes.iou(votes[0][2][None], votes[-1][2][None]) < 0.4
    found = gather(*votes)
    assert {d.object_id for d in found} == {1}
    np.testing.assert_allclose(found[0].object_box, (0, 0, 600, 200), atol=25)


def test_objects_of_different_kinds_stay_apart_and_share_a_kind_of_part():
    rider = [("nose", 0.9, BOX), ("ear", 0.9, BOX)]
    bicycle = [("wheel", 0.8, BOX), ("wheel", 0.8, BOX), ("saddle", 0.7, BOX)]
    found = gather(*rider, *bicycle, ("wheel", 0.6, moved(2)), ("door", 0.5, moved(2)))
    assert [(d.object_id, d.object) for d in found] == [(1, "mouse")] * 2 + [(2, "bicycle")] * 3 + [(3, "car")] * 2


def test_two_animals_that_overlap_each_get_one_of_every_point():
    mice = [(name, score, moved(shift)) for score, shift in [(0.9, 0), (0.8, 0.3)] for name in ("nose", "ear", "tail")]
    assert ids(*mice) == [1, 1, 1, 2, 2, 2]
    assert ids(*mice[:4]) == [1, 1, 1, 1], "one stray point is no second animal"


def test_a_detection_without_a_vote_has_no_object_and_a_box_is_cut_to_the_photo():
    alone = Detection("door", (0, 0, 1, 1), 0.5)
    assert objects.gathered([alone], PARTS, PHOTO) == [alone] and objects.gathered([], PARTS, PHOTO) == []
    assert gather(("door", 0.5, moved(-1)))[0].object_box == (0, 100, 100, 200)


def test_group_can_be_mapped_and_leaves_empty_slots_out():
    votes, valid = np.array([[BOX, moved(2), BOX]] * 2), np.array([[True, True, True], [False, True, False]])
    found = Instances(votes, np.array([[0.9, 0.8, 0.7]] * 2), np.zeros((2, 3), int), valid, objects=votes)
    grouped = jax.vmap(lambda own: objects.group(own, (*PARTS.values(),)))(found)
    assert grouped.object_ids.tolist() == [[1, 2, 1], [0, 1, 0]]


def test_a_given_box_is_the_object_of_all_that_is_found_in_it(trained, vehicles_data):
    model, photo = vcjax.load(trained), data.load(vehicles_data).examples[0].photo
    found = model.detect(photo.path, object_box=(4, 0, photo.width, 220), min_score=0)
    assert {(d.object_id, d.object, d.object_box) for d in found} == {(1, "object", (4, 0, photo.width, 220))}
    assert {d.object_id for d in model.detect(photo.path, min_score=0)} == {None}, "this method casts no such votes"
