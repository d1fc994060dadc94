import pytest

from tests.data.samples import boxes, write_coco
from vcjax import data
from vcjax.errors import InputError

CAR, LEFT, RIGHT, DOG = ({"category_id": id} for id in (1, 2, 3, 4))


@pytest.fixture
def street(tmp_path):
    return write_coco(
        tmp_path,
        CAR | {"bbox": [0, 0, 60, 40]},
        CAR | {"bbox": [30, 20, 20, 15]},
        LEFT | {"bbox": [5, 30, 10, 10]},
        RIGHT | {"bbox": [32, 25, 6, 6]},
        RIGHT | {"bbox": [70, 50, 6, 6]},
        DOG | {"image_id": 2},
        images=[{}, {"labelled_parts": ["left", "dog"]}],
        categories=["car", "left", "right", "dog"],
    )


def test_without_an_object_every_label_is_a_part(street):
    dataset = data.load(street)
    assert dataset.parts == {"car": 1, "left": 2, "right": 3, "dog": 4}
    assert (len(dataset.examples[0].parts), dataset.examples[0].objects) == (5, ())


def test_parts_go_to_the_smallest_object_that_holds_them_and_the_rest_is_counted(street):
    dataset = data.load(street, object="car")
    (example,) = dataset.examples
    assert boxes(example.objects) == [("car", (0, 0, 60, 40)), ("car", (30, 20, 50, 35))]
    assert [(part.name, part.instance) for part in example.parts] == [("left", 0), ("right", 1)]
    assert dataset.parts == {"left": 2, "right": 3}
    assert example.labelled == {"left", "right"}
    assert dataset.skipped == ("labels 'right' that lie on no object: 1", "photos with no 'car': 1")


def test_a_file_that_only_lists_photos_keeps_them_and_its_ids(tmp_path):
    dataset = data.load(write_coco(tmp_path, categories=["car", "wheel"]), object="car")
    assert (len(dataset.examples), dataset.parts) == (1, {"wheel": 2})


def test_invisible_differences_in_a_name_vanish_and_slight_ones_are_pointed_out(tmp_path):
    names = ["side door", "side\xa0door\0", "\u200bside  door ", "Side_Door."]
    dataset = data.load(write_coco(tmp_path, {}, categories=names))
    assert list(dataset.parts) == ["side door", "Side_Door."]
    assert dataset.notes == ("'side door' and 'Side_Door.' are different parts; data.rename can merge them",)


def test_a_merged_part_is_labelled_only_where_all_its_sources_are(street):
    dataset = data.load(street, rename=["left=wheel", " right = wheel"], parts=["wheel"])
    assert dataset.parts == {"wheel": 2}
    assert [part.name for part in dataset.examples[0].parts] == ["wheel"] * 3
    assert [example.labelled for example in dataset.examples] == [{"wheel"}, set()]


def test_names_can_be_swapped_and_the_object_renamed(street):
    dataset = data.load(street, rename=["left=right", "right=left", "car=auto"], object="auto")
    assert dataset.parts == {"right": 2, "left": 3}
    assert dataset.examples[0].objects[0].name == "auto"


def test_a_rename_suits_data_that_has_the_new_name_already(street):
    assert data.load(street, rename=["hound=dog"]).parts == data.load(street).parts


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"object": "cra"}, "data.object: .* no label 'cra'; did you mean 'car'"),
        ({"parts": ["zzz"]}, "data.parts: .* its labels are car, dog, left, right"),
        ({"rename": ["lefft=wheel"]}, "data.rename: .* did you mean 'left'"),
        ({"rename": ["left"]}, "old=new"),
        ({"rename": ["left=a", "left=b"]}, "two new names"),
        ({"object": "car", "parts": ["car"]}, "not both"),
    ],
)
def test_a_choice_that_the_data_cannot_meet_names_the_field(street, options, message):
    with pytest.raises(InputError, match=message):
        data.load(street, **options)
