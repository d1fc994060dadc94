import pytest

from tests.data.samples import coco, voc, voc_box, write_json, write_photo, write_text
from vcjax import data
from vcjax.errors import InputError


@pytest.fixture(params=["yolo", "voc"])
def cameras(request, tmp_path):
    """Two folders with a photo of one name. Each has one label, named after its folder."""
    write_text(tmp_path / "obj.names", "north\nsouth\n")
    for number, camera in enumerate(("north", "south")):
        write_photo(tmp_path / f"images/{camera}/1.jpg")
        if request.param == "yolo":
            write_text(tmp_path / f"labels/{camera}/1.txt", f"{number} 0.5 0.5 0.5 0.5")
        else:
            label = voc_box("object", camera, (2, 2, 9, 9))
            write_text(tmp_path / f"Annotations/{camera}/1.xml", voc(label, filename="1.jpg"))
    return tmp_path


def read(source, split=""):
    examples = data.load(source, split=split).examples
    return [(example.photo.path.parent.name, *(part.name for part in example.parts)) for example in examples]


@pytest.mark.parametrize("line", ["./images/{}/1.jpg", "/home/x/set/images/{}/1.jpg", "D:\\images\\{}\\1.jpg", "{}/1"])
@pytest.mark.parametrize("folder", [".", "ImageSets/Main"])
def test_a_list_matches_by_path(cameras, line, folder):
    write_text(cameras / folder / "Train.txt", line.format("north"))
    write_text(cameras / folder / "val.txt", line.format("south"))
    assert (read(cameras, "train"), read(cameras, "val")) == ([("north", "north")], [("south", "south")])


def test_a_listed_photo_that_is_gone_is_counted_and_its_namesake_stays_out(cameras):
    write_photo(cameras / "images/east/2.jpg")
    write_text(cameras / "val.txt", "images/east/1.jpg\nimages/east/2.jpg")
    assert read(cameras / "val.txt") == [("east",)]
    assert "with no file: 1" in data.load(cameras, split="val").skipped[0]


@pytest.mark.parametrize("cameras", ["yolo"], indirect=True)
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("set.yaml", "path: /content/set\ntrain: lists/a.txt\nval: [images/south]\nnames: [north, south]"),
        ("obj.data", "classes = 2\ntrain = data/lists/a.txt\nvalid = data/lists/b.txt\nnames = data/obj.names"),
    ],
)
def test_a_named_description_says_what_each_split_is(cameras, name, text):
    write_text(cameras / "lists/a.txt", "data/images/north/1.jpg")
    write_text(cameras / "lists/b.txt", "data/images/south/1.jpg")
    file = write_text(cameras / name, text)
    assert (read(file, "train"), read(file, "val")) == ([("north", "north")], [("south", "south")])


def test_a_namesake_in_another_split_does_not_stand_in_for_the_photo_of_a_coco_file(tmp_path):
    write_photo(tmp_path / "train/1.jpg")
    with pytest.raises(InputError, match=r"val/1\.jpg is missing"):
        data.load(write_json(tmp_path / "val.json", coco({}, images=[{"file_name": "val/1.jpg"}])))
