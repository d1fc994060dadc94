import os
import subprocess
import sys
import unicodedata

import numpy as np
import pytest

from tests.data.samples import boxes, coco, voc, voc_box, write_coco, write_json, write_photo, write_text
from vcjax import data
from vcjax.errors import InputError


def names(dataset):
    return [example.photo.name for example in dataset.examples]


def test_a_folder_of_photos_is_numbered_by_sorted_path_and_strays_are_ignored(tmp_path):
    expected = ["B.JPG", "a b.png", "a/deep/写真.webp", "ab.tiff"]
    for name in [*expected, ".hidden/a.jpg", "__MACOSX/a.jpg", "B.detections.jpg", "workdir/figure.png"]:
        write_photo(tmp_path / name)
    for name in (".DS_Store", "._B.JPG", "Thumbs.db", "notes.txt"):
        write_text(tmp_path / name, "1 2 3 4 5")
    write_json(tmp_path / "workdir/manifest.json", {"vcjax_format": 1})
    (tmp_path / "a/loop").symlink_to(tmp_path)

    dataset = data.load(tmp_path)
    assert dataset.form == "photos"
    assert [(example.id, example.photo.name) for example in dataset.examples] == list(enumerate(expected, 1))
    assert not any(example.labelled for example in dataset.examples)
    assert dataset.skipped == (f"{tmp_path / 'notes.txt'}: it is not a photo",)


def test_one_photo_suits_any_choice_of_labels(tmp_path):
    dataset = data.load(write_photo(tmp_path / "a.jpg"), object="car", parts=["wheel"], rename=["tyre=wheel"])
    assert names(dataset) == ["a.jpg"]


def test_the_four_forms_of_the_same_boxes_agree_to_a_pixel(shared):
    def table(form):
        dataset = data.load(shared / "data/formats/same-boxes" / form)
        assert (dataset.form, len(dataset.examples)) == (form, 20)
        rows = [(e.photo.path.name, x.name, x.box) for e in dataset.examples for x in e.parts]
        rows.sort(key=lambda row: (*row[:2], round(row[2][0])))
        return [row[:2] for row in rows], np.array([row[2] for row in rows])

    expected = table("coco")
    assert len(expected[0]) == 43
    for form in ("voc", "labelme", "yolo"):
        labels, corners = table(form)
        assert labels == expected[0]
        np.testing.assert_allclose(corners, expected[1], atol=0.01)


def test_two_forms_in_a_folder_are_ambiguous_until_one_is_named(tmp_path):
    write_coco(tmp_path, {})
    write_text(tmp_path / "1.xml", voc(voc_box("object", "door", (1, 2, 3, 4))))
    with pytest.raises(InputError, match=r"ambiguous.*coco \(annotations\.json\), voc \(1\.xml\)"):
        data.load(tmp_path)
    assert list(data.load(f"voc:{tmp_path}").parts) == ["door"]
    assert list(data.load(tmp_path / "annotations.json").parts) == ["wheel"]
    assert not data.load(f"photos:{tmp_path}").parts
    with pytest.raises(InputError, match="no cvat files"):
        data.load(f"cvat:{tmp_path}")


def test_a_split_picks_one_of_several_files_and_its_own_photos(tmp_path):
    for split in ("train2017", "val2017"):
        write_photo(tmp_path / split / "1.jpg")
        write_json(tmp_path / f"annotations/instances_{split}.json", coco({}))
    for dataset in data.load(tmp_path, split="val"), data.load(tmp_path / "annotations/instances_val2017.json"):
        assert dataset.examples[0].photo.path == tmp_path / "val2017/1.jpg"
    with pytest.raises(InputError, match=r"ambiguous.*2 COCO files.*data\.split"):
        data.load(tmp_path)
    with pytest.raises(InputError, match="no split 'test'"):
        data.load(tmp_path, split="test")


def test_a_split_is_not_confused_with_one_that_starts_like_it(tmp_path):
    write_coco(tmp_path / "test", {})
    write_coco(tmp_path / "test-l1", {}, categories=["door"])
    assert list(data.load(tmp_path, split="test").parts) == ["wheel"]
    assert list(data.load(tmp_path, split="test-l1").parts) == ["door"]


@pytest.mark.parametrize(
    "written",
    [
        "sub\\Café 1.jpg",
        "C:\\Users\\me\\sub\\Café 1.jpg",
        "/home/me/sub/Café 1.jpg",
        "sub/café 1.JPG",
        unicodedata.normalize("NFD", "sub/Café 1.jpg"),
    ],
)
def test_a_photo_is_found_by_a_path_from_another_computer(tmp_path, written):
    write_photo(tmp_path / "other/Café 1.jpg")
    path = write_photo(tmp_path / "sub/Café 1.jpg")
    write_json(tmp_path / "a.json", coco({}, images=[{"file_name": written}]))
    assert data.load(tmp_path).examples[0].photo.path == path


def test_a_namesake_never_stands_in_for_a_missing_photo(tmp_path):
    write_photo(tmp_path / "left/1.jpg")
    write_json(tmp_path / "a.json", coco({}, images=[{"file_name": "left/1.jpg"}, {"file_name": "right/1.jpg"}]))
    with pytest.raises(InputError, match=r"right/1\.jpg is missing"):
        data.load(tmp_path)
    write_photo(tmp_path / "right/1.jpg")
    with pytest.raises(InputError, match=r"could be .*left.* or .*right"):
        data.load(write_json(tmp_path / "a.json", coco({})))


def test_skipping_bad_photos_lists_each_and_keeps_the_rest(tmp_path):
    write_coco(tmp_path, {}, {"image_id": 4, "bbox": [1, 1, 0, 5]}, images=[{}] * 4)
    (tmp_path / "2.jpg").unlink()
    (tmp_path / "3.jpg").write_bytes((tmp_path / "3.jpg").read_bytes()[:-100])
    with pytest.raises(InputError, match=r"2\.jpg is missing.*data\.skip_bad"):
        data.load(tmp_path)
    dataset = data.load(tmp_path, skip_bad=True)
    assert names(dataset) == ["1.jpg"]
    assert [f"{number}.jpg" in each for number, each in enumerate(dataset.skipped, 2)] == [True] * 3
    (tmp_path / "1.jpg").unlink()
    with pytest.raises(InputError, match=r"no photos that can be read.*1\.jpg"):
        data.load(tmp_path, skip_bad=True)


@pytest.mark.parametrize("content", ["", '{"ima', '{"images": [{"id": 1, "file_na'])
def test_a_truncated_annotation_file_never_leaves_its_photos_unlabelled(tmp_path, content):
    write_text(write_coco(tmp_path, {}), content)
    with pytest.raises(InputError, match=r"annotations\.json: the JSON is truncated"):
        data.load(tmp_path)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("via.json", '{"a.jpg123": {"filename": "a.jpg", "regions": [{"shape_attributes": {"name": "rect"}}]}}'),
        ("createml.json", '[{"image": "a.jpg", "annotations": [{"label": "a", "coordinates": {"x": 1}}]}]'),
        ("points.csv", "nose,10,20,a.jpg,80,60"),
        ("_annotations.txt", "a.jpg 1,2,30,40,0"),
        ("a.txt", "Car 0.00 0 -1.58 5 6 30 40 1.65 1.67 3.64 -0.65 1.71 46.70 -1.59"),
        ("another.txt", "0 0.5 0.5 0.5 0.5"),
        ("CollectedData_me.h5", "HDF"),
        ("masks/a.png", None),
    ],
)
def test_labels_in_a_form_that_is_not_read_are_never_passed_over_in_silence(tmp_path, name, text):
    write_photo(tmp_path / "a.jpg")
    file = write_text(tmp_path / name, text) if text else write_photo(tmp_path / name)
    try:
        words = data.load(tmp_path).notes[0]
    except InputError as error:
        words = str(error)
    assert str(file) in words


def test_an_annotation_file_past_the_limit_is_refused_unread(tmp_path):
    os.truncate(write_coco(tmp_path, {}), 3 * 1024**3)
    with pytest.raises(InputError, match=r"annotations\.json.*limit of 2 GiB"):
        data.load(tmp_path)


def test_what_holds_no_data_says_so(tmp_path):
    for source, cause in [(tmp_path / "nowhere", "no such file"), ("", "empty"), (tmp_path, "no photos")]:
        with pytest.raises(InputError, match=cause):
            data.load(source)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_each_text_form_survives_an_editors_encoding_and_line_endings(tmp_path, encoding, ending):
    forms = {
        "coco": {"a.json": '{"images": [{"id": 1, "file_name": "a.jpg"}],\n"categories": [{"id": 1, "name": "röd"}],\n'
                 '"annotations": [{"image_id": 1, "category_id": 1, "bbox": [20, 15, 40, 30]}]}\n'},
        "labelme": {"a.json": '{"shapes":\n[{"label": "röd", "points": [[20, 15], [60, 45], [20, 45]]}]}'},
        "voc": {"a.xml": '<?xml version="1.0"?>\n' + voc(voc_box("object", "röd", (20, 15, 60, 45)))},
        "yolo": {"a.txt": "\n1 0.5 0.5 0.5 0.5 \n\n", "classes.txt": "other\nröd \n\n"},
        "cvat": {"a.xml": '<annotations>\n<image name="a.jpg"><box label="röd" xtl="20" ytl="15" xbr="60" ybr="45"/>'
                 "</image></annotations>"},
    }  # fmt: skip
    for form, texts in forms.items():
        write_photo(tmp_path / form / "a.jpg")
        for name, text in texts.items():
            write_text(tmp_path / form / name, text.replace("\n", ending), encoding)
        dataset = data.load(tmp_path / form)
        assert (dataset.form, boxes(dataset.examples[0].parts)) == (form, [("röd", (20, 15, 60, 45))])


def test_reading_coco_imports_no_library_of_another_form(tmp_path):
    heavy = {"h5py", "scipy", "tensorflow_datasets", "pillow_heif", "yaml", "jax"}
    script = f"import sys; from vcjax import data; data.load(sys.argv[1]); print(set(sys.modules) & {heavy})"
    assert subprocess.check_output([sys.executable, "-c", script, write_coco(tmp_path, {})], text=True) == "set()\n"
