import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.data.samples import boxes, centres, write_photo, write_text
from vcjax import data
from vcjax.errors import InputError


@pytest.fixture
def project(tmp_path):
    write_text(tmp_path / "data.yaml", "train: images/train\nnames:\n  0: no\n  1: wheel\n")
    for name in ("train/a", "train/empty", "train/unlabelled", "val/a"):
        write_photo(tmp_path / f"images/{name}.jpg")
    write_text(tmp_path / "labels/train/a.txt", "0 0.5 0.5 0.5 0.5\n")
    write_text(tmp_path / "labels/train/empty.txt", "")
    write_text(tmp_path / "labels/val/a.txt", "1 0.1 0.1 0.5 0.1 0.1 0.5\n")
    return tmp_path


@pytest.mark.parametrize(("source", "split"), [(".", "train"), ("data.yaml", "train"), ("labels/train", "")])
def test_a_split_has_labelled_empty_and_unlabelled_photos(project, source, split):
    dataset = data.load(project / source, split=split)
    assert dataset.parts == {"no": 0, "wheel": 1}
    assert [(each.photo.path.stem, boxes(each.parts), bool(each.labelled)) for each in dataset.examples] == [
        ("a", [("no", (20, 15, 60, 45))], True),
        ("empty", [], True),
        ("unlabelled", [], False),
    ]


def test_namesakes_in_two_splits_keep_their_own_labels(project):
    labels = {example.photo.name: boxes(example.parts) for example in data.load(project).examples}
    assert labels["images/val/a.jpg"] == [("wheel", (8, 6, 40, 30))]
    assert labels["images/train/a.jpg"] == [("no", (20, 15, 60, 45))]


def test_a_namesake_in_another_split_is_neither_listed_nor_a_stand_in(project):
    write_text(project / "val.txt", "./images/val/a.jpg\n")
    assert [example.photo.name for example in data.load(project, split="val").examples] == ["images/val/a.jpg"]
    (project / "images/val/a.jpg").unlink()
    with pytest.raises(InputError, match="its photo a is missing"):
        data.load(project, split="val")


def test_other_text_files_are_not_labels_but_a_label_without_its_photo_is_a_fault(project):
    write_text(project / "README.roboflow.txt", "v1 2022-11-05 11:52am\n")
    assert len(data.load(project).examples) == 4
    write_text(project / "labels/train/gone.txt", "0 0.5 0.5 0.5 0.5\n")
    with pytest.raises(InputError, match=r"gone\.txt: its photo gone is missing"):
        data.load(project)


def test_a_blank_line_among_the_names_is_refused(project):
    write_text(project / "labels/train/classes.txt", "a\n\nb\n")
    with pytest.raises(InputError, match=r"classes\.txt: line 2 is blank"):
        data.load(project)


def test_keypoints(tmp_path):
    write_photo(tmp_path / "a.jpg")
    write_text(tmp_path / "data.yaml", "names: [cat]\nkpt_shape: [2, 3]\nkpt_names:\n  0: [nose, tail]\n")
    write_text(tmp_path / "a.txt", "0 0.5 0.5 0.5 0.5 0 0 0 0.25 0.5 2")
    (example,) = data.load(tmp_path).examples
    assert (boxes(example.objects), centres(example.parts)) == ([("cat", (20, 15, 60, 45))], [("tail", 20, 30)])


def test_without_a_list_of_names_classes_are_numbers_and_a_note_says_so(tmp_path):
    write_photo(tmp_path / "a/b/c/a.jpg")
    dataset = data.load(write_text(tmp_path / "a/b/c/a.txt", "3 0.5 0.5 0.5 0.5"))
    assert dataset.parts == {"3": 3}
    assert "named by number" in dataset.notes[0]


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 39), st.integers(0, 29), st.integers(1, 40), st.integers(1, 30))
def test_fractions_of_six_digits_give_the_pixels_back(tmp_path_factory, x, y, width, height):
    folder = tmp_path_factory.mktemp("yolo")
    write_photo(folder / "a.jpg")
    write_text(folder / "a.txt", f"0 {(x + width / 2) / 80:f} {(y + height / 2) / 60:f} {width / 80:f} {height / 60:f}")
    assert data.load(folder).examples[0].parts[0].box == pytest.approx((x, y, x + width, y + height), abs=1e-3)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("0 40 30 20 10", "not a fraction"),
        ("0 0,5 0,5 0,5 0,5", "point for decimals"),
        ("2 0.5 0.5 0.5 0.5", "one of the 2 classes"),
        ("0 0.5 0.5 0.5", "3 numbers"),
        ("0 0.5 0.5 0.5 0.5 0.9", "5 numbers"),
        ("0 nan 0.5 0.5 0.5", "NaN"),
    ],
)
def test_a_fault_names_the_file_the_line_and_the_cause(tmp_path, line, cause):
    write_photo(tmp_path / "a.jpg")
    write_text(tmp_path / "obj.names", "a\nb\n")
    write_text(tmp_path / "a.txt", f"\n{line}\n")
    with pytest.raises(InputError, match=rf"a\.txt, line 2: .*{cause}"):
        data.load(tmp_path)


def test_flip_idx_says_what_each_keypoint_becomes_through_renaming_and_coco(tmp_path):
    write_photo(tmp_path / "in/a.jpg")
    write_text(tmp_path / "in/data.yaml", "names: [face]\nkpt_shape: [3, 2]\nflip_idx: [0, 2, 1]\n")
    write_text(tmp_path / "in/a.txt", "0 0.5 0.5 0.6 0.8 0.5 0.7 0.3 0.4 0.7 0.4")
    dataset = data.load(tmp_path / "in", rename=["keypoint_01=nose", "keypoint_02=a", "keypoint_03=b"])
    data.write_coco(dataset, tmp_path / "a.json")
    assert dataset.mirror_parts == data.load(tmp_path / "a.json").mirror_parts == {"nose": "nose", "a": "b", "b": "a"}
    write_text(tmp_path / "in/data.yaml", "names: [face]\nkpt_shape: [3, 2]\nflip_idx: [0, 2, 2]\n")
    with pytest.raises(InputError, match=r"data\.yaml: flip_idx"):
        data.load(tmp_path / "in")


def test_keypoints_of_two_values_without_kpt_shape_pass_for_polygons_only_with_a_note(tmp_path):
    write_photo(tmp_path / "a.jpg")
    write_text(tmp_path / "classes.txt", "fish")
    write_text(tmp_path / "a.txt", "0 0.75 0.4 0.3 0.4 0.65 0.3 0.85 0.5")
    assert "`kpt_shape: [2, 2]`" in data.load(tmp_path).notes[0]
    write_text(tmp_path / "a.txt", "0 0.1 0.1 0.5 0.1 0.5 0.5 0.1 0.5")
    assert not data.load(tmp_path).notes


@pytest.mark.parametrize("name", ["my car.jpg.txt", "my+car.txt", "My_Car.txt"])
def test_other_spellings_of_a_photos_name(tmp_path, name):
    write_photo(tmp_path / "my car.jpg")
    write_text(tmp_path / name, "0 0.5 0.5 0.5 0.5")
    assert len(data.load(tmp_path).examples[0].parts) == 1


def test_of_two_lists_of_classes_the_other_is_pointed_out_and_can_be_named(tmp_path):
    write_photo(tmp_path / "a.jpg")
    write_text(tmp_path / "a.txt", "0 0.5 0.5 0.5 0.5")
    write_text(tmp_path / "classes.txt", "dog")
    other = write_text(tmp_path / "labels.txt", "cat")
    assert (list(data.load(tmp_path).parts), list(data.load(other).parts)) == (["dog"], ["cat"])
    assert "labels.txt names other classes" in data.load(tmp_path).notes[0]


def test_a_photo_with_labels_in_another_form_is_pointed_out(project):
    write_text(project / "images/train/unlabelled.json", '[{"image": "unlabelled.jpg", "annotations": []}]')
    assert "may hold their labels: 1" in data.load(project).notes[0]


@pytest.mark.parametrize(
    ("shape", "line"),
    [("", "0 .5 .5 .2 .2"), ("", "0 .1 .1 .5 .1 .5 .5 .1 .6"), ("kpt_shape: [1, 3]", "0 .5 .5 .2 .2 .5 .5 1")],
)
def test_a_tracks_id_changes_nothing(tmp_path, shape, line):
    write_photo(tmp_path / "a.jpg")
    write_text(tmp_path / "data.yaml", f"names: [wheel]\n{shape}")
    write_text(tmp_path / "a.txt", line)
    expected = data.load(tmp_path).examples[0].parts
    write_text(tmp_path / "a.txt", f"{line} 12")
    assert data.load(tmp_path).examples[0].parts == expected != ()
