import json
import re
import shutil
import subprocess
import sys

import jax
import numpy as np
import pytest
from PIL import Image

import vcjax
from tests.backbones.tiny import write_tiny_dinov2
from tests.stored import make
from vcjax.store import model_file

STORED = make.HERE / "format-1"
LEARNED_VOTES = make.HERE / "model-file-1" / "model.vcjax"
WEIGHTS = {"backbone.weights": make.WEIGHTS}

WITHOUT_VCJAX = """
import sys
sys.modules["vcjax"] = sys.modules["flax"] = None
import jax, numpy as np
function = jax.export.deserialize(bytearray(open("function", "rb").read()))
np.savez("found.npz", **function.call(np.load("photos.npy")))
"""
WITHOUT_JAX = """
import sys
sys.modules["vcjax"] = sys.modules["jax"] = sys.modules["jaxlib"] = None
import numpy as np, onnxruntime
session = onnxruntime.InferenceSession("function")
found = session.run(None, {"images": np.load("photos.npy")})
names = [output.name for output in session.get_outputs()]
about = {f"metadata_{key}": value for key, value in session.get_modelmeta().custom_metadata_map.items()}
np.savez("found.npz", **dict(zip(names, found)), **about)
"""


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """A model whose workdir and weights are gone."""
    folder = tmp_path_factory.mktemp("export")
    weights = shutil.copytree(make.WEIGHTS, folder / "weights")
    config = json.loads((weights / "config.json").read_text()) | {"_name_or_path": str(folder)}
    (weights / "config.json").write_text(json.dumps(config))
    vcjax.export(STORED / "voting", folder / "model.vcjax", {"backbone.weights": weights})
    shutil.rmtree(weights)
    return folder / "model.vcjax"


@pytest.mark.parametrize("stored", sorted(make.HERE.glob("model-file-*")), ids=lambda path: path.name)
def test_a_stored_file_gives_the_boxes_masks_and_points_that_it_gave(stored):
    found = make.outputs(stored / "model.vcjax")
    for part, expected in json.loads((stored / "outputs.json").read_text()).items():
        for name, slack in {"box": 0.5, "score": 0.01, "point": 0.5, "area": 50}.items():
            assert found[part][name] == pytest.approx(expected[name], abs=slack), (part, name)


def test_a_file_detects_and_explains_as_its_workdir_does_and_names_no_path(exported):
    model, original = vcjax.load(exported), vcjax.load(STORED / "voting", WEIGHTS)
    found = model.explain(make.PHOTO)
    assert found and found == original.explain(make.PHOTO) and model.threshold == original.threshold
    assert str(exported.parent).encode() not in exported.read_bytes()
    figures = [own.plot_explanation(make.PHOTO, found[0]) for own in (model, original)]
    assert [axes.get_title() for axes in figures[0].axes] == [axes.get_title() for axes in figures[1].axes]
    assert [any(axes.images for axes in figure.axes[1:]) for figure in figures] == [False, True]


@pytest.mark.parametrize(
    "source",
    [*make.HERE.glob("format-*/*/results.json"), *make.HERE.glob("*/*.vcjax")],
    ids=lambda path: path.parent.name,
)
def test_a_file_holds_no_pixel_or_hash_of_a_photo_and_no_path(source, tmp_path):
    model = shutil.copytree(source.parent, tmp_path / "workdir") if source.suffix == ".json" else source
    vcjax.export(model, path := tmp_path / "model.vcjax", WEIGHTS)
    tree, description = model_file.load(path)
    own = {description["sha256"], *(expert["checksum"] for expert in description["experts"])}
    assert {*re.findall(r"[0-9a-f]{32,}", text := json.dumps(description))} == own and "/" not in text
    assert not tree["patches"].size and b"JFIF" not in path.read_bytes()


def test_patches_are_stored_if_asked_for(command, tmp_path):
    export = "export", "--workdir", STORED / "voting", f"--config.backbone.weights={make.WEIGHTS}", "--patches"
    assert command(*export, "--out", tmp_path / "a")[0] == 0
    patches = (vcjax.load(*own)._opened.patches for own in ([tmp_path / "a"], [STORED / "voting", WEIGHTS]))
    np.testing.assert_array_equal(*patches)
    assert command(*export, "--out", tmp_path / "b", "--stablehlo", "64,64")[0] == 2


def test_a_model_of_answers_travels_with_its_settings_and_exports_again(tmp_path):
    vcjax.export(STORED / "two_parts", tmp_path / "a", WEIGHTS | {"backbone.precision": "int8"})
    vcjax.export(tmp_path / "a", tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert {expert.backbone.precision for expert in vcjax.load(tmp_path / "b").detector.experts} == {"int8"}
    found = vcjax.detect(make.PHOTO, tmp_path / "b", {"backbone.precision": "float32"})
    assert found == vcjax.detect(make.PHOTO, STORED / "two_parts", WEIGHTS)


def test_commands_take_the_file_for_a_workdir_or_leave_it_alone(command, exported, vehicles_data, tmp_path):
    before = exported.read_bytes()
    status, output, _ = command("evaluate", vehicles_data, "--workdir", exported)
    assert status == 0 and output.splitlines()[-1].startswith("mAP ") and "Report" not in output
    for arguments in (
        ("train", vehicles_data),
        ("export", "--out", exported),
        ("detect", make.PHOTO, "--out", exported),
    ):
        status, _, messages = command(*arguments, "--workdir", exported)
        assert status == 2 and exported.name in messages
    assert exported.read_bytes() == before and [*exported.parent.glob("[!.]*")] == [exported]


def test_a_cut_off_or_altered_file_is_refused_by_name(exported, tmp_path):
    content, path = exported.read_bytes(), tmp_path / "damaged.vcjax"
    places = [0, 9, 50, 100, 400, *np.random.default_rng(0).integers(len(content), size=20), len(content) - 1]
    altered = [content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :] for at in places]
    for damaged in (*altered, *(content[:at] for at in places), content + b"\n"):
        path.write_bytes(damaged)
        with pytest.raises(vcjax.InputError, match=r"damaged\.vcjax"):
            vcjax.load(path)


def test_a_newer_format_and_a_method_that_is_code_are_refused(exported, tmp_path, monkeypatch):
    tree, description = model_file.load(exported)
    del description["sha256"], description["vcjax_model"]
    config = description["config"] | {"method": "this:Method"}
    (tmp_path / "a").write_bytes(model_file.encode(tree, description | {"config": config}))
    with pytest.raises(vcjax.InputError, match="needs the code of 'this:Method'"):
        vcjax.load(tmp_path / "a")
    assert "this" not in sys.modules
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "FORMAT_VERSION", 99)
        (tmp_path / "a").write_bytes(model_file.encode(tree, description))
    with pytest.raises(vcjax.InputError, match="newer vcjax"):
        vcjax.load(tmp_path / "a")


def test_other_weights_and_other_files_are_left_alone(tmp_path):
    other = write_tiny_dinov2(tmp_path / "other", width=16, depth=1, seed=1)
    with pytest.raises(vcjax.InputError, match="trained on other"):
        vcjax.export(STORED / "voting", tmp_path / "a", {"backbone.weights": other})
    for size in ({}, {"stablehlo": (64, 64)}, {"onnx": (64, 64)}):
        with pytest.raises(vcjax.InputError, match="is kept"):
            vcjax.export(STORED / "voting", other / "model.safetensors", WEIGHTS, **size)
    assert [*tmp_path.iterdir()] == [other]


def run_elsewhere(command, model, folder, flag, script, *more):
    """Two photos, and what the export finds in them."""
    photo = np.asarray(Image.open(make.PHOTO))
    np.save(folder / "photos.npy", photos := np.stack([photo[:, ::-1], photo]))
    size = ",".join(map(str, photo.shape[:2]))
    assert command("export", "--workdir", model, "--out", folder / "function", flag, size, *more)[0] == 0
    assert not re.search(rb"/\w+\.py", (folder / "function").read_bytes())
    subprocess.run([sys.executable, "-c", script], cwd=folder, check=True)
    return photos, dict(np.load(folder / "found.npz"))


def test_stablehlo_runs_where_vcjax_cannot_be_imported(command, tmp_path):
    int8 = "--config.backbone.precision=int8"
    photos, found = run_elsewhere(command, LEARNED_VOTES, tmp_path, "--stablehlo", WITHOUT_VCJAX, int8)
    model = vcjax.load(LEARNED_VOTES, {"backbone.precision": "int8"})
    best = model.detect(photos[1])[0]
    assert model.parts[found["parts"][1, 0]] == best.part
    assert found["scores"][1, 0] == pytest.approx(best.score, abs=0.02)
    np.testing.assert_allclose(found["boxes"][1, 0], best.box, atol=2)
    # Every product has the photos as an axis, so no loop goes over them.
    program = jax.export.deserialize(bytearray((tmp_path / "function").read_bytes())).mlir_module()
    products = re.findall(r"stablehlo.dot_general.*xi8>.*-> (.*)", program)
    assert products and all("?x" in own for own in products)


def test_onnx_gives_the_detectors_fields_where_jax_cannot_be_imported(command, tmp_path):
    photos, found = run_elsewhere(command, LEARNED_VOTES, tmp_path, "--onnx", WITHOUT_JAX)
    model = vcjax.load(LEARNED_VOTES)
    assert json.loads(str(found.pop("metadata_parts"))) == [*model.parts]
    assert float(found.pop("metadata_threshold")) == model.threshold
    expected = {name: np.asarray(own) for name, own in vars(model.detector(photos)).items() if own is not None}
    assert found.keys() == expected.keys() >= {"boxes", "scores", "masks", "occlusion"}
    shown = expected["scores"] >= model.threshold
    assert shown.any()
    for name, own in expected.items():
        assert found[name].shape == own.shape
        np.testing.assert_allclose(found[name][shown], own[shown], atol=0.05, err_msg=name, strict=True)


def test_the_probe_and_the_graph_are_exported_as_onnx(command, tmp_path):
    weights = f"--config.backbone.weights={make.WEIGHTS}"
    photos, found = run_elsewhere(command, STORED / "two_parts", tmp_path, "--onnx", WITHOUT_JAX, weights)
    expected = vcjax.load(STORED / "two_parts", WEIGHTS).detector(photos)
    assert {*found["parts"][found["valid"]]} == {0, 1}
    np.testing.assert_allclose(found["boxes"], expected.boxes, atol=0.05)


def test_onnx_keeps_int8_weights(command, exported, tmp_path):
    photos, found = run_elsewhere(
        command, exported, tmp_path, "--onnx", WITHOUT_JAX, "--config.backbone.precision=int8"
    )
    assert b"MatMulInteger" in (tmp_path / "function").read_bytes()
    expected = vcjax.load(exported, {"backbone.precision": "int8"}).detector(photos)
    np.testing.assert_allclose(found["boxes"][:, 0], expected.boxes[:, 0], atol=2)
    np.testing.assert_allclose(found["scores"][:, 0], expected.scores[:, 0], atol=0.02)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"onnx": (64, 64), "stablehlo": (64, 64)}, "either StableHLO or ONNX"),
        ({"onnx": (64, 64), "patches": True}, "no use for patches"),
        ({"onnx": 64}, "onnx is two whole numbers"),
        ({"onnx": (0, 64)}, "onnx"),
    ],
)
def test_options_that_cannot_be_met_are_refused(exported, tmp_path, options, message):
    with pytest.raises(vcjax.InputError, match=message):
        vcjax.export(exported, tmp_path / "a", **options)
    assert not any(tmp_path.iterdir())
