"""The real client of the Hugging Face hub, against a stand-in on loopback."""

import hashlib
import http.server
import json
import shutil
import threading

import pytest
from huggingface_hub import constants

import vcjax
from tests.backbones.tiny import write_tiny_dinov2
from vcjax import backbones
from vcjax.errors import InputError

VGG_URL = "/timm/vgg16.tv_in1k/resolve/b8d8aa2dd860af9233c8c67385a8097fd6c35d3f/model.safetensors"
FIRST, SECOND = "1" * 40, "2" * 40


class Handler(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path)
        self.path = self.path.replace("/main/", f"/{self.server.main}/")
        content = self.server.files.get(self.path, b"")
        self.send_response(200 if content else self.server.refusal)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("ETag", f'"{hashlib.sha1(content[:1000]).hexdigest()}"')
        self.send_header("X-Repo-Commit", self.path.split("/")[-2])
        if not content and self.server.refusal == 404:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.server.files.get(self.path, b""))

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.refusal, server.main = {}, [], 404, FIRST
        endpoint = f"http://127.0.0.1:{server.server_port}"
        # The client reads its environment variables into these on import.
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_weights_are_downloaded_once(hub, vgg_file):
    hub.files[VGG_URL] = vgg_file.read_bytes()
    downloaded = backbones.load("vgg16")
    assert VGG_URL in hub.requests
    hub.requests.clear()
    assert backbones.load("vgg16").checksum == downloaded.checksum == backbones.load("vgg16", vgg_file).checksum
    assert not hub.requests


def published(folder, commit=FIRST):
    return {f"/someone/dino.v2/resolve/{commit}/{path.name}": path.read_bytes() for path in folder.iterdir()}


def test_any_dinov2_loads_by_its_id_and_asks_once_for_a_file_that_it_lacks(hub, tiny, tiny_folder):
    hub.files = published(tiny_folder)
    net = backbones.load("someone/dino.v2")
    assert (net.name, net.checksum) == ("someone/dino.v2", tiny.checksum)
    hub.requests.clear()
    assert backbones.load("someone/dino.v2").checksum == net.checksum and not hub.requests


def test_its_own_statistics_are_fetched_and_a_failure_is_not_taken_for_their_absence(hub, tiny_folder):
    hub.files, hub.refusal = published(tiny_folder), 403
    with pytest.raises(InputError, match="Could not download preprocessor_config"):
        backbones.load("someone/dino.v2")
    hub.files[f"/someone/dino.v2/resolve/{FIRST}/preprocessor_config.json"] = b'{"image_mean": 0.5, "image_std": 0.25}'
    assert backbones.load("someone/dino.v2").network.pixel_statistics == ((0.5,) * 3, (0.25,) * 3)


def test_a_model_opens_on_a_new_machine_after_the_hubs_weights_have_changed(
    hub, tiny_weights, workdir, vehicles_data, tmp_path
):
    hub.files = published(tiny_weights) | published(write_tiny_dinov2(tmp_path / "newer", seed=1), SECOND)
    vcjax.train(vehicles_data, workdir, {"backbone.name": "someone/dino.v2"})
    assert json.loads((workdir / "config.json").read_text())["backbone"]["revision"] == FIRST
    checksum, hub.main = vcjax.load(workdir).detector.experts[0].backbone.checksum, SECOND
    shutil.rmtree(tmp_path / "models--someone--dino.v2")
    assert backbones.load("someone/dino.v2").checksum != checksum
    vcjax.export(workdir, tmp_path / "model.vcjax")
    for model in workdir, tmp_path / "model.vcjax":
        assert vcjax.load(model).detector.experts[0].backbone.checksum == checksum


def test_another_kind_of_model_is_refused_before_its_weights_are_fetched(hub):
    hub.files[f"/someone/vit/resolve/{FIRST}/config.json"] = b'{"model_type": "vit"}'
    with pytest.raises(InputError, match=r"someone/vit is not a DINOv2.*'vit'"):
        backbones.load("someone/vit")
    assert not any("safetensors" in path for path in hub.requests)


@pytest.mark.parametrize("status", [403, 404])
def test_a_refused_download_says_how_to_supply_a_file(hub, status):
    hub.refusal = status
    with pytest.raises(InputError, match=r"(?s)Could not download.*timm/vgg16.tv_in1k.*backbone.weights=FILE"):
        backbones.load("vgg16")


def test_being_offline_says_how_to_supply_a_file(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match=r"(?s)Could not download.*facebook/dinov2-base.*backbone.weights=FILE"):
        backbones.load("dinov2_base")


def test_a_damaged_download_says_what_to_delete(hub, tmp_path):
    hub.files[VGG_URL] = b"<html>Sign in to this network</html>"
    with pytest.raises(InputError, match="not a safetensors file") as error:
        backbones.load("vgg16")
    next(path for path in tmp_path.rglob("blobs/*") if f"Delete {path.resolve()} " in str(error.value)).unlink()
    hub.requests.clear()
    with pytest.raises(InputError):
        backbones.load("vgg16")
    assert VGG_URL in hub.requests
