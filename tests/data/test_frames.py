import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from tests.data.samples import boxes, coco, write_json, write_photo
from vcjax import data
from vcjax.data import shapes
from vcjax.data.frames import Frame
from vcjax.errors import InputError

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)


def spans(length):
    return st.lists(st.integers(0, length), min_size=2, max_size=2, unique=True).map(sorted)


@quick
@given(spans(30), spans(20), st.integers(1, 8), st.integers(1, 3))
def test_a_moved_label_covers_the_pixels_that_pillow_moves(xs, ys, orientation, scale):
    drawn = np.zeros((20, 30), bool)
    drawn[slice(*ys), slice(*xs)] = True
    image = Image.fromarray(np.kron(drawn, np.ones((scale, scale), bool)))
    image.getexif()[0x0112] = orientation
    upright = ImageOps.exif_transpose(image)

    moved = Frame((30, 20), orientation, upright.size).move(shapes.region("a", drawn))
    assert moved.box == pytest.approx(upright.getbbox())
    np.testing.assert_array_equal(moved.mask(), np.asarray(upright))


@quick
@given(spans(30), spans(20))
def test_box_conventions_agree_with_the_pixels_they_cover(xs, ys):
    drawn = np.zeros((20, 30), bool)
    drawn[slice(*ys), slice(*xs)] = True
    rows, columns = (axis + 1 for axis in np.nonzero(drawn))
    box = (xs[0], ys[0], xs[1], ys[1])
    assert shapes.region("a", drawn).box == box
    assert shapes.box_from_matlab(columns.min(), rows.min(), columns.max(), rows.max()) == box
    assert shapes.box_from_xywh(xs[1], ys[0], xs[0] - xs[1], ys[1] - ys[0]) == box
    outline = shapes.polygon("a", [xs[0], ys[0], xs[1], ys[0], xs[1], ys[1], xs[0], ys[1]], (30, 20))
    np.testing.assert_array_equal(outline.mask(), drawn)


@quick
@given(st.integers(200, 6000), st.floats(0.3, 3), st.floats(0.1, 0.9), st.sampled_from([round, int]))
def test_any_resize_is_recognised_whichever_way_it_was_rounded(width, aspect, scale, rounding):
    stated = width, round(width * aspect)
    photo = data.Photo("a", rounding(stated[0] * scale), rounding(stated[1] * scale), np.empty(0))
    assert Frame.of(photo, stated).change.startswith("scaled")


def load_with(tmp_path, stated, stored, orientation=1):
    write_photo(tmp_path / "1.jpg", *stored, orientation)
    return data.load(write_json(tmp_path / "a.json", coco({}, images=[{"width": stated[0], "height": stated[1]}])))


@pytest.mark.parametrize(
    ("stated", "stored", "orientation", "box", "note"),
    [
        ((80, 60), (80, 60), 1, (10, 20, 40, 35), None),
        ((0, 0), (80, 60), 1, (10, 20, 40, 35), None),
        ((80, 60), (60, 80), 6, (10, 20, 40, 35), None),
        ((80, 60), (80, 60), 6, (25, 10, 40, 40), "turned"),
        ((80, 60), (40, 30), 1, (5, 10, 20, 17.5), "scaled from 80x60 to 40x30"),
        ((80, 60), (160, 120), 8, (40, 80, 70, 140), "turned by its EXIF orientation and scaled"),
        ((80, 60), (80, 60), 3, (10, 20, 40, 35), "taken to be drawn upright"),
    ],
)
def test_labels_follow_a_turned_or_resized_photo_and_say_so(tmp_path, stated, stored, orientation, box, note):
    dataset = load_with(tmp_path, stated, stored, orientation)
    assert boxes(dataset.examples[0].parts) == [("wheel", box)]
    assert [note in each for each in dataset.notes] == ([True] if note else [])


@pytest.mark.parametrize(("stored", "cause"), [((60, 80), "turned"), ((70, 60), "cropped")])
def test_a_size_that_nothing_explains_is_refused(tmp_path, stored, cause):
    with pytest.raises(InputError, match=rf"a\.json.*80x60.*1\.jpg is {stored[0]}x{stored[1]}.*{cause}"):
        load_with(tmp_path, (80, 60), stored)
