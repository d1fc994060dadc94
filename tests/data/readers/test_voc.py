import pytest

from tests.data.samples import boxes, voc, voc_box, write_photo, write_text
from vcjax import data
from vcjax.errors import InputError

WHEEL = voc_box("object", "wheel", (10, 20, 40, 35))


def test_nested_parts_belong_to_their_object_and_not_to_the_nearest(tmp_path):
    write_photo(tmp_path / "a.jpg"), write_photo(tmp_path / "b.jpg")
    person = voc_box("object", "person", (0, 0, 70, 50), voc_box("part", "hand", (12, 22, 18, 28)))
    write_text(tmp_path / "a.xml", voc(voc_box("object", "dog", (10, 20, 40, 35), "<difficult>1</difficult>"), person))
    write_text(tmp_path / "b.xml", voc(voc_box("object", "person", (1, 2, 3, 4)), filename="b.jpg"))
    a, b = data.load(tmp_path).examples
    assert boxes(a.objects) == [("dog", (10, 20, 40, 35)), ("person", (0, 0, 70, 50))]
    assert [label.ignore for label in a.objects] == [True, False]
    assert (boxes(a.parts), a.parts[0].instance) == ([("hand", (12, 22, 18, 28))], 1)
    assert (a.labelled, b.labelled, len(b.objects)) == ({"hand"}, set(), 1)
    assert not data.load(tmp_path, object="dog").examples[0].parts


@pytest.fixture
def devkit(tmp_path):
    for name in "abc":
        write_photo(tmp_path / f"JPEGImages/{name}.jpg")
    write_photo(tmp_path / "SegmentationClass/a.png")
    write_text(tmp_path / "Annotations/a.xml", voc(WHEEL, filename="a"))
    write_text(tmp_path / "Annotations/b.xml", voc(filename="a.jpg"))
    write_text(tmp_path / "ImageSets/Main/val.txt", "b\nc  1\ngone\n")
    return tmp_path


@pytest.mark.parametrize("folder", [".", "Annotations"])
def test_a_photo_without_a_file_is_unlabelled_and_one_with_an_empty_file_is_empty(devkit, folder):
    examples = data.load(devkit / folder).examples
    assert [(each.id, each.photo.name, len(each.parts), set(each.labelled)) for each in examples] == [
        (1, "JPEGImages/a.jpg", 1, {"wheel"}),
        (2, "JPEGImages/b.jpg", 0, {"wheel"}),
        (3, "JPEGImages/c.jpg", 0, set()),
    ]


def test_a_split_is_read_from_its_list(devkit):
    dataset = data.load(devkit, split="val")
    assert [example.photo.path.stem for example in dataset.examples] == ["b", "c"]
    assert "no file: 1, such as gone" in dataset.skipped[0]
    with pytest.raises(InputError, match="no split 'test'; choose from val"):
        data.load(devkit, split="test")


def test_a_photo_whose_file_is_skipped_does_not_come_back_unlabelled(devkit):
    write_text(devkit / "Annotations/b.xml", "")
    dataset = data.load(devkit, skip_bad=True)
    assert [example.photo.path.stem for example in dataset.examples] == ["a", "c"]
    assert len(dataset.skipped) == 1


def test_two_files_for_one_photo_are_refused(devkit):
    write_text(devkit / "Annotations/a copy.xml", voc(WHEEL))
    with pytest.raises(InputError, match=r"a\.jpg, and so does"):
        data.load(devkit)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (voc(WHEEL)[:-30], "truncated"),
        ('<!DOCTYPE a [<!ENTITY e "wheel">]>' + voc(WHEEL.replace("wheel", "&e;")), "entities"),
        (voc(WHEEL.replace("10", "nan")), "NaN"),
        (voc(WHEEL.replace("10", "10,5")), "point for decimals"),
        (voc(WHEEL.replace("10", "40")), "no area"),
        (voc(WHEEL.replace("wheel", "")), "no name"),
        (voc("<object><name>wheel</name></object>"), "bndbox"),
    ],
)
def test_a_fault_names_the_file_and_the_cause(tmp_path, text, cause):
    write_photo(tmp_path / "a.jpg")
    write_text(tmp_path / "a.xml", text)
    with pytest.raises(InputError, match=rf"a\.xml: .*{cause}"):
        data.load(tmp_path)
