"""CUB-200-2011, PASCAL-Part and Animal-Part: the data sets of the And-Or graph paper."""

import json

import numpy as np
import pytest
import scipy.io

from tests.data.samples import boxes, centres, write_photo, write_text
from vcjax import data
from vcjax.errors import InputError


def test_real_cub(shared):
    root = shared / "data/formats/cub"
    dataset = data.load(root)
    first = dataset.examples[0]
    assert (len(dataset.examples), len(dataset.parts), dataset.parts["left eye"]) == (30, 15, 7)
    assert (boxes(first.objects), centres(first.parts)[0]) == ([("bird", (60, 27, 385, 331))], ("beak", 312, 182))
    train, test = ({example.id for example in data.load(root, split=split).examples} for split in ("train", "test"))
    assert (2 in train, 1 in test, len(train) + len(test)) == (True, True, 30)
    assert len(data.load(root, object="002.Laysan_Albatross").examples) == 15


def test_cub_with_a_hidden_part_and_then_a_duplicate_id(tmp_path):
    root = tmp_path / "CUB_200_2011"
    write_photo(root / "images/x/a b.jpg")
    write_text(root / "images.txt", "4 x/a b.jpg\n")
    write_text(root / "bounding_boxes.txt", "4 1.0 2.0 30.0 40.0\n")
    write_text(root / "parts/parts.txt", "1 back\n2 left eye\n")
    write_text(root / "parts/part_locs.txt", "4 1 0.0 0.0 0\n4 2 9.0 8.0 1\n")
    (example,) = data.load(tmp_path).examples
    assert (example.id, centres(example.parts), example.labelled) == (4, [("left eye", 9, 8)], {"back", "left eye"})
    write_text(root / "images.txt", "4 x/a b.jpg\n4 x/c.jpg\n")
    with pytest.raises(InputError, match=r"images\.txt, line 2: duplicate id 4"):
        data.load(tmp_path)


def test_real_pascal_part(shared):
    root = shared / "data/formats/pascal-part"
    dataset = data.load(root)
    assert len(dataset.examples) == 18
    assert not [name for name in dataset.parts if name[-1].isdigit()]
    truth = scipy.io.loadmat(root / "2008_000652.mat", simplify_cells=True)["anno"]["objects"]["parts"][0]
    head = dataset.examples[0].parts[0]
    rows, columns = np.nonzero(truth["mask"])
    assert (head.name, head.box) == ("head", (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1))
    assert np.array_equal(head.mask(), truth["mask"])


def test_pascal_part_beside_the_voc_devkit(tmp_path):
    mask = np.zeros((60, 80), np.uint8)
    mask[10:20, 30:50] = 1
    for number, kind in enumerate(["cat", "boat", "cat"]):
        write_photo(tmp_path / f"VOCdevkit/VOC2010/JPEGImages/2008_00000{number}.jpg")
        parts = {"part_name": "head", "mask": mask} if kind == "cat" else np.zeros((0, 0))
        (tmp_path / "Annotations_Part").mkdir(exist_ok=True)
        anno = {"objects": {"class": kind, "mask": np.ones_like(mask), "parts": parts}}
        scipy.io.savemat(tmp_path / f"Annotations_Part/2008_00000{number}.mat", {"anno": anno})
    write_text(tmp_path / "VOCdevkit/VOC2010/Annotations/2008_000000.xml", "<annotation/>")
    write_text(tmp_path / "VOCdevkit/VOC2010/ImageSets/Main/val.txt", "2008_000001\n2008_000002\n")
    for source in tmp_path, tmp_path / "Annotations_Part":
        (example,) = data.load(source, split="val", object="cat", parts=["head"]).examples
        assert (example.photo.path.stem, boxes(example.parts)) == ("2008_000002", [("head", (30, 10, 50, 20))])

    path = tmp_path / "Annotations_Part/2008_000000.mat"
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(InputError, match=r"2008_000000\.mat.*truncated"):
        data.load(tmp_path)


def test_real_animal_part_agrees_with_the_benchmark_made_from_it(shared):
    dataset = data.load(shared / "data/formats/animal-part", rename=["n02121808=cat"], object="cat")
    warped = {}
    for split in ("pool", "test"):
        document = json.loads((shared / f"data/head-bench/cat/{split}/annotations.json").read_text())
        names = {image["id"]: image["file_name"][-9:] for image in document["images"]}
        warped |= {names[each["image_id"]]: each["bbox"] for each in document["annotations"]}
    assert len(dataset.examples) == 6
    assert "missing: 187" in dataset.skipped[0]
    for example in dataset.examples:
        (start, end), head = np.reshape(example.objects[0].box, (2, 2)), np.reshape(example.parts[0].box, (2, 2))
        corner, far = (head - start) * 224 / (end - start)
        assert [*corner, *(far - corner)] == pytest.approx(warped[example.photo.path.name])


def test_real_animal_part_in_matlab_7_3(shared):
    example = data.load(shared / "data/formats/animal-part/n01662784").examples[0]
    assert boxes(example.objects) == [("n01662784", (183, 192, 347, 301))]
    assert centres(example.parts) == [("head", round(183 + 181 * 164 / 224, 3), round(192 + 155.5 * 109 / 224, 3))]


def test_animal_part_with_two_instances_and_an_empty_entry(tmp_path):
    box = {"bndbox": {"xmin": "1", "ymin": "1", "xmax": "56", "ymax": "56"}}
    truth = np.empty((1, 2), [("pHW_center", "O"), ("pHW_scale", "O"), ("obj", "O")])
    truth[0, 0] = np.array([[40.5, 120.5], [80.5, 200.5]]), np.array([[16, 240], [32, 8]], np.uint8), box
    truth[0, 1] = (np.zeros((0, 0)),) * 3
    write_photo(tmp_path / "n1_obj/img/img/00001.jpg"), write_photo(tmp_path / "n1_obj/img/img/00002.jpg")
    (tmp_path / "n1").mkdir()
    scipy.io.savemat(tmp_path / "n1/truth_part01.mat", {"truth": truth})
    labelled, unlabelled = data.load(tmp_path).examples
    assert boxes(labelled.parts) == [("head", (16, 8, 24, 12)), ("head", (49, 0, 51, 60))]
    assert (labelled.labelled, unlabelled.labelled) == ({"head"}, set())
