import numpy as np
import pytest

from tests.data.samples import centres
from vcjax import data
from vcjax.data import vehicles
from vcjax.errors import InputError


@pytest.fixture(scope="module")
def clear(tmp_path_factory):
    return data.load(vehicles.write(tmp_path_factory.mktemp("clear"), 12, seed=3))


@pytest.fixture(scope="module")
def occluded(tmp_path_factory):
    return data.load(vehicles.write(tmp_path_factory.mktemp("occluded"), 12, seed=3, occluded=True))


def crop(pixels, label):
    x0, y0, x1, y1 = map(round, label.box)
    return pixels[y0:y1, x0:x1]


def test_every_part_is_there_and_large_enough_for_the_lattice(clear):
    assert {(example.photo.width, example.photo.height) for example in clear.examples} == {
        (width, 224) for width in (400, 448)
    }
    for example in clear.examples:
        assert sorted(part.name for part in example.parts) == sorted([*clear.parts, "wheel"])
        for x0, y0, x1, y1 in (part.box for part in example.parts):
            assert 0 <= x0 <= x1 - 24 <= example.photo.width - 24
            assert 0 <= y0 <= y1 - 24 <= 200


def test_boxes_lie_on_their_parts_whichever_way_the_vehicle_faces(clear):
    faces_right = set()
    for example in clear.examples:
        pixels, parts = example.photo.read(), {part.name: part for part in example.parts}
        assert (crop(pixels, parts["tail_light"]) == (232, 36, 48)).all(axis=2).mean() > 0.2
        assert (crop(pixels, parts["headlight"]) == (255, 226, 128)).all(axis=2).mean() > 0.1
        faces_right.add(parts["headlight"].box[0] > parts["tail_light"].box[0])
    assert faces_right == {True, False}


def test_hidden_fractions_match_the_pixels_that_props_changed(clear, occluded):
    for before, after in zip(clear.examples, occluded.examples, strict=True):
        changed = (before.photo.read() != after.photo.read()).any(axis=2)
        assert 0.15 < changed.mean() < 0.7
        assert [part.box for part in after.parts] == [part.box for part in before.parts]
        for part in after.parts:  # Antialiased edges change a little more than they hide.
            assert part.hidden == pytest.approx(crop(changed, part).mean(), abs=0.1)


def test_mixed_labels_are_masks_and_a_point_on_the_same_pictures(clear, occluded, tmp_path):
    mixed = data.load(vehicles.write(tmp_path, 4, seed=3, occluded=True, mixed=True))
    for example, bare, boxed in zip(mixed.examples, clear.examples, occluded.examples, strict=False):
        pixels, changed = bare.photo.read(), (bare.photo.read() != example.photo.read()).any(axis=2)
        assert example.photo.digest == boxed.photo.digest
        window, headlight, mirror, tail_light, *wheels = example.parts
        assert (mirror, tail_light) == boxed.parts[2:4]
        ((_, x, y),) = centres([headlight])
        assert headlight.point and centres([headlight]) == centres(boxed.parts[1:2])
        assert pixels[int(y), int(x)].min() > 200 and headlight.hidden == changed[int(y), int(x)]
        for part in window, *wheels:
            assert crop(part.mask(), part).sum() == pytest.approx(part.mask().sum(), rel=0.01)
            assert part.hidden == pytest.approx(changed[part.mask()].mean(), abs=0.1)
        assert crop(wheels[0].mask(), wheels[0]).mean() == pytest.approx(np.pi / 4, abs=0.03)


def test_the_seed_decides_the_pictures(clear, tmp_path):
    same, other = (data.load(vehicles.write(tmp_path, 1, seed=seed)).examples[0].photo.read() for seed in (3, 4))
    assert np.array_equal(same, clear.examples[0].photo.read())
    assert not np.array_equal(same, other)


def test_a_users_annotations_are_not_overwritten(tmp_path):
    (tmp_path / "annotations.json").write_text("mine")
    with pytest.raises(InputError, match=r"annotations\.json"):
        vehicles.write(tmp_path, 1, seed=0)
    assert (tmp_path / "annotations.json").read_text() == "mine"
