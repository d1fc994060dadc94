"""Small exports that are easy to misread. Each folder's expected.txt gives the right reading in words."""

import io
import json
import sys
from pathlib import Path

import pytest

from tests.data.samples import boxes, centres
from vcjax import data
from vcjax.cli import main
from vcjax.errors import InputError

ROOT = Path(__file__).with_name("awkward")
SPOT, OTHER = (40, 30, 80, 60), (120, 20, 180, 80)


@pytest.mark.parametrize(
    ("name", "form", "expected", "note"),
    [
        ("anylabeling-quadrilateral", "labelme", [("plate", (40, 30, 90, 65))], ""),
        ("coco-zero-bbox", "coco", [("wheel", SPOT)], ""),
        ("labelme-path-is-json", "labelme", [("wheel", SPOT)], ""),
        ("yolo-track-ids", "yolo", [("wheel", SPOT), ("wheel", OTHER)], ""),
        ("coco-fractions", "coco", [("wheel", SPOT)], "fractions"),
        ("cvat-coco-brush", "coco", [("wheel", (50, 200, 110, 260)), ("wheel", (280, 200, 340, 260))], "iscrowd"),
        ("cvat-coco-rotation", "coco", [("handle", (90, 10, 110, 90))], ""),
        ("label-studio-exif-box", "coco", [("wheel", (40, 40, 70, 80))], ""),
        ("label-studio-json", "label-studio", [("wheel", (40, 30, 120, 90))], ""),
        ("label-studio-yolo", "yolo", [("wheel", (160, 120, 240, 180))], "count as empty, with no parts in them: 1"),
        ("labelme-group-pieces", "labelme", [("door", (20, 30, 130, 70))], "joined"),
        ("makesense-labels-txt", "yolo", [("left_lamp", SPOT), ("right_lamp", (120, 30, 160, 60))], ""),
        ("percent-encoded-names", "yolo", [("wheel", SPOT)], ""),
        ("vott-csv", "csv", [("wheel", SPOT)], ""),
        ("yolo-duplicate-rows", "yolo", [("wheel", SPOT)], "repeated labels that were dropped: 1"),
    ],
)
def test_boxes(name, form, expected, note):
    dataset = data.load(ROOT / name)
    parts = [part for example in dataset.examples for part in example.parts if not part.ignore]
    assert (dataset.form, boxes(parts), dataset.skipped) == (form, expected, ())
    assert note in dataset.notes[0] if note else not dataset.notes


@pytest.mark.parametrize(
    ("name", "object", "objects", "points"),
    [
        ("cvat-skeletons", "", ["car", "bike"], [("1", 50, 100), ("2", 80, 130), ("1", 250, 100), ("2", 280, 130)]),
        ("cvat-skeletons", "car", ["car"], [("1", 50, 100), ("2", 80, 130)]),
        ("deeplabcut-csv", "", ["animal"], [("snout", 45, 40), ("tail", 75, 50)]),
        ("label-studio-keypoints", "", ["car"], [("front", 120, 195), ("back", 280, 198)]),
        ("label-studio-keypoints", "car", ["car"], [("front", 120, 195), ("back", 280, 198)]),
    ],
)
def test_each_object_has_its_own_two_points(name, object, objects, points):
    (example,) = data.load(ROOT / name, object=object).examples
    assert ([label.name for label in example.objects], centres(example.parts)) == (objects, points)
    assert [part.instance for part in example.parts] == [place // 2 for place in range(len(points))]


@pytest.mark.parametrize(
    ("source", "split", "names"),
    [
        ("vott-voc-split", "train", ["a.png", "b.png"]),
        ("vott-voc-split", "val", ["c.png"]),
        ("vott-voc-split", "wheel_train", ["a.png"]),
        ("vott-voc-split/ImageSets/Main/wheel_train.txt", "", ["a.png"]),
        ("yolo-two-sets/cars.yaml", "", ["cars_train.jpg", "cars_val.jpg"]),
        ("yolo-two-sets/bikes.yaml", "val", ["bikes_val.jpg"]),
        ("yolo-val-is-valid", "val", ["a_jpg.rf.valid01.jpg"]),
        ("yolo-val-is-valid/data.yaml", "val", ["a_jpg.rf.valid01.jpg"]),
    ],
)
def test_which_photos_belong(source, split, names):
    examples = data.load(ROOT / source, split=split).examples
    assert [example.photo.path.name for example in examples if example.parts] == names
    assert len(examples) == len(names)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("cvat-segmentation-masks", [("door", OTHER, 3600), ("wheel", SPOT, 1200)]),
        ("roboflow-mask-png", [("door", OTHER, 3600), ("wheel", SPOT, 1200)]),
        ("cvat-voc-brush", [("door", OTHER, 3600), ("wheel", SPOT, None)]),
        ("cvat-background-hole", [("tyre", OTHER, 2700)]),
        ("labelme-background-hole", [("tyre", OTHER, 2700)]),
        ("supervision-ring-crowd", [("tyre", SPOT, 1200), ("tyre", OTHER, 2700)]),
    ],
)
def test_masks(name, expected):
    dataset = data.load(ROOT / name)
    (example,) = dataset.examples
    assert sorted((x.name, x.box, x.mask and x.mask().sum()) for x in example.parts if not x.ignore) == expected
    assert example.labelled == set(dataset.parts) == {name for name, *_ in expected}


@pytest.mark.parametrize(
    ("source", "split", "expected"),
    [
        ("folder-called-mask", "train", {"bare1.png": [("chin", SPOT)], "mask1.png": [("strap", SPOT)]}),
        ("folder-called-mask/data.yaml", "", {"bare1.png": [("chin", SPOT)], "mask1.png": [("strap", SPOT)]}),
        ("label-studio-two-photos", "", {"left.png": [("dent", SPOT)], "right.png": [("dent", OTHER)]}),
    ],
)
def test_each_label_is_on_its_own_photo(source, split, expected):
    assert {x.photo.path.name: boxes(x.parts) for x in data.load(ROOT / source, split=split).examples} == expected


@pytest.mark.parametrize(
    ("name", "points", "hidden", "labelled"),
    [
        ("anylabeling-hidden-point", [[("eye", 130, 40), ("fin", 160, 60)]], ["fin"], [3]),
        ("deeplabcut-short-row", [[("snout", 45, 40), ("tail", 75, 50)], []], [], [2, 0]),
        ("deeplabcut-windows-backup", [[("snout", 45, 40), ("tail", 75, 50)]], [], [2]),
        ("lightning-pose-visible", [[("snout", 45, 40)], [("snout", 50, 45), ("tail", 75, 50)]], ["tail"], [1, 2]),
    ],
)
def test_points_are_visible_hidden_or_unlabelled(name, points, hidden, labelled):
    examples = data.load(ROOT / name).examples
    assert [centres(part for part in x.parts if part.point) for x in examples] == points
    assert [part.name for x in examples for part in x.parts if part.hidden] == hidden
    assert [len(x.labelled) for x in examples] == labelled


def test_depth_does_not_bleach_a_photo():
    red, _, blue = data.load(ROOT / "depth-in-alpha").examples[0].photo.read()[[45, 5], 60].astype(int).T
    assert red[0] - blue[0] > 100 and (red[1], blue[1]) == (90, 150)


def test_a_stack_gives_its_pages():
    dataset = data.load(ROOT / "tiff-stack")
    assert len({x.photo.read().tobytes() for x in dataset.examples}) == 3 and "several pages" in dataset.notes[0]


def test_a_conversion_has_no_category_0(tmp_path):
    assert main(["inspect", str(ROOT / "category-zero-out"), f"--out={tmp_path / 'a.json'}"]) == 0
    document = json.loads((tmp_path / "a.json").read_text())
    assert (document["categories"], document["annotations"][0]["category_id"]) == ([{"id": 1, "name": "wheel"}], 1)


def test_a_named_file_gives_the_names():
    assert list(data.load(ROOT / "yolo-two-sets/cars.yaml").parts) == ["wheel", "mirror"]


def test_flip_idx():
    twins = data.load(ROOT / "yolo-flip-idx").mirror_parts
    assert twins == {"keypoint_01": "keypoint_01", "keypoint_02": "keypoint_03", "keypoint_03": "keypoint_02"}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("via-null-category", r"c\.json: .*annotation 1: the field 'category_id'"),
        ("yolo-pose-without-kpt-shape", r"a\.txt, line 1: .*kpt_shape: \[2, 3\]"),
    ],
)
def test_refusals(name, message):
    with pytest.raises(InputError, match=message):
        data.load(ROOT / name)


def test_narrow_16_bit_photos_keep_their_contrast():
    thermal, twelve_bit = data.load(ROOT / "narrow-16-bit").examples
    for pixels in thermal.photo.read(), twelve_bit.photo.read():
        assert pixels[30:60, 40:80].mean() - pixels[:30].mean() > 150


def test_empty_photos_can_be_left_out():
    dataset = data.load(ROOT / "label-studio-yolo", skip_empty=True)
    assert [example.labelled for example in dataset.examples] == [{"wheel"}, set()]
    assert "1, such as images/b.jpg" in dataset.skipped[0]


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_any_console_encoding_shows_every_part(encoding, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "stdout", console := io.TextIOWrapper(io.BytesIO(), encoding, write_through=True))
    assert main(["inspect", str(ROOT / "non-utf8-output"), f"--sheet={tmp_path / '车.jpg'}"]) == 0
    assert b"door" in console.buffer.getvalue() and rb"\u8f66\u8f6e" in console.buffer.getvalue()
