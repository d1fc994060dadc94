"""The scale search, with a made-up method that knows where the objects are."""

import numpy as np
import pytest

from vcjax.data import Photo
from vcjax.detection import scale
from vcjax.detection.gaze import Gaze
from vcjax.detection.instances import Instances
from vcjax.features.sight import Sight
from vcjax.geometry import boxes

PHOTO = Photo.from_array(np.zeros((400, 600, 3), np.uint8))
PLACES = np.array([[0.1, 0.2], [0.9, 0.2], [0.2, 0.9], [0.8, 0.8]])


def search(objects, *, hidden=0.0, misjudged=1.0, votes=True, looks=None, shape="side"):
    """Each object has four parts, which take it for `misjudged` times its size. They score best at a side of 352."""

    def peaks(view):
        if looks is not None and view.crop == (0, 0, 600, 400):
            looks.append(view.size[0])
        seen = view.from_photo(np.reshape(objects, (-1, 4))).repeat(len(PLACES), axis=0)
        places = np.tile(PLACES, (len(objects), 1))
        centers, sizes = seen[:, :2] + places * boxes.sizes(seen), misjudged * boxes.sizes(seen)
        voted = np.concatenate([centers - places * sizes, centers + (1 - places) * sizes], axis=1)
        ones, score = np.ones(len(seen)), 0.9 if view.size[0] == 352 else 0.6
        parts, voted = np.arange(len(seen)) % len(PLACES), view.to_photo(voted) if votes else None
        found = Instances(view.to_photo(boxes.around(centers, 20)), score * ones, parts, ones > 0, hidden * ones, voted)
        return found[np.all((centers >= 0) & (centers <= view.size[::-1]), axis=1)]

    gaze = Gaze(Sight("any"), 224, cropped=True, shape=shape, search=(224, 352, 560))
    return scale.search(lambda views: [*map(peaks, views)], [PHOTO], gaze)[0]


@pytest.mark.parametrize("misjudged", [0.7, 1.0, 1.4])
def test_objects_of_different_sizes_are_each_cropped_even_if_their_size_is_misjudged(misjudged):
    objects = np.array([[20.0, 30, 120, 110], [250, 100, 580, 380]])
    views = search(objects, misjudged=misjudged)
    overlaps = boxes.iou(objects, np.array([view.crop for view in views]))
    assert len(views) == 2 and overlaps.max(axis=1).min() > 0.85
    assert [min(view.size) for view in views] == [224, 224]


def test_no_peaks_or_only_inferred_ones_make_no_object():
    assert search([]) == []
    assert search([[20.0, 30, 120, 110]], hidden=0.8) == []
    assert len(search([[20.0, 30, 120, 110]], hidden=0.3)) == 1


def test_a_method_that_votes_for_no_object_gets_the_scale_of_its_best_peaks():
    (view,) = search([[20.0, 30, 120, 110]], votes=False)
    assert view.crop == (0, 0, 600, 400) and view.size[0] == 352


def test_the_finer_levels_are_spared_only_once_several_objects_fill_the_photo():
    left, right = [0.0, 0, 280, 400], [280.0, 0, 600, 400]
    for objects, expected in [([left, right], 1), ([left, [400, 0, 600, 150]], 3), ([[0.0, 0, 600, 400]], 3)]:
        looks = []
        views = search(objects, looks=looks)
        assert len({*looks} & {224, 352, 560}) == expected
        assert boxes.iou(np.array(objects), np.array([view.crop for view in views])).max(axis=1).min() > 0.95


def test_a_scene_model_searches_both_ways_from_its_own_resolution():
    assert [view.size[0] for view in search([], shape="scene")] == [144, 224, 352]
