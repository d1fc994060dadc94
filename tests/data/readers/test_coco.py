import json
import math

import numpy as np
import pytest
from pycocotools.coco import COCO

from tests.data.samples import boxes, centres, coco, write_coco, write_json, write_photo
from vcjax import data
from vcjax.errors import InputError

# Run lengths go down columns: rows 20 to 34 of columns 10 and 11.
RUNS = [10 * 60 + 20, 15, 45, 15, 25 + 68 * 60]


@pytest.mark.parametrize(
    "segmentation",
    [
        [[10, 20, 12, 20, 12, 35, 10, 35], [1, 2, 3, 4]],
        {"size": [60, 80], "counts": RUNS},
        {"size": [60, 80], "counts": "\\c0?]10ln3"},
    ],
)
def test_each_kind_of_segmentation_gives_the_mask_and_a_missing_box(tmp_path, segmentation):
    (part,) = data.load(write_coco(tmp_path, {"bbox": [], "segmentation": segmentation})).examples[0].parts
    expected = np.zeros((60, 80), bool)
    expected[20:35, 10:12] = True
    assert part.box == (10, 20, 12, 35)
    np.testing.assert_array_equal(part.mask(), expected)


@pytest.mark.parametrize(("image", "category"), [(0, 0), (2**53 + 1, -3), ("frame-1", "w")])
def test_any_ids_are_kept(tmp_path, image, category):
    annotation = {"id": 0, "image_id": image, "category_id": category}
    dataset = data.load(
        write_coco(tmp_path, annotation, images=[{"id": image}], categories=[{"id": category, "name": "a"}])
    )
    assert (dataset.examples[0].id, dataset.parts, len(dataset.examples[0].parts)) == (image, {"a": category}, 1)


def test_numbers_and_flags_may_be_spelt_in_other_ways(tmp_path):
    spelt = {"image_id": "1", "category_id": 1.0, "bbox": ["10", "20.0", 30, 15], "iscrowd": "0"}
    crowds = {"iscrowd": True}, {"iscrowd": 1, "bbox": [1, 2, 3, 4]}
    parts = data.load(write_coco(tmp_path, spelt, *crowds)).examples[0].parts
    assert boxes(parts[:2]) == [("wheel", (10, 20, 40, 35))] * 2
    assert [part.ignore for part in parts] == [False, True, True]


def test_keypoints_are_parts_of_their_own_object_and_sized_by_it(tmp_path):
    path = write_coco(
        tmp_path,
        {"bbox": [0, 0, 70, 56], "keypoints": [12, 22, 2, 0, 0, 0]},
        {"keypoints": [0, 0, 0, 15, 25, 1]},
        {"image_id": 2, "keypoints": [0] * 6},
        images=[{}, {}],
        categories=[{"name": "cat", "keypoints": ["nose", "tail"]}],
    )
    labelled, bare = data.load(path).examples
    assert centres(labelled.parts) == [("nose", 12, 22), ("tail", 15, 25)]
    assert [(part.instance, part.hidden, part.point) for part in labelled.parts] == [(0, None, True), (1, 1, True)]
    assert labelled.parts[0].box[2] - labelled.parts[0].box[0] == pytest.approx(25)
    assert (labelled.labelled, bare.labelled) == ({"nose", "tail"}, set())


def test_a_photo_without_annotations_is_empty_but_a_file_without_any_is_unlabelled(tmp_path):
    assert data.load(write_coco(tmp_path, {}, images=[{}, {}])).examples[1].labelled == {"wheel"}
    dataset = data.load(write_coco(tmp_path))
    assert (dataset.parts, dataset.examples[0].labelled) == ({"wheel": 1}, set())


def test_labelled_parts_say_what_was_looked_for(tmp_path):
    images = [{"labelled_parts": ["wheel"]}, {"labelled_parts": []}, {}]
    dataset = data.load(write_coco(tmp_path, {}, images=images, categories=["wheel", "door"]))
    assert [example.labelled for example in dataset.examples] == [{"wheel"}, set(), {"wheel", "door"}]


def test_a_photo_that_is_listed_twice_is_pointed_out(tmp_path):
    dataset = data.load(write_coco(tmp_path, {}, {"image_id": 2}, images=[{}, {"file_name": "1.jpg"}]))
    assert "more than once: 1" in dataset.notes[0]


def test_a_painted_crowd_stays_a_crowd_unless_cvat_painted_it(tmp_path):
    crowd = {"iscrowd": 1, "segmentation": {"size": [60, 80], "counts": RUNS}}
    by_cvat = [crowd | {"attributes": {"occluded": False} | own} for own in ({}, {"iscrowd": True})]
    ignored = [data.load(write_coco(tmp_path, each)).examples[0].parts[0].ignore for each in (crowd, *by_cvat)]
    assert ignored == [True, False, True]


def test_photos_that_the_file_does_not_list_are_counted(tmp_path):
    write_coco(tmp_path, {})
    write_photo(tmp_path / "extra.jpg")
    (line,) = data.load(tmp_path).skipped
    assert "does not list: 1" in line


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (coco({"bbox": [1, 2, 0, 4]}), r"'wheel' in 1\.jpg.*no area"),
        (coco({"bbox": [1, math.nan, 3, 4]}), "annotation 1: its bbox holds NaN"),
        (coco({"bbox": [1, None, 3, 4]}), "must be numbers"),
        (coco({"bbox": [1, 2, 3]}), "4 numbers"),
        (coco({"bbox": [80, 2, 3, 4]}), "wholly outside"),
        (coco({"bbox": [1, 2, 1e9, 4]}), "past the limit"),
        (coco({"segmentation": [[1, 2, 1e9, 4, 5, 6]]}), "polygon.*past the limit"),
        (coco({}, images=[{"width": 80_000, "height": 60_000}]), "megapixels"),
        (coco({"bbox": None}), "no bbox"),
        (coco({}, {"id": 1}), "duplicate annotation id 1"),
        (coco({}, images=[{}, {"id": 1}]), "duplicate image id 1"),
        (coco({}, categories=["a", {"id": 1, "name": "b"}]), "duplicate category id 1"),
        (coco({"image_id": 5}), "image 5, which is not among"),
        (coco({"category_id": 5}), "category 5 is not among"),
        (coco({"segmentation": {"size": [80, 60], "counts": RUNS}}), "has the size"),
        (coco({"segmentation": {"size": [60, 80], "counts": [5, 5]}}), "do not add up"),
        (coco({"segmentation": {"size": [60, 80], "counts": "Tf4Tf4"}}), "do not add up"),
        (coco({"keypoints": [1, 2, 2]}, categories=[{"name": "a", "keypoints": ["x", "y"]}]), "2 keypoints are named"),
        ({"annotations": []}, "'images' is missing"),
        (coco({}) | {"images": [{"id": 1}]}, "'file_name' is missing"),
        (coco({}) | {"images": ["1.jpg"]}, "not laid out"),
    ],
)
def test_a_fault_names_the_file_and_the_cause(tmp_path, document, cause):
    write_photo(tmp_path / "1.jpg")
    with pytest.raises(InputError, match=rf"bad\.json: .*{cause}"):
        data.load(write_json(tmp_path / "bad.json", document))


def test_an_export_of_coco_annotator(shared):
    dataset = data.load(shared / "data/formats/coco-annotator")
    assert (len(dataset.examples), sum(len(example.parts) for example in dataset.examples)) == (100, 811)
    assert len(dataset.parts) == 18
    assert all(example.labelled == set(dataset.parts) for example in dataset.examples)


def test_an_export_of_roboflow_loses_its_dummy_category(shared, tmp_path):
    document = json.loads((shared / "data/formats/coco-roboflow/_annotations.coco.json").read_text())
    write_photo(tmp_path / document["images"][0]["file_name"], 640, 640)
    dataset = data.load(write_json(tmp_path / "a.json", document), skip_bad=True)
    assert (dataset.parts, dataset.examples[0].id, len(dataset.skipped)) == ({"dog": 1}, 0, 212)


def test_real_keypoints(shared):
    example = data.load(shared / "data/formats/coco-keypoints/animalpose").examples[0]
    assert boxes(example.objects) == [("cat", (13, 36, 297, 228))]
    assert (len(example.parts), centres(example.parts)[0]) == (17, ("L_Eye", 117, 95))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_real_masks_equal_those_of_pycocotools(shared):
    oracle = COCO(path := shared / "data/occluders/instances_train2017.json")
    for example in data.load(path).examples[:8]:
        for part, annotation in zip(example.parts, oracle.imgToAnns[example.id], strict=True):
            assert np.array_equal(part.mask(), oracle.annToMask(annotation))


@pytest.mark.parametrize(("info", "is_ignored"), [({}, True), ({"description": "Exported from Darwin"}, False)])
def test_iscrowd_means_what_its_tool_means(tmp_path, info, is_ignored):
    write_photo(tmp_path / "1.jpg")
    document = coco({"iscrowd": 1, "segmentation": {"size": [60, 80], "counts": [620, 15, 4165]}}) | {"info": info}
    assert data.load(write_json(tmp_path / "a.json", document)).examples[0].parts[0].ignore == is_ignored
