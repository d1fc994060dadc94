"""Twins, from made-up animals whose parts' looks and places are known. No name is there to be read."""

import numpy as np
import pytest

from vcjax.geometry import boxes
from vcjax.learned_votes import Labels
from vcjax.methods.scenes import Scene
from vcjax.training import symmetry

SIDE = 24
LOOKS = np.random.default_rng(0).normal(size=(5, 16))
NOSE, EARS, TAIL = (12, 4), [(8, 8), (16, 8)], (12, 20)


def animal(photo, places, looks, *, mirror=False, size=(2, 2)):
    """Its parts lie at about `places`, and are labelled in their order whether or not the view is mirrored."""
    random = np.random.default_rng(photo)
    centers = np.add(places, random.normal(0, 0.5, (len(places), 2)))
    centers[:, 0] = SIDE - centers[:, 0] if mirror else centers[:, 0]
    values = np.tile(LOOKS[-1], (SIDE, SIDE, 1)) + random.normal(0, 0.1, (SIDE, SIDE, 16))
    for (x, y), look in zip(centers.astype(int), looks, strict=True):
        values[y - 1 : y + 2, x - 1 : x + 2] = LOOKS[look] + random.normal(0, 0.3, 16)
    own, parts = boxes.around(centers, np.array(size)), np.arange(len(places))
    labels = Labels(own, parts, np.zeros(len(parts), bool), objects=np.zeros((len(parts), 4)))
    more = {"labels": labels, "detail": lambda: np.zeros((SIDE, SIDE, 432)), "masks": None}
    return Scene((SIDE, SIDE), values.copy, 16 * own, parts, parts >= 0, np.zeros((0, 4)), None, photo, **more)


def twins(places, looks, photos=10):
    views = ([animal(photo, places, looks, mirror=mirror) for photo in range(photos)] for mirror in (False, True))
    return symmetry.twins(*views, turn=False)


def test_alike_parts_on_either_side_change_places():
    assert twins([NOSE, *EARS, TAIL], [0, 1, 1, 2]) == {0: 0, 1: 2, 2: 1, 3: 3}


def test_alike_parts_on_the_axis_stay():
    assert twins([NOSE, (12, 10), (12, 15), TAIL], [0, 1, 1, 2]) == {part: part for part in range(4)}


def test_an_object_that_looks_like_none_of_its_kind_in_a_mirror_is_not_mirrored():
    places = [(3, 12), (12, 9), (21, 12)]
    plain = [animal(photo, places, [0, 1, 2]) for photo in range(10)]
    assert symmetry.twins(plain, [animal(photo, places, [3, 3, 3], mirror=True) for photo in range(10)], False) == {}


def test_two_photos_are_too_few_to_tell():
    assert twins([NOSE, *EARS, TAIL], [0, 1, 1, 2], photos=2) == {}


def test_the_decision_is_one_line():
    said = symmetry.Symmetry({"a": "b", "b": "a", "c": "c"}, turn=True).describe([*"abcd"])
    assert said.startswith("Photos are mirrored and turned, which swaps a with b; too little says what becomes of d")


@pytest.mark.parametrize(("looks", "safe"), [([0, 1], True), ([3, 3], False), ([1, 0], False)])
def test_photos_are_turned_only_if_each_part_then_still_looks_like_itself(looks, safe):
    """The last are a tall and a wide part, which a turn makes into each other."""
    plain, mirrored, turned = (
        [animal(photo + shift, [NOSE, TAIL], own) for photo in range(6)]
        for shift, own in ((0, [0, 1]), (10, [0, 1]), (20, looks))
    )
    assert symmetry.turns_well(plain, mirrored, turned) == safe
