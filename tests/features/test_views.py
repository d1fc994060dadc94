import numpy as np
import pytest

from vcjax.data import Example, Label, Photo
from vcjax.features import framing
from vcjax.features.views import MAX_CELLS, View
from vcjax.geometry import boxes


def blank(height, width):
    return Photo.from_array(np.zeros((height, width, 3), np.uint8))


@pytest.mark.parametrize("seed", range(8))
def test_a_box_follows_its_pixels_into_a_view_and_back(seed):
    rng = np.random.default_rng(seed)
    pixels = np.zeros((*rng.integers(150, 400, 2), 3), np.uint8)
    x, y = rng.integers(50, 90, 2)
    pixels[y : y + 10, x : x + 14] = 255
    crop = (*rng.uniform(-20, 40, 2), *rng.uniform(120, 500, 2))
    view = (View.of if seed < 6 else View.warped)(Photo.from_array(pixels), crop, mirror=bool(seed % 2))
    box = np.array([x, y, x + 14, y + 10.0])

    brightness = view.render()[..., 0].astype(float)
    rows, columns = np.indices(view.size) + 0.5
    seen = [np.average(axis, weights=brightness) for axis in (columns, rows)]
    np.testing.assert_allclose(boxes.centers(view.from_photo(box)), seen, atol=0.1)
    np.testing.assert_allclose(view.to_photo(view.from_photo(box)), box)


def test_the_papers_boxes_keep_their_size():
    view = View.of(blank(224, 263))
    assert view.size == (224, 256)
    assert boxes.sizes(view.from_photo(np.array([-10.0, 5, 90, 105]))).tolist() == [100, 100]


def test_a_sliver_of_an_object_does_not_become_a_huge_view():
    assert np.prod(View.of(blank(100, 1500), (0, 0, 1500, 2)).size) / 256 < 1.25 * MAX_CELLS


@pytest.mark.parametrize(("part", "resolution"), [(300, 224), (30, 480), (3, 640)])
def test_the_resolution_rises_for_small_parts(part, resolution):
    example = Example(1, blank(600, 800), (Label("a", (0, 0, part, part)),))
    assert framing.choose_resolution([example]) == resolution
