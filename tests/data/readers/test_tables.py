"""DeepLabCut's CSV, and tables of boxes."""

import pytest

from tests.data.samples import boxes, centres, write_photo, write_text
from vcjax import data
from vcjax.errors import InputError

HEADER = "scorer,me,me,me,me\nbodyparts,snout,snout,tail,tail\ncoords,x,y,x,y\n"


@pytest.fixture
def project(tmp_path):
    """Two videos whose frames have the same names, one of them labelled on Windows, and DeepLabCut's own copies."""
    for name in ("one/img0", "one/img1", "two/img0", "one_labeled/img0"):
        write_photo(tmp_path / f"labeled-data/{name}.png")
    one = "labeled-data/one/img0.png,10.5,20,30,40\nlabeled-data/one/img1.png,,,,\n"
    write_text(tmp_path / "labeled-data/one/CollectedData_me.csv", HEADER + one)
    write_text(tmp_path / "labeled-data/two/CollectedData_me.csv", HEADER + "labeled-data\\two\\img0.png,,,50,30\n")
    write_text(tmp_path / "training-datasets/iteration-0/CollectedData_me.csv", HEADER + one)
    write_text(tmp_path / "videos/oneDLC_resnet50.csv", "scorer,a,a,a\nbodyparts,s,s,s\ncoords,x,y,likelihood\n0,1,2,1")
    write_text(tmp_path / "config.yaml", "Task: mice\n")
    return tmp_path


@pytest.mark.parametrize("source", [".", "config.yaml", "labeled-data"])
def test_each_video_of_a_project_keeps_its_own_frames(project, source):
    dataset = data.load(project / source)
    assert [(x.photo.path.parent.name, centres(x.parts), len(x.labelled)) for x in dataset.examples] == [
        ("one", [("snout", 10.5, 20), ("tail", 30, 40)], 2),
        ("one", [], 0),
        ("two", [("tail", 50, 30)], 2),
    ]
    assert dataset.skipped == ("photos in folders that have no labels: 1",)


@pytest.mark.parametrize(("config", "copy"), [("", "mewindows"), ("", "me (1)"), ("scorer: me\n", "m")])
def test_a_copy_of_a_table_is_not_read(project, config, copy):
    write_text(project / "config.yaml", config)
    write_text(project / f"labeled-data/two/CollectedData_{copy}.csv", HEADER + "labeled-data/two/img0.png,1,2,3,4\n")
    dataset = data.load(project)
    assert centres(dataset.examples[2].parts) == [("tail", 50, 30)] and copy in dataset.skipped[0]


def test_a_frame_of_another_video_never_stands_in(project):
    (project / "labeled-data/one_labeled/img0.png").unlink()
    (project / "labeled-data/two/img0.png").rename(project / "labeled-data/two/img5.png")
    with pytest.raises(InputError, match=r"two.CollectedData_me\.csv, line 4: the photo .*img0\.png is missing"):
        data.load(project)


def test_each_animal_has_its_own_points_and_a_landmark_belongs_to_none(tmp_path):
    write_photo(tmp_path / "img0.png")
    rows = [
        "scorer,,," + ",".join(["me"] * 8),
        "individuals,,,a,a,b,b,c,c,single,single",
        "bodyparts,,,snout,snout,snout,snout,snout,snout,corner,corner",
        "coords,,,x,y,x,y,x,y,x,y",
        "labeled-data,clip,img0.png,10,20,,,50,40,2,3",
    ]
    (example,) = data.load(write_text(tmp_path / "CollectedData_me.csv", "\n".join(rows))).examples
    assert centres(example.parts) == [("snout", 10, 20), ("snout", 50, 40), ("corner", 2, 3)]
    assert ([part.instance for part in example.parts], len(example.objects)) == ([0, 1, None], 2)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEADER + "a.png,1,2,3", "line 4: the x and y of 'tail' must be numbers"),
        ("bodyparts,a,a,a\ncoords,x,y,visible\na.png,1,2,3", "line 3: the visibility of 'a' is 3"),
        (HEADER + "a.png,1,,3,4", "line 4: the x and y of 'snout' must be numbers"),
        (HEADER.replace("x,y,x,y", "x,y,x,z"), "an x and a y for each"),
        ("image,xmin,ymin,xmax,ymax,label\na.png,1,2,3,4", "line 2: it has 5 cells"),
        ("image,xmin,ymin,xmax,ymax,label\na.png,1,2,3,4,", "line 2: the field 'label' holds no name"),
        ("image;xmin;ymin;xmax;ymax;label\na.png;1,5;2;3;4;a", "line 2: .*with a point for decimals"),
        ("image,xmin,ymin,xmax,ymax,label\nb.png,1,2,3,4,a", "line 2: the photo b.png is missing"),
    ],
)
def test_a_fault_names_the_line_and_the_cause(tmp_path, text, cause):
    write_photo(tmp_path / "a.png")
    with pytest.raises(InputError, match=rf"labels\.csv.*{cause}"):
        data.load(write_text(tmp_path / "labels.csv", text))


def test_a_table_as_a_spreadsheet_saves_it(tmp_path):
    write_photo(tmp_path / "a.png")
    text = (
        "Our boxes;;;;;;;\r\nFilename;Width;Height;Class;xmin;ymin;xmax;ymax\r\n;;;;;;;\r\na.png;160;120;a, b;2;4;6;8"
    )
    dataset = data.load(write_text(tmp_path / "boxes.csv", text, "utf-8-sig"))
    assert boxes(dataset.examples[0].parts) == [("a, b", (1, 2, 3, 4))]
