"""PASCAL3D+, VehicleSemanticPart and VehicleOcclusion, on files written to their documented layouts."""

import shutil

import h5py
import numpy as np
import pytest
import scipy.io

from tests.data.samples import boxes, centres, pixels, write_photo, write_text
from vcjax import data
from vcjax.data.readers import pascal3d
from vcjax.errors import InputError

NOTHING = np.zeros((0, 0), np.uint8)
CAR = [4.2, 0.0, 70.9, 50.5]


def save(path, **variables):
    path.parent.mkdir(parents=True, exist_ok=True)
    scipy.io.savemat(path, variables)


def struct_array(*items):
    return np.array([[tuple(item.values()) for item in items]], [(name, "O") for name in items[0]])


def cells(*rows):
    array = np.empty((len(rows), len(rows[0])), object)
    for index in np.ndindex(array.shape):
        array[index] = rows[index[0]][index[1]]
    return array


def write_pascal3d(root):
    anchors = {
        "left_front_wheel": {"location": [20.5, 40.5], "status": 1},
        "right_back_wheel": {"location": [50.5, 41.5], "status": 1},
        "upper_left_windshield": {"location": NOTHING, "status": 2},
    }
    viewpoint = {"azimuth_coarse": 40, "elevation_coarse": 0, "azimuth": 42.5, "elevation": 3.0, "distance": 5.0}
    car = {"class": "car", "bbox": CAR, "anchors": anchors, "viewpoint": viewpoint, "difficult": 0}
    bus = car | {"class": "bus", "anchors": NOTHING, "viewpoint": NOTHING}
    coarse = car | {"viewpoint": viewpoint | {"distance": 0}}
    for id, split, objects in [("n1_1", "train", struct_array(bus, car)), ("n1_2", "val", struct_array(coarse))]:
        write_photo(root / f"Images/car_imagenet/{id}.JPEG")
        save(
            root / f"Annotations/car_imagenet/{id}.mat",
            record={"size": {"width": 80, "height": 60}, "objects": objects},
        )
        write_text(root / f"Image_sets/car_imagenet_{split}.txt", f"{id}\n")
    (root / "Annotations/bus_imagenet").mkdir()
    write_photo(root / "Images/car_pascal/2008_000001.jpg")
    save(root / "Annotations/car_pascal/2008_000001.mat", record={"imgsize": [80, 60, 3], "objects": struct_array(car)})
    write_text(root / "PASCAL/VOCdevkit/VOC2012/ImageSets/Main/val.txt", "2008_000001\n2008_000002\n")


def write_semantic_parts(root):
    def row(x, id):
        return [0, 0, 100, 100, x, -3, x + 22, 19, id]

    parts = cells([np.array([row(11, 1), row(31, 1)], float)], [NOTHING], [np.array([row(11, 7)], float)])
    save(root / "car_imagenet/transfered/n1_1.mat", anno=cells([NOTHING, NOTHING], [NOTHING, parts]))
    save(root / "car_imagenet/transfered/n1_2.mat", anno=cells([NOTHING, parts]))
    write_text(root / "file_list/train_list/car_train.txt", "n1_1 1\nn1_1 2\n\n")
    write_text(root / "file_list/test_list/car_test.txt", "n1_2 1\n")


def write_occlusion(root):
    for level, name in [("ONE", "n1_2_1"), ("NINE", "n1_1_2")]:
        (root / f"carLEVEL{level}").mkdir(parents=True)
        with h5py.File(root / f"carLEVEL{level}/{name}.mat", "w") as file:
            file["record/img"] = pixels().T
            file["#refs#/a"], file["#refs#/b"] = np.ones((4, 1)), np.reshape(CAR, (4, 1))
            references = np.array([[file["#refs#/a"].ref], [file["#refs#/b"].ref]], h5py.ref_dtype)
            file["record/annotation/objects/bbox"] = np.reshape(CAR, (4, 1)) if level == "ONE" else references


@pytest.fixture
def root(tmp_path):
    write_pascal3d(tmp_path / "PASCAL3D+_release1.1")
    write_semantic_parts(tmp_path / "SP_final")
    write_occlusion(tmp_path / "occluded")
    return tmp_path


def test_pascal3d_merges_look_alikes_and_keeps_viewpoints(root):
    dataset = data.load(f"pascal3d:{root}", object="car")
    fine, coarse = dataset.examples
    assert dataset.parts == {"wheel": 1}
    assert (boxes(fine.objects), centres(fine.parts)) == (
        [("car", (4, 0, 70, 50))],
        [("wheel", 20, 40), ("wheel", 50, 41)],
    )
    assert (fine.objects[0].viewpoint, coarse.objects[0].viewpoint) == ((42.5, 3), (40, 0))


@pytest.mark.parametrize(
    ("split", "id"), [("train", "n1_1"), ("val", "n1_2"), ("test", "n1_2"), ("pascal-val", "2008_000001")]
)
def test_the_splits_of_pascal3d(root, split, id):
    (example,) = data.load(root / "PASCAL3D+_release1.1", object="car", split=split).examples
    assert example.photo.path.stem == id


def test_the_keypoints_of_each_vehicle_merge_into_the_classes_of_table_1():
    keypoints = {
        "aeroplane": "{}_elevator {}_wing noselanding rudder_lower rudder_upper tail",
        "bicycle": "head_center {}_back_wheel {}_front_wheel {}_handle {}_pedal_center seat_back seat_front",
        "bus": "body_back_{}_lower body_back_{}_upper body_front_{}_lower body_front_{}_upper {}_back_wheel",
        "car": "{}_front_wheel {}_back_wheel upper_{}_windshield upper_{}_rearwindow {}_front_light {}_back_trunk",
        "motorbike": "back_seat front_seat head_center headlight_center {}_back_wheel {}_front_wheel {}_handle_center",
        "train": "head_top head_{}_bottom head_{}_top mid1_{}_bottom mid1_{}_top mid2_{}_bottom tail_{}_top",
    }
    counts = {
        kind: len({pascal3d.part_of(kind, name.format(side)) for name in names.split() for side in ("left", "right")})
        for kind, names in keypoints.items()
    }
    # The table has two more for cars and one more for buses, which the files lack, and drops the motorbike's light.
    assert counts == {"aeroplane": 5, "bicycle": 5, "bus": 5, "car": 5, "motorbike": 5, "train": 5}


def test_pascal3d_asks_for_a_class(root):
    with pytest.raises(InputError, match=r"data\.object to one of its classes: bus, car"):
        data.load(root / "PASCAL3D+_release1.1")


@pytest.mark.parametrize("place", ["SP_final/dataset", "dataset"])
def test_the_lists_of_semantic_parts_may_be_under_dataset(root, place):
    (root / "SP_final/file_list").rename(root / place)
    assert [example.photo.path.stem for example in data.load(root / "SP_final", split="test").examples] == ["n1_2"]


@pytest.mark.parametrize("folder", [".", "SP_final"])
def test_semantic_parts_skip_and_count_what_is_malformed(root, folder):
    dataset = data.load(root / folder, split="train")
    (example,) = dataset.examples
    assert (dataset.form, dataset.parts) == ("vehicle-semantic-part", {"part_01": 1, "part_02": 2, "part_03": 3})
    assert boxes(example.objects) == [("car", (4, 0, 70, 50))]
    assert boxes(example.parts) == [("part_01", (10, -4, 32, 18)), ("part_01", (30, -4, 52, 18))]
    assert example.labelled == {"part_01", "part_02"}
    assert [line.split(": ")[-1] for line in dataset.skipped] == [
        "an entry for part_03 is malformed",
        "object 1 has no parts",
    ]


@pytest.mark.parametrize(
    ("folder", "split"),
    [(".", "test-l1"), ("SP_final", "test-l9"), ("occluded", "test-l9"), ("occluded/carLEVELONE", "")],
)
def test_occluded_photos_carry_the_labels_of_the_clean_ones(root, folder, split):
    (clean,) = data.load(root, split="test").examples
    (example,) = data.load(root / folder, split=split).examples
    assert (example.parts, example.labelled) == (clean.parts, clean.labelled)
    assert boxes(example.objects) == boxes(clean.objects)
    np.testing.assert_array_equal(example.photo.read(), pixels())


def test_a_missing_level_or_data_set_is_named(root):
    with pytest.raises(InputError, match="choose from test-l1, test-l9"):
        data.load(root, split="test-l5")
    shutil.rmtree(root / "PASCAL3D+_release1.1")
    with pytest.raises(InputError, match=r"needs PASCAL3D\+"):
        data.load(root / "SP_final")
    shutil.rmtree(root / "SP_final")
    with pytest.raises(InputError, match="needs the labels of VehicleSemanticPart"):
        data.load(root / "occluded", split="test-l1")
