"""The real client of the Hugging Face hub, against a stand-in on loopback."""

import hashlib
import http.server
import threading

import pytest
from huggingface_hub import constants

from vcjax import backbones
from vcjax.errors import InputError

VGG_URL = "/timm/vgg16.tv_in1k/resolve/main/model.safetensors"


class Handler(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path)
        content = self.server.files.get(self.path, b"")
        self.send_response(200 if content else self.server.refusal)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("ETag", f'"{hashlib.sha1(content[:1000]).hexdigest()}"')
        self.send_header("X-Repo-Commit", "0" * 40)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.server.files.get(self.path, b""))

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.refusal = {}, [], 404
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


def test_any_dinov2_loads_by_its_id(hub, tiny, tiny_folder):
    hub.files = {f"/someone/dino.v2/resolve/main/{path.name}": path.read_bytes() for path in tiny_folder.iterdir()}
    net = backbones.load("someone/dino.v2")
    assert (net.name, net.checksum) == ("someone/dino.v2", tiny.checksum)


def test_another_kind_of_model_is_refused_before_its_weights_are_fetched(hub):
    hub.files["/someone/vit/resolve/main/config.json"] = b'{"model_type": "vit"}'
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
