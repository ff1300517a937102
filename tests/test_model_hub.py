"""Downloading a network, from a mock of the Hugging Face hub on the loopback interface."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from huggingface_hub import constants

from svkit import InputError
from svkit.io.model_hub import PINNED_MODELS, fetch_model_file

CONTENT = bytes(range(256)) * 64
CONTENT_HASH = hashlib.sha256(CONTENT).hexdigest()
PINNED_FILE = PINNED_MODELS["campplus"]


class HubHandler(BaseHTTPRequestHandler):
    """Describes CONTENT at any path, and sends the server's `body` as the file."""

    def do_HEAD(self):
        self.server.paths.append(self.path)
        self.send_response(self.server.status)
        self.send_header("X-Repo-Commit", PINNED_FILE.revision)
        self.send_header("ETag", f'"{CONTENT_HASH}"')
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.server.body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    server = HTTPServer(("127.0.0.1", 0), HubHandler)
    server.paths, server.status, server.body = [], 200, CONTENT
    endpoint = f"http://127.0.0.1:{server.server_port}"
    url_template = endpoint + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "ENDPOINT", endpoint)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url_template)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", constants.DEFAULT_ETAG_TIMEOUT)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr("tqdm.tqdm.monitor_interval", 0)
    monkeypatch.setattr("time.sleep", lambda seconds: None)  # The client's delay between retries.
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setitem(PINNED_MODELS, "campplus", PINNED_FILE._replace(sha256=CONTENT_HASH))
    thread = threading.Thread(target=server.serve_forever, args=[0.01])
    thread.start()
    yield server
    server.shutdown()
    thread.join()
    server.server_close()


def list_cached_content():
    return [path for path in Path("cache").glob("*/blobs/*") if path.stat().st_size]


@pytest.mark.parametrize(
    ("name", "expected_path"),
    [
        ("campplus", f"/{PINNED_FILE.repository}/resolve/{PINNED_FILE.revision}/3dspeaker"),
        ("hf:owner/models/onnx/a.onnx", "/owner/models/resolve/main/onnx/a.onnx"),
        ("hf://owner/models@v2/a.onnx", "/owner/models/resolve/v2/a.onnx"),
    ],
)
def test_file_is_downloaded_once(hub, name, expected_path):
    assert fetch_model_file(name).read_bytes() == CONTENT
    assert hub.paths[-1].startswith(expected_path)
    hub.paths.clear()
    assert fetch_model_file(name).read_bytes() == CONTENT
    assert hub.paths == []


@pytest.mark.parametrize("name", ["campplus", "hf:owner/models/a.onnx"])
def test_file_with_another_hash_is_deleted(hub, name):
    hub.body = CONTENT[::-1]
    with pytest.raises(InputError, match=f"expected {CONTENT_HASH}"):
        fetch_model_file(name)
    assert list_cached_content() == []
    hub.body = CONTENT
    assert fetch_model_file(name).read_bytes() == CONTENT


def test_pinned_hash_overrides_the_hash_of_the_hub(hub, monkeypatch):
    monkeypatch.setitem(PINNED_MODELS, "campplus", PINNED_FILE)
    with pytest.raises(InputError, match=f"expected {PINNED_FILE.sha256}"):
        fetch_model_file("campplus")


def test_interrupted_download_leaves_nothing(hub):
    hub.body = CONTENT[:1000]
    with pytest.raises(InputError, match="cannot download"):
        fetch_model_file("campplus")
    assert list_cached_content() == []
    hub.body = CONTENT
    assert fetch_model_file("campplus").read_bytes() == CONTENT


def test_missing_file_is_reported(hub):
    hub.status = 404
    with pytest.raises(InputError, match=r"cannot download a\.onnx: .*404"):
        fetch_model_file("hf:owner/models/a.onnx")


def test_offline_error_says_how_to_give_a_local_file(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match="--extractor FILE"):
        fetch_model_file("campplus")


@pytest.mark.parametrize("name", ["owner/models/a.onnx", "hf:owner", "."])
def test_unknown_name_sends_no_request(hub, name):
    with pytest.raises(InputError, match="unknown extractor"):
        fetch_model_file(name)
    assert hub.paths == []
