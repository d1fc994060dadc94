import tempfile

import numpy as np
import pytest
from PIL import Image, ImageColor

from tests.data.samples import boxes, voc, voc_box, write_coco, write_photo, write_text
from vcjax import data
from vcjax.cli import main
from vcjax.report.drawing import part_color


@pytest.fixture
def cars(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    for name in "abc":
        write_photo(tmp_path / f"cars/{name}.jpg")
    wheels = voc_box("object", "wheel", (10, 20, 40, 35)) + voc_box("object", "wheel", (10, 25, 40, 35))
    write_text(tmp_path / "cars/a.xml", voc(voc_box("object", "car", (2, 2, 70, 50)), wheels))
    return tmp_path / "cars"


def inspect(*arguments):
    return main(["inspect", *map(str, arguments)])


def test_it_counts_what_it_read_and_lists_what_it_skipped(cars, capsys):
    write_text(cars / "c.jpg", "")
    assert inspect(cars) == 2
    assert "c.jpg" in capsys.readouterr().err
    assert inspect(cars, "--config.data.object=car", "--config.data.skip_bad") == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines() if line]
    assert lines[:4] == [
        "Form: voc",
        "Photos: 2 (1 labelled, 1 unlabelled)",
        "Objects: 1 (1 car)",
        "Parts: 2 (kinds: 1)",
    ]
    assert lines[5:7] == ["wheel 2 2 0 1 1", "Skipped: 1"]
    assert "c.jpg: the file is empty" in lines[7]
    with Image.open(lines[8].removeprefix("Contact sheet: ")) as sheet:
        assert sheet.width > 800


def test_the_sheet_has_each_box_where_it_belongs(cars, tmp_path):
    assert inspect(cars, "--config.data.parts=wheel", "--sheet", tmp_path / "sheet.png") == 0
    with Image.open(tmp_path / "sheet.png") as sheet:
        tile = np.asarray(sheet)[12:312, 12:412]
    rows, columns = np.nonzero((tile == ImageColor.getrgb(part_color("wheel", ["wheel"]))).all(-1))
    assert (columns.min(), rows.min(), columns.max(), rows.max()) == (50, 100, 200, 175)


@pytest.mark.parametrize("out", ["cars/out.json", "tfds:cars"])
def test_a_conversion_holds_the_same_labels(cars, tmp_path, monkeypatch, out):
    monkeypatch.chdir(tmp_path)
    expected = data.load(cars, object="car").examples
    assert inspect("cars", "--out", out, "--config.data.object=car", "--config.data.tfds_dir=sets") == 0
    for result in data.load(out, tfds_dir="sets").examples, data.load("voc:cars", object="car").examples:
        assert [(boxes(x.parts), boxes(x.objects), x.labelled) for x in result] == [
            (boxes(x.parts), boxes(x.objects), x.labelled) for x in expected
        ]


def test_it_replaces_its_own_files_and_no_others(cars, tmp_path):
    theirs, ours = write_coco(tmp_path / "other", {}), tmp_path / "out.json"
    assert [inspect(cars, "--out", ours) for _ in range(2)] == [0, 0]
    before = [path.read_bytes() for path in (theirs, ours, cars / "a.jpg")]
    assert inspect(cars, "--out", theirs) == 2
    assert inspect(cars, "--sheet", cars / "a.jpg") == 2
    assert inspect(ours, "--out", ours, "--config.data.parts=wheel") == 2
    assert [path.read_bytes() for path in (theirs, ours, cars / "a.jpg")] == before


def test_a_name_cannot_move_the_cursor(cars, tmp_path, capsys):
    assert inspect(write_coco(tmp_path / "odd", {}, categories=["a\x1b[2J\nb"])) == 0
    assert r"a\x1b[2J b" in capsys.readouterr().out
