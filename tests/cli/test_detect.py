import csv
import dataclasses
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import vcjax
from tests.backbones.tiny import write_tiny_dinov2
from vcjax.detection.expert import Expert


@pytest.fixture
def photo(vehicles_data):
    return sorted((vehicles_data / "images").iterdir())[0]


def edited(vehicles_data, folder, edit):
    shutil.copytree(vehicles_data, folder)
    coco = json.loads((folder / "annotations.json").read_text())
    edit(coco)
    (folder / "annotations.json").write_text(json.dumps(coco))
    return folder


def test_evaluate_equals_the_independent_scorer(command, shared, vehicles_data, workdir, tmp_path):
    command("detect", vehicles_data, "--workdir", workdir, "--out", tmp_path / "found.json")
    scorer = [
        sys.executable,
        shared / "tools/score.py",
        "ap",
        vehicles_data / "annotations.json",
        tmp_path / "found.json",
    ]
    expected = subprocess.run(scorer, capture_output=True, text=True, check=True).stdout
    status, output, messages = command("evaluate", vehicles_data, "--workdir", workdir)
    (coco,) = [line for line in output.splitlines() if line.startswith("By pycocotools, AP 0.5:0.95: boxes")]
    assert status == 0 and output.replace(coco, "").split()[2:] == expected.split()
    assert "trained on 9 of these 12 photos" in messages


def test_ids_are_the_datas_and_parts_match_by_name(vehicles_data, trained, tmp_path):
    def renumber(coco):
        for key, records in (("image_id", "images"), ("category_id", "categories")):
            for record in coco[records]:
                record["id"] = 2**40 - record["id"]
            for annotation in coco["annotations"]:
                annotation[key] = 2**40 - annotation[key]

    found = vcjax.detect(edited(vehicles_data, tmp_path / "data", renumber), trained)
    back = [r | {"image_id": 2**40 - r["image_id"], "category_id": 2**40 - r["category_id"]} for r in found]
    assert sorted(map(repr, back)) == sorted(map(repr, vcjax.detect(vehicles_data, trained)))


def test_results_come_back_in_the_users_pixels(trained, photo):
    model, small = vcjax.load(trained), Image.open(photo)
    scene = Image.new("RGB", (small.width * 2 + 130, 600))
    scene.paste(small.resize((small.width * 2, 448), Image.Resampling.LANCZOS), (100, 50))
    found = model.detect(scene, object_box=(100, 50, 100 + small.width * 2, 498))
    wheels = [sorted(d.box for d in own if d.part == "wheel") for own in (model.detect(photo), found)]
    assert wheels[0]
    np.testing.assert_allclose(np.multiply(wheels[0], 2) + [100, 50] * 2, wheels[1], atol=9)


def test_names_stay_text_in_the_table_and_the_report(command, vehicles_data, workdir, tmp_path):
    name = "@SUM(1) <b>$x^$</b>"
    vcjax.train(vehicles_data, workdir, {"data.rename": [f"wheel={name}"]})
    status, *_ = command("detect", vehicles_data, "--workdir", workdir, "--csv", tmp_path / "t.csv", "--min-score=auto")
    with (tmp_path / "t.csv").open(encoding="utf-8-sig") as file:
        assert status == 0 and f"'{name}" in {row["part"] for row in csv.DictReader(file)}
    assert "<b>" not in (workdir / "report.html").read_text()


def test_pictures_and_results_replace_only_their_own_kind(command, trained, photo, tmp_path):
    detect = "detect", photo, "--workdir", trained
    outputs = "--out", tmp_path / "a.json", "--csv", tmp_path / "a.csv", "--draw", tmp_path / "new"
    assert command(*detect, *outputs)[0] == command(*detect, *outputs)[0] == 0
    (picture,) = (tmp_path / "new").glob("*.jpg")
    assert np.abs(np.asarray(Image.open(picture), float) - np.asarray(Image.open(photo))).max() > 100

    for flag, path in (("--out", tmp_path / "a.json"), ("--csv", tmp_path / "a.csv"), ("--draw", picture)):
        path.write_text('{"images": []}')
        status, _, messages = command(*detect, flag, path.parent if flag == "--draw" else path)
        assert status == 2 and str(path) in messages and path.read_text() == '{"images": []}'


def test_detecting_nothing_is_no_error(command, trained, photo, tmp_path):
    assert command("detect", photo, "--workdir", trained, "--out", tmp_path / "a.json", "--min-score=1")[0] == 0
    assert json.loads((tmp_path / "a.json").read_text()) == []


def test_a_training_field_cannot_be_changed_but_can_be_repeated(command, trained, photo, tmp_path):
    detect = "detect", photo, "--workdir", trained, "--out", tmp_path / "a.json"
    status, _, messages = command(*detect, "--config.voting.beta=0.5")
    assert status == 2 and "voting.beta=0.7" in messages
    assert command(*detect, "--config.method=voting")[0] == 0


def test_weights_may_move_but_not_change(trained, tiny_weights, photo, tmp_path):
    moved = shutil.copytree(tiny_weights, tmp_path / "moved")
    assert vcjax.detect(photo, trained, {"backbone.weights": moved}) == vcjax.detect(photo, trained)
    with pytest.raises(vcjax.InputError, match="trained on other dinov2_small weights"):
        vcjax.load(trained, {"backbone.weights": write_tiny_dinov2(tmp_path / "other", seed=1)})


def test_a_workdir_without_a_model_says_how_to_make_one(command, photo, tmp_path):
    status, _, messages = command("detect", photo, "--workdir", tmp_path / "none", "--out", tmp_path / "a.json")
    assert status == 2 and "vcjax train" in messages and not any(tmp_path.iterdir())


def test_explanations_reach_the_json_and_the_plots(trained, photo):
    model = vcjax.load(trained)
    best, result = model.explain(photo)[0], vcjax.detect(photo, trained, explain=True)[0]
    assert [cue["concept"] for cue in result["explanation"]["support"]] == [c.concept for c in best.explanation.support]
    centre, cue = np.reshape(best.box, (2, 2)).mean(0), np.reshape(best.explanation.support[0].box, (2, 2)).mean(0)
    assert np.linalg.norm(centre - cue) < 140
    for figure in (model.plot_explanation(photo, best), model.plot_evidence("wheel", 3)):
        assert figure._repr_png_().startswith(b"\x89PNG")


def test_help_loads_no_heavy_library():
    script = "import sys, vcjax.cli; vcjax.cli._parser(); print({'jax', 'numpy', 'PIL'} & sys.modules.keys())"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize("skip", [False, True])
def test_photos_that_cannot_be_read_are_named_and_the_others_still_get_results(
    command, trained, vehicles_data, tmp_path, skip
):
    Image.open(next(vehicles_data.rglob("*.png"))).save(tmp_path / "good.jpg")
    good = (tmp_path / "good.jpg").read_bytes()
    (tmp_path / "photos").mkdir()
    for name, content in {"a": good[: len(good) // 2], "b": good, "c": b"junk"}.items():
        (tmp_path / "photos" / f"{name}.jpg").write_bytes(content)
    outputs = "--out", tmp_path / "found.json", "--draw", tmp_path / "drawn", f"--config.data.skip_bad={skip}"
    status, _, messages = command("detect", tmp_path / "photos", "--workdir", trained, *outputs)
    assert status == (0 if skip else 2) and "a.jpg" in messages and "c.jpg" in messages
    assert {result["file_name"] for result in json.loads((tmp_path / "found.json").read_text())} == {"b.jpg"}
    assert [path.name for path in (tmp_path / "drawn").glob("*.jpg")] == ["b.detections.jpg"]


@pytest.mark.parametrize("photographs", [False, True])
def test_a_drawing_is_called_unfamiliar_only_by_a_model_of_photographs(
    command, workdir, vehicles_data, tmp_path, monkeypatch, photographs
):
    find = Expert.find

    def half_unexplained(expert, features):
        assert not expert.photographs, "it learned from drawings"
        found, glance = find(expert, features)
        half = 0.5 * found.valid
        return dataclasses.replace(found, occlusion=half, unexplained=half, unfamiliar=half > 1), glance

    def in_photo(expert, *rest, real=Expert.in_photo):
        return real(dataclasses.replace(expert, photographs=photographs), *rest)

    monkeypatch.setattr(Expert, "find", half_unexplained)
    monkeypatch.setattr(Expert, "in_photo", in_photo)
    status, _, said = command("detect", vehicles_data, "--workdir", workdir, "--out", tmp_path / "found.json")
    assert status == 0 and said.count("as a whole") == 3 * photographs and ("In all, 12 photos" in said) == photographs
    found = json.loads((tmp_path / "found.json").read_text())
    assert {each["visibility"] == "unfamiliar" for each in found} == {photographs}
