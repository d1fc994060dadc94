import json

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageDraw

import vcjax
from vcjax import data
from vcjax.cli import main

CAR = (20, 10, 100, 70)


@pytest.fixture
def inputs(tmp_path):
    """Blue photos with awkward names and ids, and cut-outs: a red dog, a green bush and a white truck."""
    names = {0: "a.jpg", 70: "A.png", "x": "../beside é.png"}
    (tmp_path / "data").mkdir()
    for shade, name in enumerate(names.values()):
        Image.new("RGB", (120, 80), (0, 0, 200 + 20 * shade)).save(tmp_path / "data" / name)
    boxes = {5: [20, 10, 80, 60], 0: [-10, 40, 60, 30]}
    document = {
        "images": [{"id": id, "file_name": name} for id, name in names.items()],
        "categories": [{"id": 5, "name": "car"}, {"id": 0, "name": "wheel"}, {"id": 9, "name": "door"}],
        "annotations": [{"image_id": id, "category_id": c, "bbox": box} for id in names for c, box in boxes.items()],
    }
    (tmp_path / "data/annotations.json").write_text(json.dumps(document))
    (tmp_path / "cut-outs").mkdir()
    for name, colour in {"dog": "#f00", "bush": "#0f0", "truck": "#fff"}.items():
        image = Image.new("RGBA", (50, 40))
        ImageDraw.Draw(image).ellipse((2, 2, 47, 37), colour)
        image.save(tmp_path / f"cut-outs/{name}.png")
    return tmp_path


def run(root, *flags, source="data", out="out"):
    return main(["occlude", f"{root / source}", f"--occluders={root / 'cut-outs'}", f"--out={root / out}", *flags])


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def written(folder):
    """Each image's entry in the COCO file, with its pixels and mask."""
    for entry in json.loads((folder / "annotations.json").read_text())["images"]:
        pixels, mask = (np.asarray(Image.open(folder / entry[key])) for key in ("file_name", "occluder_mask"))
        yield entry, pixels, mask == 255


def test_the_copy_keeps_ids_and_boxes_and_says_what_is_hidden(inputs):
    assert run(inputs, "--level", "5", "--config.data.object=car") == 0
    original, copy = data.load(inputs / "data", object="car"), data.load(inputs / "out")
    assert copy.parts == {"wheel": 0}
    assert [example.id for example in copy.examples] == [0, 70, "x"]
    assert [x.photo.name for x in copy.examples] == ["images/a.png", "images/A-2.png", "images/beside é.png"]
    pairs = zip(original.examples, copy.examples, written(inputs / "out"), strict=True)
    for before, after, (entry, pixels, mask) in pairs:
        assert np.array_equal(mask, (pixels != before.photo.read()).any(axis=2))
        (car,), (wheel,) = after.objects, after.parts
        assert (car.box, wheel.box) == (CAR, (-10, 40, 50, 70))
        assert 0.4 <= car.hidden <= 0.6
        assert car.hidden == entry["occluded_fraction"] == pytest.approx(mask[10:70, 20:100].mean(), abs=1e-4)
        assert wheel.hidden == pytest.approx(mask[40:70, :50].mean(), abs=1e-4)
        assert len(entry["occluders"]) == 3


@pytest.mark.parametrize(
    ("flags", "colours"),
    [
        (["--exclude=bush"], {(255, 0, 0)}),
        (["--exclude=bush,dog", "--allow-lookalikes"], {(255, 255, 255)}),
        (["--config.data.rename=car=dog", "--config.data.object=dog"], {(0, 255, 0)}),
    ],
)
def test_excluded_classes_and_lookalikes_are_never_pasted(inputs, flags, colours):
    assert run(inputs, "--count=6", "--hidden", "0.3", "0.5", *flags) == 0
    assert {tuple(colour) for _, pixels, mask in written(inputs / "out") for colour in pixels[mask]} == colours


def test_a_seed_gives_the_same_bytes_whatever_other_photos_there_are(inputs):
    for out, seed in (("out", 1), ("same", 1), ("other", 2)):
        assert run(inputs, "--level=1", f"--config.seed={seed}", out=out) == 0
    assert files(inputs / "out") == files(inputs / "same")
    alone = vcjax.occlude(
        inputs / "beside é.png", {"seed": 1}, occluders=inputs / "cut-outs", out=inputs / "1", level=1
    )
    picture = alone.examples[0].photo.encoded()
    assert picture == (inputs / "out/images/beside é.png").read_bytes()
    assert picture != (inputs / "other/images/beside é.png").read_bytes()


def test_unlabelled_photos_stay_unlabelled_and_come_out_upright(inputs):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.new("L", (120, 80)).save(inputs / "turned.jpg", exif=exif)
    assert run(inputs, "--level=9", source="turned.jpg") == 0
    ((_, pixels, mask),) = written(inputs / "out")
    assert pixels.shape == (120, 80, 3)
    assert 0.6 <= mask.mean() <= 0.8
    assert not data.load(inputs / "out").examples[0].labelled


@pytest.mark.parametrize(
    ("flags", "folders", "message"),
    [
        (["--level=1"], {"out": "data"}, "annotations.json: this command did not write it"),
        (["--level=1"], {"source": "out"}, "it is part of the data"),
        (["--level=1"], {"out": "beside é.png"}, "it is not a folder"),
        (["--count=1", "--hidden", "0.30001", "0.30002"], {}, "a.jpg: found no way"),
        (["--level=2"], {}, "1, 5 or 9"),
        ([], {}, "give a level"),
    ],
)
def test_a_refusal_changes_no_file(inputs, capsys, flags, folders, message):
    assert run(inputs, "--level=5") == 0
    before = files(inputs)
    assert run(inputs, *flags, **folders) == 2
    assert message in capsys.readouterr().err
    assert files(inputs) == before


def test_photos_that_cannot_be_occluded_can_be_skipped(inputs, capsys):
    (inputs / "data/annotations.json").unlink()
    Image.new("RGB", (1, 1)).save(inputs / "data/dot.png")
    assert run(inputs, "--level=1", "--config.data.skip_bad") == 0
    assert "dot.png: found no way" in capsys.readouterr().err
    assert [entry["original"] for entry, _, _ in written(inputs / "out")] == ["A.png", "a.jpg"]


def test_masks_points_and_what_was_looked_for_are_carried_into_the_copy(inputs):
    path, rng = inputs / "data/annotations.json", np.random.default_rng(0)
    document, spots = json.loads(path.read_text()), rng.uniform((25, 15), (95, 65), (20, 2)).round(2)
    document["categories"][0]["keypoints"] = [f"spot{number}" for number in range(20)]
    document["annotations"][0]["keypoints"] = np.c_[spots, np.full(20, 2)].ravel().tolist()
    document["annotations"][1] |= {"bbox": [30, 20, 60, 40], "segmentation": [[30, 20, 90, 20, 30, 60]]}
    document["images"][1]["labelled_parts"] = ["wheel"]
    path.write_text(json.dumps(document))
    assert run(inputs, "--level=5") == 0
    before, after = data.load(path), data.load(inputs / "out")
    assert (after.parts, [x.labelled for x in after.examples]) == (before.parts, [x.labelled for x in before.examples])

    (_, _, cover), *_ = written(inputs / "out")
    (wheel,) = (part for part in after.examples[0].parts if part.mask)
    np.testing.assert_array_equal(wheel.mask(), before.examples[0].parts[-1].mask())
    assert wheel.hidden == pytest.approx(cover[wheel.mask()].mean(), abs=1e-3)
    # Other tools find the points where COCO keeps them, with 1 for hidden and 2 for visible.
    rows = np.reshape(json.loads((inputs / "out/annotations.json").read_text())["annotations"][0]["keypoints"], (-1, 3))
    np.testing.assert_allclose(rows[:, :2], spots)
    np.testing.assert_array_equal(rows[:, 2], 2 - cover[*spots.astype(int).T[::-1]])
    assert set(rows[:, 2]) == {1, 2}


def test_real_cocos_masks_hide_real_keypoints(shared, tmp_path):
    source = shared / "data/formats/coco-keypoints/animalpose"
    copy = vcjax.occlude(source, occluders=shared / "data/occluders", out=tmp_path, level=9)
    for before, after in zip(data.load(source).examples, data.load(tmp_path).examples, strict=True):
        assert np.allclose([part.box for part in after.parts], [part.box for part in before.parts])
        assert after.objects
        assert all(0.6 <= animal.hidden <= 0.8 for animal in after.objects)
    assert copy.parts == data.load(source).parts
