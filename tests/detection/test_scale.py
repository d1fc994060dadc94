"""The glance and the second look, with a made-up head that knows where the objects are but only at its own size."""

import types

import numpy as np
import pytest

from vcjax.data import Example, Photo
from vcjax.detection import scale
from vcjax.detection.detector import Detector
from vcjax.detection.framing import Framing
from vcjax.detection.parts import Part
from vcjax.geometry import Lattice, boxes
from vcjax.learned_votes.glance import Glance
from vcjax.methods.instances import Instances
from vcjax.methods.learned_votes import LearnedVotes

PHOTO, LATTICE, USUAL = Photo("", 1200, 900, bytes), Lattice(16, 100), 300
PLACES = np.array([[0.2, 0.2], [0.8, 0.2], [0.5, 0.5], [0.2, 0.8], [0.8, 0.8]])
NEAR, FAR, OTHER = [200, 150, 1000, 750], [100, 100, 340, 280], [700, 500, 1000, 720]


def look_at(view, objects, glances):
    seen = view.from_photo(np.reshape(objects, (-1, 4)))
    octaves = np.log2(np.sqrt(boxes.area(seen)) / USUAL)
    on = np.all(
        abs(LATTICE.centers(*LATTICE.shape(*view.size))[:, :, None] - boxes.centers(seen)) < boxes.sizes(seen) / 2, -1
    )
    glance = Glance(0.2 + on.any(-1), on @ octaves, np.array([-0.35, 0.35])) if glances else None
    owners = np.repeat(np.reshape(objects, (-1, 4)), len(PLACES), axis=0).astype(float)
    centers = owners[:, :2] + np.tile(PLACES, (len(objects), 1)) * boxes.sizes(owners)
    scores, parts = np.repeat(3 - 4 * abs(octaves), len(PLACES)), np.arange(len(owners)) % len(PLACES)
    own = boxes.around(centers, boxes.sizes(owners) / 10)
    found = Instances(own, scores, parts, scores < 9, np.zeros(len(owners)), owners)
    shown = np.all((centers > view.crop[:2]) & (centers < view.crop[2:]), axis=1)
    return scale.Look(0, view, found[shown], glance, types.SimpleNamespace(lattice=LATTICE), 0)


def run(objects, *, glances=True, **framing):
    """The views that were taken, and the looks that were kept."""
    framing = Framing(**{"size": 450, "measure": "area", "crops": False, "object_size": USUAL} | framing)
    parts = tuple(Part(str(number), number) for number in range(len(PLACES)))
    expert = types.SimpleNamespace(framing=framing, parts=parts, method=LearnedVotes())
    plan, views = scale.looks(Detector((expert,)), 0, Example(0, PHOTO)), []
    try:
        wanted = next(plan)
        while True:
            views += wanted
            wanted = plan.send([look_at(view, objects, glances) for view in wanted])
    except StopIteration as end:
        return views, end.value


@pytest.mark.parametrize("objects", [[NEAR], []], ids=["usual size", "nothing"])
def test_most_photos_pay_for_one_pass(objects):
    views, (look,) = run(objects)
    assert views == [look.view] and len(look.found.scores) == len(PLACES) * len(objects)


def test_each_far_object_gets_a_look_of_the_models_own_size_and_the_glance_is_dropped():
    views, looks = run([FAR, OTHER])
    np.testing.assert_allclose(sorted(look.object.box for look in looks), [FAR, OTHER], atol=1)
    assert all(len(look.found.scores) == len(PLACES) and look.found.scores.min() > 2 for look in looks)
    assert len(views) <= 5 and all(700 < np.prod(view.size) / 16**2 < 800 for view in views)


def test_an_object_that_is_much_larger_than_usual_is_seen_again_smaller():
    views, (look,) = run([[0, 0, 1200, 900]], size=900)
    assert views[-1].size[0] < views[0].size[0] / 2 and look.found.scores.min() > 2


def test_a_near_object_stays_beside_a_far_one():
    _, (first, closer) = run([[450, 250, 1190, 890], FAR])
    assert boxes.centers(first.found.boxes)[:, 0].min() > 450 and len(first.found.scores) == len(PLACES)
    np.testing.assert_allclose(closer.object.box, FAR, atol=1)


def test_a_search_crops_to_each_object_and_keeps_nothing_else():
    cropping = {"size": 260, "measure": "short", "crops": True, "object_size": 260, "search": (224, 352, 900)}
    _, looks = run([FAR, OTHER], **cropping)
    np.testing.assert_allclose(sorted(look.object.box for look in looks), [FAR, OTHER], atol=1)
    assert np.diag(boxes.iou(np.array(sorted(look.view.crop for look in looks)), np.array([FAR, OTHER]))).min() > 0.8
    assert run([], **cropping)[1] == []


def test_a_method_without_a_glance_gets_the_scale_of_its_best_peaks():
    _, (look,) = run([NEAR], glances=False, size=224, measure="short", crops=True, search=(224, 352, 560))
    assert look.view.crop == (0, 0, 1200, 900) and look.view.size[0] == 352


def test_an_object_in_plain_view_gets_a_look_by_its_extent_when_its_features_miss_its_size(monkeypatch):
    monkeypatch.setitem(globals(), "Glance", lambda like, sizes, usual, real=Glance: real(like, sizes / 8, usual / 8))
    half = [300, 200, 900, 650]
    _, (look,) = run([half], size=USUAL, crops=True)
    np.testing.assert_allclose(look.object.box, half, atol=1)
    assert len(run([half], size=USUAL)[0]) == 1


def test_a_look_at_a_piece_of_an_almost_hidden_object_leaves_the_glance(monkeypatch):
    def hidden(own, scores, parts, valid, occlusion, owners, real=Instances):
        return real(own, scores, parts, valid, occlusion + 0.55, owners)

    monkeypatch.setitem(globals(), "Instances", hidden)
    views, (look,) = run([[100, 100, 500, 400]])
    assert len(views) > 1 and look.view == views[0]


def test_a_search_stops_at_the_first_side_whose_objects_fill_the_photo():
    views, (look,) = run(
        [[20, 20, 1180, 880]], size=260, measure="short", crops=True, object_size=260, search=(224, 900)
    )
    assert look.object and max(view.size[0] for view in views) < 400
