import os
import shutil
from pathlib import Path

import jax
import pytest

import vcjax
from tests.backbones.tiny import write_tiny_dinov2
from vcjax import cli
from vcjax.data import vehicles
from vcjax.detection import describing, explanations, scale
from vcjax.report import review

CHECKOUT = Path(__file__).resolve().parents[1]
SHARED = CHECKOUT.parent / "shared"

# Most of the suite's time goes to compiling. Commands that tests start inherit the setting.
os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(CHECKOUT / ".jax_cache"))
jax.config.update("jax_compilation_cache_dir", os.environ["JAX_COMPILATION_CACHE_DIR"])
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


def pytest_collection_modifyitems(items):
    """The longest files go first, so that the workers finish together."""
    longest = (
        "test_manual.py",
        "test_claims.py",
        "test_real_photos.py",
        "test_faults.py",
        "test_devices.py",
        "test_ask.py",
    )
    items.sort(key=lambda item: item.path.name not in longest)


@pytest.fixture(scope="session")
def shared():
    """The folder of real benchmarks and tools, which lies beside the checkout."""
    if not (SHARED / "data").is_dir():
        pytest.skip(f"the real data is not in {SHARED}")
    return SHARED


@pytest.fixture(scope="session", autouse=True)
def private_feature_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VCJAX_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("VCJAX_MIRROR", str(tmp_path_factory.mktemp("mirror")))  # No test may reach for GitHub.
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))  # The question page's secret.
        yield


@pytest.fixture(scope="session")
def tiny_weights(tmp_path_factory):
    """A folder for `backbone.weights`: a DINOv2 small enough to train on in seconds."""
    return write_tiny_dinov2(tmp_path_factory.mktemp("weights"))


@pytest.fixture(scope="session")
def vehicles_data(tmp_path_factory):
    """A folder of 12 drawn, labelled vehicles. Do not change it."""
    return vehicles.write(tmp_path_factory.mktemp("vehicles") / "data", 12, seed=0).parent


@pytest.fixture(scope="session")
def quick_config(tiny_weights):
    held_out = {"train.holdout": 0.25, "train.folds": 0}
    return {"backbone.weights": str(tiny_weights), "concepts.count": 32, "method": "voting"} | held_out


@pytest.fixture(scope="session")
def trained(tmp_path_factory, vehicles_data, quick_config):
    """A workdir with a model of `vehicles_data`. Copy it before changing it."""
    workdir = tmp_path_factory.mktemp("trained")
    vcjax.train(vehicles_data, workdir, quick_config)
    return workdir


@pytest.fixture
def workdir(trained, tmp_path):
    """A copy of `trained`."""
    return shutil.copytree(trained, tmp_path / "workdir")


@pytest.fixture
def command(capsys):
    """Runs the command line in this process, and gives its status, its output and its messages."""

    def run(*arguments):
        capsys.readouterr()
        return cli.main([*map(str, arguments)]), *capsys.readouterr()

    return run


@pytest.fixture
def frugal(monkeypatch):
    """A model of random features sees parts everywhere, at any size. Each would be explained, or compiled for."""
    explain = describing._explain

    def only_the_first(detector, looks, found, sources, shown):
        return explain(detector, looks, found, sources, shown & (shown.cumsum() == 1))

    monkeypatch.setattr(describing, "_explain", only_the_first)
    monkeypatch.setattr(explanations, "_AT_ONCE", 1)
    monkeypatch.setattr(review, "MOST_EXPLAINED", 1)
    monkeypatch.setattr(scale, "_ANYTHING", float("inf"))
