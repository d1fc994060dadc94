"""Benchmarks by name, built from a tiny mirror that stands in for GitHub."""

import dataclasses
import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import vcjax
from tests.data.samples import boxes, write_json, write_photo
from vcjax import data
from vcjax.config.resolving import resolve
from vcjax.data import benchmarks, naming
from vcjax.data.benchmarks.building import Build
from vcjax.data.benchmarks.sources import PINS
from vcjax.errors import InputError

DOOR = [20, 10, 60, 10, 60, 30, 20, 30]
WHEELS = [[10, 30, 20, 30, 20, 50, 10, 50], [60, 30, 70, 30, 70, 50, 60, 50]]


def write_cars(root):
    for folder, count in ("trainingset", 2), ("testset", 26):
        images = [{"id": id, "path": f"JPEGImages/{id}.jpg"} for id in range(count)]
        for image in images:
            write_photo(root / folder / image["path"], height=60 + image["id"] + (folder == "testset"))
        shapes = {1: [DOOR], 2: WHEELS}
        labels = [{"image_id": id, "category_id": k, "segmentation": shapes[k]} for id in range(count) for k in shapes]
        kinds = [{"id": 1, "name": "front_left_door"}, {"id": 2, "name": "wheel"}]
        write_json(root / folder / "annotations.json", {"images": images, "annotations": labels, "categories": kinds})


def write_coco(root):
    for split in "train2017", "val2017":
        Image.new("RGB", (90, 70), "blue").save(write_photo(root / f"tiny_coco/{split}/a.jpg"))
        dog = {"image_id": 1, "category_id": 1, "iscrowd": 0, "area": 2500, "segmentation": [[5, 5, 85, 5, 45, 65]]}
        document = {"images": [{"id": 1, "file_name": "a.jpg"}], "annotations": [dog | {"id": id} for id in range(4)]}
        kinds = [{"id": 1, "name": "dog", "supercategory": "animal"}]
        write_json(root / f"tiny_coco/annotations/instances_{split}.json", document | {"categories": kinds})


@pytest.fixture(scope="module")
def mirror(tmp_path_factory):
    """Each repository has moved on since the commit that is pinned."""
    folder, pins = tmp_path_factory.mktemp("a mirror"), {}
    for key, write in ("cars", write_cars), ("coco", write_coco):
        write(root := folder / PINS[key].repository)
        git = ["git", "-C", root, "-c", "user.name=a", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=false"]
        for step in "init -q", "add .", "commit -qm pinned", "rm -qr .", "commit -qm later":
            subprocess.run([*git, *step.split()], check=True)
        commit = subprocess.check_output([*git, "rev-parse", "HEAD~"], text=True).strip()
        pins[key] = dataclasses.replace(PINS[key], commit=commit)
    return folder, pins


@pytest.fixture(autouse=True)
def cache(mirror, tmp_path, monkeypatch):
    monkeypatch.setenv("VCJAX_MIRROR", str(mirror[0]))
    monkeypatch.setenv("VCJAX_CACHE", str(tmp_path / "cache"))
    for key, pin in mirror[1].items():
        monkeypatch.setitem(PINS, key, pin)
    return tmp_path / "cache/benchmarks"


def test_a_split_is_built_once_with_its_licence_from_only_what_it_needs(cache, caplog, monkeypatch):
    first, _ = data.load("bench:car-bench/train").examples
    # The labels span 61 x 41 pixels from (10, 10), and the crop adds 5% of 41 on each side.
    scale = 224 / (1.1 * 41)
    x, y = (40 - 10 + 2.05) * scale, (20 - 10 + 2.05) * scale
    assert (first.photo.width, first.photo.height) == (round((61 + 4.1) * scale), 224)
    assert [name for name, _ in boxes(first.parts)] == ["front_door", "wheel", "wheel"]
    assert first.parts[0].box == pytest.approx((x - 50, y - 50, x + 50, y + 50), abs=0.06)
    assert "Licence: none stated" in caplog.text
    assert len([*(cache / "sources").iterdir()]) == 4  # the list of files, the labels and two photos

    caplog.clear()
    monkeypatch.setenv("VCJAX_MIRROR", str(cache / "nowhere"))
    assert data.load("bench:car-bench", split="train").examples[0].parts == first.parts and not caplog.text
    first.photo.path.unlink()
    assert data.load("bench:car-bench/train", split="other").examples[0].photo.path.is_file()
    with pytest.raises(InputError, match=r"(?s)nowhere/dsmlr/Car-Parts-Segmentation: cannot fetch.*VCJAX_MIRROR"):
        data.load("bench:car-bench/test")


def test_covered_and_far_copies_keep_the_labels():
    clear, covered, far = (data.load(f"bench:cars/val{end}").examples[0] for end in ("", "-l9", "-far"))
    changed = covered.photo.read()[..., 2] > 172  # The occluders are blue.
    assert boxes(covered.parts) == boxes(clear.parts)
    assert [part.hidden for part in covered.parts] == pytest.approx(
        [changed[x.mask()].mean() for x in clear.parts], abs=0.08
    )
    assert 0.4 < np.mean([part.hidden for part in covered.parts]) < 0.95
    width = far.parts[2].box[2] - far.parts[1].box[0]
    assert 0.15 < width / far.photo.width < 0.37
    assert far.parts[0].mask().sum() == pytest.approx(clear.parts[0].mask().sum() * (width / 61) ** 2, rel=0.05)


def test_an_interrupted_build_leaves_nothing_and_two_at_once_build_once(cache, monkeypatch, caplog):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Build, "finish", lambda *_: 1 / 0)
        data.load("bench:car-bench/train")
    assert not [*cache.glob("v1/**/*.jpg")]
    caplog.clear()
    with ThreadPoolExecutor(3) as pool:
        (folder,) = set(pool.map(benchmarks.locate, ["car-bench/train"] * 3))
    assert len(json.loads((folder / "annotations.json").read_text())["images"]) == 2
    assert caplog.text.count("Licence") == 1


def test_it_serves_as_occluders_and_in_configs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    copy = vcjax.occlude("bench:car-bench/train", occluders="bench:occluders/val", out="copy", level=1)
    assert len(copy.examples) == 2
    for given, stored in (
        ("bench:cars/val", "bench:cars/val"),
        ("tfds:a", "tfds:a"),
        ("voc:a", f"voc:{Path.cwd() / 'a'}"),
    ):
        assert resolve({"data.unlabelled": given}).data.unlabelled == stored
    assert naming.subsets("bench:head-bench/cat") == ["bench:head-bench/cat/pool", "bench:head-bench/cat/test"]


@pytest.mark.parametrize(
    ("name", "hint"), [("", "car-bench, car-parts"), ("cars", "cars/train, cars/val"), ("cattle/../x", "cattle/train")]
)
def test_a_wrong_name_gets_the_choices(name, hint):
    with pytest.raises(InputError, match=f"Choose from {hint}"):
        data.load(f"bench:{name}")


def test_without_git_it_says_so(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert not shutil.which("git")
    with pytest.raises(InputError, match="needs git"):
        data.load("bench:cars/train")
