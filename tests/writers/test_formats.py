import csv
import dataclasses
import json
import shutil

import numpy as np
import pytest
from pycocotools import mask as runs
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from vcjax import InputError, data
from vcjax.data import polygons
from vcjax.detection.detections import Detection
from vcjax.detection.masks import Mask
from vcjax.detection.parts import Part
from vcjax.writers import catalog, results
from vcjax.writers.base import Found, Job

pytestmark = pytest.mark.filterwarnings("ignore:__array__")  # pycocotools under NumPy 2
MODEL = {
    part.name: part
    for part in (
        Part("=snout", 1, "point", "mouse", single=True),
        Part("tail", 2, "point", "mouse"),
        Part("bowl", 3, "mask"),
        Part("wheel", 4),
    )
}
MICE = [(20, 20, 100, 80), (150, 100, 230, 180)]  # Each has its snout at one corner, and its tail at the other.
BOWL = {"bbox": [10, 100, 40, 60], "area": 2400, "segmentation": [[10, 100, 50, 100, 50, 160, 10, 160]]}


@pytest.fixture
def labels(vehicles_data, tmp_path):
    """Two mice and a bowl, with other ids and another order of points than the model's."""
    photo = data.Photo.of(shutil.copy(min((vehicles_data / "images").iterdir()), tmp_path / "a.png"))
    mice = [
        {"category_id": 7, "bbox": [x0, y0, x1 - x0, y1 - y0], "area": 5000, "num_keypoints": 2}
        | {"keypoints": [x1, y1, 2, 0, 0, 0, x0, y0, 2]}
        for x0, y0, x1, y1 in MICE
    ]
    annotations = [*mice, BOWL | {"category_id": 9}]
    document = {
        "info": {},
        "images": [{"id": 5, "file_name": "a.png", "width": photo.width, "height": photo.height}],
        "annotations": [entry | {"id": id, "image_id": 5, "iscrowd": 0} for id, entry in enumerate(annotations, 1)],
        "categories": [{"id": 7, "name": "mouse", "keypoints": ["tail", "ear", "=snout"]}, {"id": 9, "name": "bowl"}],
    }
    (tmp_path / "labels.json").write_text(json.dumps(document))
    return tmp_path / "labels.json"


def point(name, x, y, score, **fields):
    return Detection(name, (x - 9, y - 9, x + 9, y + 9), score, point=(x, y), **fields)


def detections(photo):
    first, second = ({"object_id": id, "object": "mouse", "object_box": box} for id, box in enumerate(MICE, 1))
    bowl = 10, 100, 50, 160
    return [
        point("=snout", 20, 20, 0.95, **first),
        point("tail", 100, 80, 0.9, occlusion=0.9, **first),
        point("=snout", 150, 100, 0.85, **second),
        Detection("bowl", bowl, 0.8, _mask=Mask(np.ones((2, 2)), bowl, (photo.width, photo.height))),
        point("tail", 230, 180, 0.2),  # Too weak to have joined an object.
        point("=snout", 60, 60, 0.1, **first),
    ]


def write(name, source, path, model=MODEL, find=detections):
    dataset = data.load(source)
    ids = results.category_ids(dataset, {name: part.id for name, part in model.items()})
    with catalog.writing(catalog.named([(name, path)]), Job(dataset, model, ids)) as add:
        for example in dataset.examples:
            found = find(example.photo)
            add(Found(example, found, [results.to_result(example, d, ids) for d in found], found[:4]))
    return path


def rows(path):
    with path.open(encoding="utf-8-sig") as file:
        return [*csv.reader(file)]


@pytest.mark.parametrize(("name", "measure", "category"), [("keypoints", "keypoints", 7), ("results", "segm", 9)])
def test_pycocotools_gives_full_marks(labels, tmp_path, name, measure, category):
    truth = COCO(labels)
    scorer = COCOeval(truth, truth.loadRes(str(write(name, labels, tmp_path / "found.json"))), measure)
    scorer.params.catIds, scorer.params.kpt_oks_sigmas = [category], np.full(3, 0.025)
    scorer.evaluate(), scorer.accumulate(), scorer.summarize()
    assert scorer.stats[0] == pytest.approx(1)


def test_points_without_objects_or_labels_make_one_object_in_the_models_order(labels, tmp_path):
    def loose(photo):
        return [dataclasses.replace(d, object_id=None, object=None, object_box=None) for d in detections(photo)]

    (entry,) = json.loads(write("keypoints", tmp_path / "a.png", tmp_path / "found.json", find=loose).read_text())
    assert (entry["category_id"], entry["keypoint_names"]) == (1, ["=snout", "tail"])
    assert (entry["keypoints"], entry["bbox"]) == ([20, 20, 0.95, 100, 80, 0.9], [20, 20, 80, 60])


def test_the_deeplabcut_table_has_the_strongest_of_each_part(labels, tmp_path, caplog):
    scorer, parts, axes, row = rows(write("deeplabcut", labels, tmp_path / "poses.csv"))
    assert scorer == ["scorer", *["vcjax"] * 12] and axes == ["coords", *["x", "y", "likelihood"] * 4]
    assert parts[::3] == ["bodyparts", "'=snout", "tail", "bowl", "wheel"]
    assert ",".join(row) == "0,20,20,0.95,100,80,0.9,30.0,130.0,0.8,,,0.0"
    assert rows(tmp_path / "poses.photos.csv") == [["row", "file_name"], ["0", "a.png"]]
    assert "more than once" in caplog.text


def test_the_table_gains_columns_only_for_a_model_that_fills_them(labels, tmp_path):
    (header,) = rows(write("table", labels, tmp_path / "a.csv", {"wheel": MODEL["wheel"]}, lambda photo: []))
    assert ",".join(header) == "file_name,part,score,x,y,width,height,occlusion,visibility"
    longer, snout, _, _, bowl, *_ = rows(write("table", labels, tmp_path / "a.csv"))
    assert longer == [*header, "point_x", "point_y", "mask_area", "object_id", "object"]
    assert (snout[9:], bowl[9:]) == (["20", "20", "", "1", "mouse"], ["", "", "2400", "", ""])


def test_a_data_set_is_marked_as_predicted_until_a_tool_has_saved_it(labels, tmp_path):
    path = write("dataset", labels, tmp_path / "out" / "draft.json")
    coco = COCO(path)
    mouse, _, bowl = coco.dataset["annotations"]
    assert mouse["segmentation"] == coco.dataset["licenses"] == []
    assert mouse["keypoints"] == [20, 20, 2, 100, 80, 1] and coco.annToMask(bowl).sum() == pytest.approx(2400, rel=0.02)
    assert all(entry["predicted"] for entry in coco.anns.values()) and not data.load(path).examples[0].labelled
    assert [label.predicted for label in data.load(path, predictions=True).examples[0].parts] == [True] * 4

    own = {"predicted", "score", "instance", "labelled_parts", "role", "part_ids", "vcjax_format"}
    saved = json.loads(path.read_text(), object_hook=lambda entry: {k: v for k, v in entry.items() if k not in own})
    path.write_text(json.dumps(saved))
    (example,) = data.load(path).examples
    assert [(label.name, label.instance) for label in example.parts if label.point] == [
        *(("=snout", 0), ("tail", 0), ("=snout", 1))
    ]
    with pytest.raises(InputError, match="is kept"):
        write("dataset", labels, path)


def test_a_data_set_has_polygons_and_no_category_0(labels, tmp_path):
    model = {"bowl": Part("bowl", 0, "mask")}
    path = write("dataset", tmp_path / "a.png", tmp_path / "draft.json", model, lambda photo: detections(photo)[3:4])
    (bowl,) = json.loads(path.read_text())["annotations"]
    assert bowl["category_id"] == 1 and len(bowl["segmentation"][0]) <= 16


def test_polygons_keep_holes_and_pieces():
    y, x = np.mgrid[:90, :160] + 0.5
    radius = np.hypot(x - 40, y - 45)
    mask = ((radius < 38) & (radius > 20) & (np.hypot(x - 69, y - 45) > 4)) | (radius < 8) | ((x > 120) & (y < 30))
    outlines = polygons.of_mask(mask)
    drawn = runs.decode(runs.merge(runs.frPyObjects(outlines, 90, 160))) > 0
    assert len(outlines) == 3 and (drawn ^ mask).sum() < 0.02 * mask.sum() and sum(map(len, outlines)) < 2 * 150
    assert polygons.of_mask(np.zeros_like(mask)) == []


@pytest.mark.parametrize("name", [name for name in catalog.FORMATS if name != "pictures"])
def test_a_format_replaces_only_its_own_kind(labels, tmp_path, name):
    path = write(name, labels, write(name, labels, tmp_path / "out"))
    for other, target in [(name, labels), *((other, path) for other in catalog.FORMATS if other != name)]:
        with pytest.raises(InputError, match=r"is kept|not a folder"):
            write(other, labels, target)


def test_a_format_that_does_not_fit_is_refused_by_name(labels, tmp_path):
    with pytest.raises(InputError, match="no format 'dlc'"):
        write("dlc", labels, tmp_path / "out")
    with pytest.raises(InputError, match="learned from points"):
        write("keypoints", labels, tmp_path / "out", {"wheel": MODEL["wheel"]})
