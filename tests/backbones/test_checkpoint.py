import json
import shlex
import shutil

import jax
import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

from tests.backbones.tiny import write_tensors, write_tiny_dinov2
from vcjax import backbones
from vcjax.errors import InputError


@pytest.fixture
def folder(tiny_folder, tmp_path):
    return shutil.copytree(tiny_folder, tmp_path / "my weights")


def refused(weights, message, name="dinov2_small", **options):
    with pytest.raises(InputError, match=message):
        backbones.load(name, weights, **options)


def test_the_checksum_follows_the_weights_and_not_their_place(tiny, folder, tiny_tensors):
    renamed = (folder / "model.safetensors").rename(folder / "other.safetensors")
    assert backbones.load("dinov2_small", folder, "block1").checksum == tiny.checksum
    assert backbones.load("dinov2_small", str(renamed)).checksum == tiny.checksum
    tiny_tensors["encoder.layer.1.mlp.fc2.weight"][3, 5] += 1e-3
    assert backbones.load("dinov2_small", write_tensors(renamed, tiny_tensors)).checksum != tiny.checksum


def test_the_checksum_follows_the_architecture(tiny, tmp_path):
    assert backbones.load("dinov2_small", write_tiny_dinov2(tmp_path, heads=4, mixing=1.0)).checksum != tiny.checksum


def test_the_checksum_that_workdirs_record_does_not_drift():
    assert backbones.load("dinov2_small").checksum == "ae7542a9cd09331ff40595ad074fda17"


@pytest.mark.parametrize("prefix", ["dinov2.", "module.", "_orig_mod.dinov2."])
def test_a_wrapped_model_loads_as_the_bare_one(tiny, folder, tiny_tensors, prefix):
    tensors = {prefix + key: value for key, value in tiny_tensors.items()} | {"classifier.bias": np.zeros(3)}
    write_tensors(folder / "model.safetensors", tensors)
    assert backbones.load("dinov2_small", folder).checksum == tiny.checksum


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_half_precision_files_load_as_float32(tiny, folder, tiny_tensors, dtype):
    save_file({key: value.astype(dtype) for key, value in tiny_tensors.items()}, folder / "model.safetensors")
    params = backbones.load("dinov2_small", folder).params
    for weight, exact in zip(jax.tree.leaves(params), jax.tree.leaves(tiny.params), strict=True):
        assert weight.dtype == np.float32
        np.testing.assert_allclose(weight, exact, atol=0.03)


def test_unknown_arguments_are_named(folder):
    refused(None, "no backbone 'resnet'.*dinov2_small", name="resnet")
    refused(folder, "no layer 'pool4'", layer="pool4")
    refused(folder, "float32, bfloat16 or int8, not 'float16'", precision="float16")
    refused(folder, "dinov2_small has no classifier", classifier=True)


def test_missing_weights_are_named(tmp_path):
    refused(tmp_path / "absent.safetensors", "absent.safetensors, do not exist")
    refused(tmp_path, "has no model.safetensors")


def test_a_pickle_is_not_opened(tmp_path):
    path = tmp_path / "it's my $net.pth"
    path.write_bytes(b"anything")
    with pytest.raises(InputError, match=r"PyTorch pickle.*Convert it") as error:
        backbones.load("vgg16", path)
    assert shlex.split(str(error.value).splitlines()[1])[-2:] == [str(path), "vgg16.safetensors"]


def test_a_truncated_file_is_named(folder):
    path = folder / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-100])
    refused(folder, "model.safetensors: it is truncated")


def test_another_networks_weights_are_refused(folder):
    refused(folder, "no tensor features.0.weight", name="vgg16")
    (folder / "config.json").unlink()
    refused(folder, r"position_embeddings has shape \(1, 26, 32\), not \(1, 1370, 384\)")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"layernorm.bias": np.full(32, np.nan)}, "layernorm.bias holds NaN"),
        ({"embeddings.register_tokens": np.zeros((1, 4, 31))}, "register_tokens has shape"),
    ],
)
def test_unusable_tensors_are_named(folder, tiny_tensors, change, message):
    write_tensors(folder / "model.safetensors", tiny_tensors | change)
    refused(folder, message)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"patch_size": 0}, "patch_size in its config.json"),
        ({"hidden_size": "32"}, "hidden_size in its config.json"),
        ({"num_attention_heads": 5}, "among 5 heads"),
        ({"hidden_act": "relu"}, "another activation"),
    ],
)
def test_an_unusable_config_is_named(folder, change, message):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    refused(folder, message)


def test_a_broken_config_is_named(folder):
    (folder / "config.json").write_text("{")
    refused(folder, "Cannot read .*config.json")


def test_a_hub_id_with_local_weights_needs_their_config(tiny, folder):
    assert backbones.load("someone/dinov2-tiny", folder).checksum == tiny.checksum
    (folder / "config.json").unlink()
    refused(folder, "needs its config.json", name="someone/dinov2-tiny")
