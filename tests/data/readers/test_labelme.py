import base64
import math

import numpy as np
import pytest

from tests.data.samples import boxes, centres, pixels, write_json, write_photo
from vcjax import data
from vcjax.errors import InputError


def shape(kind, *points, label="a", **fields):
    return {"label": label, "shape_type": kind, "points": points, "group_id": None} | fields


def load(folder, *shapes, **options):
    write_photo(folder / "photos/a.jpg")
    document = {"shapes": shapes, "imagePath": "..\\photos\\a.jpg", "imageWidth": 80, "imageHeight": 60}
    return data.load(write_json(folder / "labels/a.json", document), **options)


def encoded(array):
    return base64.b64encode(data.Photo.from_array(array).encoded()).decode()


def test_a_rectangle_may_be_dragged_in_any_direction(tmp_path):
    for drag in [((x0, y0), (x1, y1)) for x0, x1 in ((10, 40), (40, 10)) for y0, y1 in ((5, 9), (9, 5))]:
        assert boxes(load(tmp_path, shape("rectangle", *drag)).examples[0].parts) == [("a", (10, 5, 40, 9))]


def test_shapes_with_outlines(tmp_path):
    patch = np.tri(3, 4, dtype=np.uint8)
    triangle, circle, mask = (
        load(
            tmp_path,
            shape("polygon", (10, 10), (50, 10), (10, 40)),
            shape("circle", (40, 30), (46, 38)),
            shape("mask", (5, 7), (8, 9), mask=encoded(patch)),
        )
        .examples[0]
        .parts
    )
    assert boxes([triangle, circle, mask]) == [("a", (10, 10, 50, 40)), ("a", (30, 20, 50, 40)), ("a", (5, 7, 8, 10))]
    assert (triangle.mask().sum(), circle.mask().sum()) == pytest.approx((600, 100 * math.pi), rel=0.03)
    np.testing.assert_array_equal(mask.mask()[7:10, 5:9], patch)


def test_a_group_outranks_position_in_giving_a_point_to_its_object(tmp_path):
    cats = (
        shape("rectangle", (0, 0), (70, 50), label="cat", group_id=0),
        shape("rectangle", (5, 5), (20, 20), label="cat"),
    )
    points = shape("point", (10, 12), group_id=0), shape("point", (11, 13))
    parts = load(tmp_path, *cats, *points, object="cat").examples[0].parts
    assert (centres(parts), [part.instance for part in parts]) == ([("a", 10, 12), ("a", 11, 13)], [0, 1])


def test_shapes_of_one_name_and_group_are_one_instance(tmp_path):
    def square(x, group, label="a"):
        return shape("polygon", (x, 0), (x + 5, 0), (x + 5, 5), (x, 5), group_id=group, label=label)

    drawn = square(0, 0), square(10, 1), square(20, 0), square(30, 0, "b"), square(40, None), square(50, None)
    parts = load(tmp_path, *drawn).examples[0].parts
    assert [(x.name, *x.box[::2], x.mask().sum()) for x in parts[:3]] == [
        ("a", 0, 25, 50),
        ("a", 10, 15, 25),
        ("b", 30, 35, 25),
    ]
    assert len(parts) == 5


def test_grouped_boxes_are_pieces_unless_their_group_is_an_object_with_parts(tmp_path):
    wheels = [shape("rectangle", (x, 30), (x + 10, 40), group_id=1, label="wheel") for x in (10, 50)]
    assert boxes(load(tmp_path, *wheels).examples[0].parts) == [("wheel", (10, 30, 60, 40))]
    car = shape("rectangle", (5, 5), (70, 45), group_id=1, label="car")
    assert len(load(tmp_path, car, *wheels, object="car").examples[0].parts) == 2


def test_a_line_is_listed_as_skipped_and_leaves_its_part_unknown(tmp_path):
    dataset = load(tmp_path, shape("line", (1, 1), (9, 1)), shape("point", (3, 3)), shape("point", (3, 3), label="b"))
    assert dataset.examples[0].labelled == {"b"}
    assert "'a' is a line" in dataset.skipped[0]


def test_the_embedded_photo_serves_when_the_file_is_gone(tmp_path):
    write_json(tmp_path / "a.json", {"shapes": [], "imagePath": "a.png", "imageData": encoded(pixels())})
    (example,) = data.load(tmp_path).examples
    assert example.photo.name == "a.png"
    np.testing.assert_array_equal(example.photo.read(), pixels())


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (shape("rectangle", (1, 1)), "1 points"),
        (shape("polygon", (1, 1), (2, 2), (3, 1), label=None), "shape 1: the field 'label'"),
        (shape("polygon") | {"points": None}, "shape 1: the field 'points'"),
        (shape("circle", (1, 1), (1, 1)), "no area"),
    ],
)
def test_a_fault_names_the_file_and_the_cause(tmp_path, bad, cause):
    with pytest.raises(InputError, match=rf"a\.json: .*{cause}"):
        load(tmp_path, bad)
