import dataclasses
import json

import numpy as np
import pytest
from pycocotools.coco import COCO

from tests.data.samples import write_photo
from vcjax import data
from vcjax.errors import InputError

MASK = np.tri(60, 80, dtype=bool)


def varied(folder):
    """One of everything that a data set can hold."""
    names = ["a.jpg", "sub/b.png", "c.jpg", "d.jpg"]
    a, b, c, d = (data.Photo.from_path(write_photo(folder / name, orientation=3), name) for name in names)
    car = data.Label("car", (2, 3, 70, 50), instance=0, viewpoint=(45.0, 5.0))
    parts = (
        data.Label("wheel", (-4.5, 20, 30, 70), hidden=0.25, mask=lambda: MASK, instance=0),
        data.Label("wheel", (75, 52, 80, 60), ignore=True),
        data.Label("light", (10, 10, 30, 30), point=True, instance=0),
    )
    examples = (
        data.Example(0, a, parts, (car,), frozenset({"wheel", "light"})),
        data.Example("b", b, labelled=frozenset({"wheel", "light"})),
        data.Example(2**40, c, labelled=frozenset({"light"})),
        data.Example(7, d),
    )
    return data.Dataset("made up", "coco", examples, {"wheel": 0, "light": 9})


def assert_same(result, dataset):
    assert result.parts == dataset.parts
    for a, b in zip(result.examples, dataset.examples, strict=True):
        assert dataclasses.replace(a, photo=b.photo) == b
        assert a.photo.name == b.photo.name
        np.testing.assert_array_equal(a.photo.read(), b.photo.read())
    np.testing.assert_array_equal(result.examples[0].parts[0].mask(), MASK)


def test_coco_round_trip_from_another_folder(tmp_path):
    dataset = varied(tmp_path / "my photos")
    data.write_coco(dataset, tmp_path / "out/deep/a.json")
    assert_same(data.load(tmp_path / "out/deep/a.json"), dataset)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_pycocotools_reads_what_is_written(tmp_path):
    data.write_coco(varied(tmp_path), tmp_path / "a.json")
    written = COCO(tmp_path / "a.json")
    assert sorted(written.anns) == [1, 2, 3, 4]
    assert (written.anns[2]["bbox"], written.anns[3]["iscrowd"]) == ([-4.5, 20, 34.5, 50], 1)
    np.testing.assert_array_equal(written.annToMask(written.anns[2]), MASK)


def test_predictions_are_marked_and_come_back_only_on_request(tmp_path):
    guess = data.Label("wheel", (1, 2, 3, 4), predicted=True, score=0.5)
    example = data.Example(1, data.Photo.from_path(write_photo(tmp_path / "a.jpg")), (guess,), (), frozenset({"wheel"}))
    data.write_coco(data.Dataset("", "", (example,), {"wheel": 1}), tmp_path / "a.json")
    (plain,), (trusting,) = data.load(tmp_path).examples, data.load(tmp_path, predictions=True).examples
    assert (plain.parts, plain.labelled) == ((), set())
    assert (trusting.parts, trusting.labelled) == ((guess,), {"wheel"})


def test_a_newer_format_is_refused(tmp_path):
    data.write_coco(varied(tmp_path), path := tmp_path / "a.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"vcjax_format": 2}))
    with pytest.raises(InputError, match="newer vcjax"):
        data.load(path)


def test_a_failed_write_names_the_file_and_leaves_nothing(tmp_path):
    dataset = varied(tmp_path / "photos")
    with pytest.raises(InputError, match="photos: cannot write"):
        data.write_coco(dataset, tmp_path / "photos")
    assert [path.name for path in tmp_path.iterdir()] == ["photos"]
