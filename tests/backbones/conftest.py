import pytest
from safetensors.numpy import load_file

from tests.backbones.tiny import classifier_tensors, vgg16_tensors, write_tensors, write_tiny_dinov2
from vcjax import backbones


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    return write_tiny_dinov2(tmp_path_factory.mktemp("dinov2"), mixing=1.0)


@pytest.fixture(scope="session")
def tiny(tiny_folder):
    return backbones.load("dinov2_small", tiny_folder)


@pytest.fixture(scope="session")
def vgg_file(tmp_path_factory):
    return write_tensors(tmp_path_factory.mktemp("vgg") / "vgg.safetensors", vgg16_tensors() | classifier_tensors())


@pytest.fixture
def tiny_tensors(tiny_folder):
    return load_file(tiny_folder / "model.safetensors")
