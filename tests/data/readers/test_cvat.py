import numpy as np
import pytest

from tests.data.samples import boxes, centres, write_photo, write_text
from vcjax import data
from vcjax.errors import InputError


def image(*shapes, id=0, subset="train"):
    return f'<image id="{id}" name="a.jpg" subset="{subset}" width="80" height="60">{"".join(shapes)}</image>'


def load(folder, *elements, **options):
    write_photo(folder / "images/train/a.jpg"), write_photo(folder / "images/val/a.jpg")
    write_text(folder / "annotations.xml", f"<annotations><version>1.1</version>{''.join(elements)}</annotations>")
    return data.load(folder, **options)


@pytest.mark.parametrize(
    ("shape", "box"),
    [
        (
            '<box label="a" xtl="10.5" ytl="20" xbr="40" ybr="35"><attribute name="x">1</attribute></box>',
            (10.5, 20, 40, 35),
        ),
        ('<box label="a" xtl="10" ytl="20" xbr="40" ybr="30" rotation="90"/>', (20, 10, 30, 40)),
        ('<polygon label="a" points="10,10;50.5,10;10,40"/>', (10, 10, 50.5, 40)),
        ('<ellipse label="a" cx="40" cy="30" rx="10" ry="5"/>', (30, 25, 50, 35)),
    ],
)
def test_shapes(tmp_path, shape, box):
    (example,) = load(tmp_path, image(shape, '<tag label="sunny"/>')).examples
    assert (example.id, boxes(example.parts)) == (0, [("a", box)])


def test_rotation_is_clockwise(tmp_path):
    bar = '<box label="a" xtl="10" ytl="28" xbr="70" ybr="32" rotation="45"/>'
    mask = load(tmp_path, image(bar)).examples[0].parts[0].mask()
    assert (mask[45, 55], mask[15, 55]) == (True, False)


def test_the_runs_of_a_mask_go_along_rows(tmp_path):
    shape = '<mask label="a" rle="1, 2, 2, 1" left="5" top="7" width="3" height="2"/>'
    mask = load(tmp_path, image(shape)).examples[0].parts[0].mask()
    assert np.argwhere(mask).tolist() == [[7, 6], [7, 7], [8, 7]]


def test_points_and_skeletons(tmp_path):
    skeleton = (
        '<skeleton label="cat"><points label="nose" outside="0" points="5,6"/>'
        '<points label="tail" outside="1" points="7,8"/></skeleton>'
    )
    dataset = load(
        tmp_path, image('<points label="eye" points="1,2;3,4"/>', skeleton, '<polyline label="b" points="1,2;3,2"/>')
    )
    assert centres(dataset.examples[0].parts) == [("eye", 1, 2), ("eye", 3, 4), ("nose", 5, 6)]
    assert "'b' in a.jpg is a polyline" in dataset.skipped[0]


def test_a_subset_is_a_split(tmp_path):
    (example,) = load(tmp_path, image(), image(id=1, subset="val"), split="val").examples
    assert example.photo.name == "images/val/a.jpg"
    with pytest.raises(InputError, match="no split 'test'; choose from train, val"):
        data.load(tmp_path, split="test")


@pytest.mark.parametrize(
    ("element", "cause"),
    [
        (image() + image(subset="val"), "duplicate image id 0"),
        ('<track id="0"/>', "video"),
        (image('<box label="a" xtl="1" ytl="2" xbr="3"/>'), "'ybr' is missing"),
        (image('<box label="a" xtl="1,5" ytl="2" xbr="3" ybr="4"/>'), "xtl"),
        (image('<mask label="a" rle="1, 2" left="5" top="7" width="3" height="2"/>'), "run lengths"),
    ],
)
def test_a_fault_names_the_file_and_the_cause(tmp_path, element, cause):
    with pytest.raises(InputError, match=rf"annotations\.xml: .*{cause}"):
        load(tmp_path, element)


def test_a_background_shape_erases_only_what_is_lower_in_z_order(tmp_path):
    write_photo(tmp_path / "a.jpg")
    shapes = '<box label="background" xtl="0" ytl="0" xbr="20" ybr="60" z_order="1"/>' + "".join(
        f'<polygon label="{name}" points="10,10;30,10;30,30;10,30" z_order="{z}"/>' for name, z in (("a", 2), ("b", -1))
    )
    write_text(tmp_path / "a.xml", f'<annotations><image name="a.jpg">{shapes}</image></annotations>')
    assert boxes(data.load(tmp_path).examples[0].parts) == [("b", (20, 10, 30, 30)), ("a", (10, 10, 30, 30))]
