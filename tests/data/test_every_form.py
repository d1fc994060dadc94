"""The rules that hold in every form, tried in each form that can break them."""

import numpy as np
import pytest
from matplotlib.path import Path as Polygon
from PIL import Image, ImageOps

from tests.data import writers
from tests.data.samples import HEIGHT, WIDTH, write_photo
from tests.data.writers import WRITERS, Shape
from vcjax import data
from vcjax.errors import InputError

SIZE = [WIDTH, HEIGHT]


def holding(*kinds):
    chosen = [write for write, (own, _) in WRITERS.items() if set(kinds) <= set(own)]
    return pytest.mark.parametrize("write", chosen, ids=lambda write: write.__name__)


def random_scene(rng, size, kinds):
    def shape(kind, name):
        centre, half = rng.uniform(20, np.subtract(size, 20)), rng.uniform(4, 12, 2)
        if kind == "mask":
            y, x = np.mgrid[: size[1], : size[0]]
            return Shape(kind, name, (np.hypot(x - centre[0], y - centre[1]) < half[0]) & (rng.random(x.shape) < 0.8))
        angles = np.linspace(0, 2 * np.pi, 5, endpoint=False) + rng.uniform(0, 0.6, 5)
        ring = centre + half * np.stack([np.cos(angles), np.sin(angles)], axis=1)
        values = {"point": centre, "polygon": ring.ravel()}.get(kind, np.r_[centre - half, centre + half])
        return Shape(kind, name, values.round(2).tolist(), round(rng.uniform(5, 355), 1) * (kind == "turned"))

    return [shape(kind, f"{kind}_é{number}") for kind in kinds for number in range(rng.integers(1, 3))]


def upright(array, orientation):
    """What Pillow makes of an array of stored pixels."""
    image = Image.fromarray(array)
    image.getexif()[0x0112] = orientation
    return np.asarray(ImageOps.exif_transpose(image))


def upright_corners(corners, size, orientation):
    """Finds the turn from where Pillow puts three pixels' centres."""
    y, x = np.mgrid[: size[1], : size[0]].astype(np.float32) + 0.5
    stored = [[upright(x, orientation)[at], upright(y, orientation)[at], 1] for at in ((0, 0), (0, 1), (1, 0))]
    return np.c_[corners, np.ones(len(corners))] @ np.linalg.solve(stored, [[0.5, 0.5], [1.5, 0.5], [0.5, 1.5]])


def assert_same(parts, scene, size, orientation=1):
    assert sorted(part.name for part in parts) == sorted(shape.name for shape in scene)
    for shape in scene:
        (part,) = (part for part in parts if part.name == shape.name)
        corners = upright_corners(shape.corners, size, orientation)
        assert (part.point, part.ignore) == (shape.kind == "point", False)
        assert bool(part.mask) == (shape.kind not in ("box", "point"))
        if part.point:
            assert np.reshape(part.box, (2, 2)).mean(0) == pytest.approx(corners[0], abs=1e-3)
            continue
        assert part.box == pytest.approx([*corners.min(0), *corners.max(0)], abs=1e-3)
        if shape.kind == "mask":
            np.testing.assert_array_equal(part.mask(), upright(shape.values, orientation))
        elif part.mask:
            y, x = np.indices(part.mask().shape) + 0.5
            inside = Polygon(corners).contains_points(np.c_[x.ravel(), y.ravel()]).reshape(x.shape)
            assert (inside & part.mask()).sum() / (inside | part.mask()).sum() > 0.85


@holding()
@pytest.mark.parametrize("orientation", [1, 3, 5, 6, 7, 8])
def test_a_random_scene_comes_back_from_every_form_and_through_coco(tmp_path, write, orientation):
    kinds, states_size = WRITERS[write]
    write_photo(tmp_path / "set/a.jpg", orientation=orientation)
    # Labels are drawn upright, or on the stored pixels where a stated size shows that.
    frames = [(SIZE[::-1] if orientation > 4 else SIZE, 1)] + [(SIZE, orientation)] * (states_size and orientation > 4)
    for size, turn in frames:
        scene = random_scene(np.random.default_rng([orientation, turn]), size, kinds)
        write(tmp_path / "set", "a.jpg", size, scene)
        dataset = data.load(tmp_path / "set")
        data.write_coco(dataset, tmp_path / "copy.json")
        for (example,) in dataset.examples, data.load(tmp_path / "copy.json").examples:
            assert_same(example.parts, scene, size, turn)
            assert example.labelled == {shape.name for shape in scene}
        assert not dataset.skipped


def read(write, folder, scene, photo="a.jpg", written="a.jpg"):
    write_photo(folder / photo)
    write(folder, written, SIZE, scene)
    return data.load(folder)


@holding("box")
def test_a_repeated_label_is_dropped_and_counted(tmp_path, write):
    scene = random_scene(np.random.default_rng(0), SIZE, set(WRITERS[write][0]) - {"point"})
    dataset = read(write, tmp_path, scene * 2)
    assert_same(dataset.examples[0].parts, scene, SIZE)
    assert any(f"repeated labels that were dropped: {len(scene)}," in note for note in dataset.notes)


@holding()
@pytest.mark.parametrize(("photo", "written"), [("vélo 1.jpg", "v%C3%A9lo%201.jpg"), ("v%C3%A9%201.jpg", "vé 1.jpg")])
def test_a_name_matches_its_percent_encoded_twin(tmp_path, write, photo, written):
    scene = random_scene(np.random.default_rng(0), SIZE, WRITERS[write][0][:1])
    (example,) = read(write, tmp_path, scene, photo, written).examples
    assert example.photo.path.name == photo
    assert_same(example.parts, scene, SIZE)


@holding("box")
def test_a_region_to_ignore_is_no_part_and_counts_against_none(tmp_path, write):
    dataset = read(
        write, tmp_path, [Shape("box", "wheel", [5, 5, 20, 20]), Shape("box", "__ignore__", [30, 5, 60, 40])]
    )
    assert list(dataset.parts) == ["wheel"]
    assert [(x.name, x.ignore, round(x.box[0])) for x in dataset.examples[0].parts] == [
        ("wheel", False, 5),
        ("wheel", True, 30),
    ]


@holding("point")
def test_a_point_outside_its_photo_is_skipped_and_counted(tmp_path, write):
    inside = Shape("point", "nose", [20.5, 30.25])
    dataset = read(write, tmp_path, [inside, Shape("point", "tail", [WIDTH + 3, 30])])
    assert_same(dataset.examples[0].parts, [inside], SIZE)
    assert dataset.skipped[0].startswith("points outside their photo: 1, such as 'tail' in")


@pytest.mark.parametrize("write", [x for x in WRITERS if "polygon" in WRITERS[x][0] and x is not writers.yolo])
@pytest.mark.parametrize("corners", [[10, 10, 30, 40], [10, 10, 20, 20, 30, 30]], ids=["two corners", "in a line"])
def test_a_polygon_without_area_is_never_a_mask_and_is_counted(tmp_path, write, corners):
    wheel = Shape("box", "wheel", [5, 5, 20, 20])
    dataset = read(write, tmp_path, [wheel, Shape("polygon", "door", corners)])
    assert not any(part.mask for part in dataset.examples[0].parts)
    (line,) = dataset.skipped
    assert ": 1, such as 'door' in" in line and str(tmp_path) in line


@pytest.mark.parametrize("write", [x for x in WRITERS if "polygon" in WRITERS[x][0]])
def test_a_background_shape_makes_a_hole_that_a_later_smaller_one_may_fill(tmp_path, write):
    def square(name, low, high):
        return Shape("polygon", name, [low, low, high, low, high, high, low, high])

    dataset = read(write, tmp_path, [square("tyre", 10, 50), square("background", 20, 40), square("hub", 25, 35)])
    assert [(x.name, x.mask().sum()) for x in dataset.examples[0].parts] == [("tyre", 1200), ("hub", 100)]
    assert set(dataset.parts) == {"tyre", "hub"}


@holding("box", "polygon")
def test_a_mask_and_the_box_round_it_are_one_label(tmp_path, write):
    scene = [Shape("box", "door", [10, 10, 50, 40]), Shape("polygon", "door", [10, 10, 50, 10, 50, 40])]
    door, other = read(write, tmp_path, [*scene, Shape("box", "door", [30, 10, 70, 40])]).examples[0].parts
    assert door.mask().sum() == pytest.approx(600, abs=20) and not other.mask


@holding("box")
@pytest.mark.parametrize("folder", ["mask", "segmentation", "visualization"])
def test_the_name_of_its_folder_never_hides_a_labelled_photo(tmp_path, write, folder):
    scene = [Shape("box", "strap", [5, 5, 20, 20])]
    read(write, tmp_path / folder, scene)
    write_photo(tmp_path / "bare/a.jpg")
    (example,) = (x for x in data.load(tmp_path).examples if x.parts)
    assert example.photo.path.parent.name == folder


class Painted(Shape):
    """A mask whose box is said to be the whole photo, whatever its array holds."""

    corners = np.array([[0, 0], SIZE])


@holding("mask")
def test_an_empty_mask_is_skipped_and_counted(tmp_path, write):
    dataset = read(write, tmp_path, [Painted("mask", "door", np.zeros((HEIGHT, WIDTH), bool))])
    assert not any(part.mask for part in dataset.examples[0].parts)
    assert dataset.skipped[0].startswith("empty masks")


@holding("mask")
def test_a_mask_of_the_wrong_size_is_refused_with_the_file_and_the_cause(tmp_path, write):
    mask = Painted("mask", "door", np.ones((HEIGHT // 2, WIDTH // 2), bool))
    with pytest.raises(InputError, match=r"\.(json|xml): .*(run lengths|has the size)"):
        read(write, tmp_path, [mask])


@holding()
def test_a_photo_that_no_label_names_is_unlabelled_or_counted(tmp_path, write):
    write_photo(tmp_path / "b.jpg")
    dataset = read(write, tmp_path, random_scene(np.random.default_rng(0), SIZE, WRITERS[write][0]))
    others = [example for example in dataset.examples if example.photo.name == "b.jpg"]
    assert not others[0].labelled if others else "does not list: 1" in dataset.skipped[0]
