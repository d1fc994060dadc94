"""Label Studio's own JSON, and what is particular to its COCO and YOLO."""

import pytest

from tests.data.samples import boxes, centres, coco, write_json, write_photo, write_text
from vcjax import data
from vcjax.errors import InputError

INFO = {"info": {"contributor": "Label Studio"}}
POINTS = {"name": "default", "supercategory": "default", "keypoints": ["front", "back"]}


def result(id, kind, fields=None, **value):
    return {"id": id, "type": kind, "original_width": 80, "original_height": 60, "value": value} | (fields or {})


def box(name, x=10, id=None):
    return result(id or f"{name}{x}", "rectanglelabels", x=x, y=10, width=25, height=50, rectanglelabels=[name])


def task(photo, *annotations, **fields):
    return {"id": photo, "data": {"image": f"/data/upload/2/{photo}.jpg"}, "annotations": annotations} | fields


def load(folder, *tasks):
    for each in tasks:
        write_photo(folder / f"{each['id']}.jpg")
    return data.load(write_json(folder / "project.json", tasks))


def test_only_a_submitted_annotation_labels_a_photo(tmp_path):
    dataset = load(
        tmp_path,
        task("a", {"result": [box("wheel")]}),
        task("b", {"result": []}),
        task("c"),
        task("d", {"result": [], "was_cancelled": True}),
        task("e", predictions=[{"result": [box("wheel")]}]),
    )
    assert [(len(x.parts), bool(x.labelled)) for x in dataset.examples] == [(1, True), (0, True), *[(0, False)] * 3]
    assert "predictions, which are unlabelled: 1" in dataset.skipped[0]


@pytest.mark.parametrize(("accepted", "left"), [(False, 16), (True, 8)])
def test_of_several_annotations_the_accepted_or_else_the_newest_counts(tmp_path, accepted, left):
    old = {"result": [box("wheel")], "created_at": "2024-01-01", "ground_truth": accepted}
    dataset = load(tmp_path, task("a", {"result": [box("wheel", 20)], "created_at": "2025-01-01"}, old))
    assert [part.box[0] for part in dataset.examples[0].parts] == [left]
    assert "several: 1" in dataset.skipped[0]


@pytest.mark.parametrize("form", ["min", "cloud"])
def test_the_newest_counts_where_each_annotation_is_an_entry_of_its_own(tmp_path, form):
    write_photo(tmp_path / "a.jpg")
    dated = {"2025": box("wheel", 20), "2024": box("wheel")}
    if form == "min":
        entries = [{"id": 1, "image": "a.jpg", "label": [x["value"]], "created_at": year} for year, x in dated.items()]
        write_json(tmp_path / "project.json", entries)
    for year, region in dated.items() if form == "cloud" else ():
        write_json(tmp_path / f"{year}.json", {"result": [region], "created_at": year, "task": task("a")})
    assert [part.box[0] for part in data.load(tmp_path).examples[0].parts] == [16]


def test_a_shape_and_its_name_may_be_two_results_and_other_results_are_counted(tmp_path):
    where = {"x": 50, "y": 50, "radiusX": 25, "radiusY": 10, "rotation": 90}
    results = [result("e", "ellipse", **where), result("e", "labels", labels=["lamp"], **where)]
    dataset = load(tmp_path, task("a", {"result": [*results, result("c", "choices", choices=["sunny"])]}))
    assert boxes(dataset.examples[0].parts) == [("lamp", (34, 10, 46, 50))]
    assert "no named box, polygon, ellipse, brush or point: 1" in dataset.skipped[0]


def test_a_region_inside_another_is_a_part_of_it(tmp_path):
    point = result("p", "keypointlabels", {"parentID": "second"}, x=20, y=20, keypointlabels=["nose"])
    (example,) = load(tmp_path, task("a", {"result": [box("cat"), box("cat", 60, "second"), point]})).examples
    assert (len(example.objects), centres(example.parts), example.parts[0].instance) == (2, [("nose", 16, 12)], 1)


def test_a_fault_names_the_task_the_region_and_the_field(tmp_path):
    bad = box("wheel")
    bad["value"]["y"] = None
    with pytest.raises(InputError, match=r"project\.json: task a: region wheel10: the field 'y' is missing"):
        load(tmp_path, task("a", {"result": [bad]}))


@pytest.mark.parametrize("orientation", [6, 8])
def test_its_coco_states_the_stored_size_of_a_turned_photo_but_labels_the_upright_one(tmp_path, orientation):
    write_photo(tmp_path / "1.jpg", orientation=orientation)
    # Percentages of a polygon are multiplied by the stored size, and those of boxes and points by the upright one.
    polygon = {"bbox": [20, 30, 20, 15], "segmentation": [[20, 30, 40, 30, 40, 45, 20, 45]]}
    points = {"category_id": 2, "bbox": [50, 70, 0, 0], "keypoints": [50, 70, 2, 0, 0, 0]}
    document = coco({}, polygon, points, categories=["wheel", POINTS]) | INFO
    plain, outlined, point = data.load(write_json(tmp_path / "result.json", document)).examples[0].parts
    assert (plain.box, outlined.box, centres([point])) == ((10, 20, 40, 35), (15, 40, 30, 60), [("front", 50, 70)])
    assert outlined.mask()[40:60, 15:30].all() and outlined.mask().sum() == 300


def test_in_its_coco_a_box_that_holds_only_some_of_the_points_stays_a_part(tmp_path):
    write_photo(tmp_path / "1.jpg")
    points = {"category_id": 2, "keypoints": [15, 25, 2, 70, 50, 2]}
    dataset = data.load(write_json(tmp_path / "result.json", coco({}, points, categories=["wheel", POINTS])))
    assert (list(dataset.parts), dataset.examples[0].objects) == (["wheel", "front", "back"], ())


def test_its_older_coco_has_an_annotation_for_each_point(tmp_path):
    write_photo(tmp_path / "1.jpg")
    points = [{"category_id": id, "bbox": [x, 25, 0.3, 0], "keypoints": [x, 25, 2]} for id, x in ((2, 15), (3, 35))]
    document = coco({}, *points, categories=["car", "front", "back"]) | INFO
    (example,) = data.load(write_json(tmp_path / "result.json", document)).examples
    assert (example.objects[0].name, centres(example.parts)) == ("car", [("front", 15, 25), ("back", 35, 25)])


def test_its_yolo_names_keypoints_in_its_notes_and_prefixes_the_files(tmp_path):
    write_photo(tmp_path / "images/a.jpg")
    write_text(tmp_path / "labels/0a1b2c3d-a.txt", "0 0.5 0.5 0.5 0.5 0.5 0.5 2 0.0 0.0 0")
    write_text(tmp_path / "classes.txt", "cat\n")
    write_json(tmp_path / "notes.json", {"categories": [{"id": 0, "name": "cat", "keypoints": ["nose", "ear"]}]} | INFO)
    assert centres(data.load(tmp_path).examples[0].parts) == [("nose", 40, 30)]


def with_photos(tmp_path, fields, *results):
    for name in "ab":
        write_photo(tmp_path / f"{name}.jpg")
    document = [{"id": 1, "data": fields, "annotations": [{"result": results}]}]
    return [(boxes(x.parts), len(x.labelled)) for x in data.load(write_json(tmp_path / "p.json", document)).examples]


def test_a_region_lands_on_its_own_photo_or_is_refused(tmp_path):
    dent = box("dent") | {"to_name": "right"}
    (alone,) = with_photos(tmp_path, {"url": "b.jpg"}, dent)
    assert with_photos(tmp_path, {"pages": ["a.jpg", "b.jpg"]}, dent | {"item_index": 1}) == [([], 1), alone]
    assert with_photos(tmp_path, {"image": "a.jpg", "right": "b.jpg"}, dent) == [alone]
    with pytest.raises(InputError, match="task 1: it has several photos, in image, other"):
        with_photos(tmp_path, {"image": "a.jpg", "other": "b.jpg"}, dent)


def test_points_that_its_importer_hid_are_hidden_or_were_never_marked(tmp_path):
    points = [{"value": {"x": x, "y": x, "keypointlabels": ["nose"], "hidden": True}} for x in (0, 50)]
    (nose,) = load(tmp_path, task("a", {"result": points})).examples[0].parts
    assert (centres([nose]), nose.hidden) == ([("nose", 40, 30)], 1)
