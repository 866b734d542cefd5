"""Against a small stand-in for huggingface.co on the loopback interface."""

import hashlib
import json
import re
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from huggingface_hub import constants, hf_hub_download

from keras_zoo_core import huggingface
from keras_zoo_core.encoders import load_encoder, restore_encoder
from tests.core.tiny_checkpoint import reference_states, write_checkpoint, write_modules

NAME, NEWEST, OLDER = "someone/tiny", "b" * 40, "a" * 40


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        folder, status = self.server.folder, 200
        self.server.requests.append(self.path)
        commit = (re.findall("[ab]{40}", self.path) or [NEWEST])[0]
        if "/resolve/" in self.path:
            file = folder / self.path.split("/", 5)[5]
            status, body = (200, file.read_bytes()) if file.exists() else (404, b"")
        elif "/tree/" in self.path:
            files = {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*.*")}
            listing = [
                {"type": "file", "path": path, "size": len(data), "oid": sha1(data)}
                for path, data in files.items()
            ]
            body = json.dumps(listing).encode()
        else:
            body = json.dumps({"id": NAME, "sha": commit}).encode()
        self.send_response(status)
        self.send_header("X-Repo-Commit", commit)
        self.send_header("ETag", sha1(body))
        self.send_header("Content-Length", len(body))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_GET(self):
        self.do_HEAD()

    def log_message(self, *_):
        pass


def sha1(data):
    return hashlib.sha1(data).hexdigest()


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folder, server.requests = write_checkpoint(tmp_path / "model"), []
        address = f"http://127.0.0.1:{server.server_port}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setenv("KERAS_ZOO_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_absent_from_the_cache_is_not_absent_from_the_model(hub, monkeypatch):
    write_modules(hub.folder, Pooling={"pooling_mode": "cls"})
    for file in "config.json", "tokenizer.json", "model.safetensors":
        hf_hub_download(NAME, file)  # what another library leaves behind
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(ValueError, match="could not be fetched"):
        load_encoder(NAME)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    first = reference_states(hub.folder, "w1 w2")[0]
    np.testing.assert_allclose(load_encoder(NAME).encode(["w1 w2"])[0], first, atol=1e-5)


def test_a_second_run_needs_no_network_and_a_log_gets_no_bars(hub, capfd):
    encoder = load_encoder(NAME)
    encoder.encode(["w1"])
    assert encoder.reference()["revision"] == NEWEST
    assert "%|" not in capfd.readouterr().err
    hub.requests.clear()
    load_encoder(NAME, prefix="w2 ").encode(["w3"])
    restore_encoder(encoder.reference())
    assert hub.requests == []


@pytest.mark.parametrize("fault", ["model_type", "module"])
def test_an_unsupported_model_is_refused_before_its_weights_download(hub, fault):
    if fault == "model_type":
        write_checkpoint(hub.folder, model_type="gpt2")
    else:
        write_modules(hub.folder, LSTM={})
    with pytest.raises(ValueError, match=f"{fault}` must be one of"):
        load_encoder(NAME)
    assert any(path.endswith("/config.json") for path in hub.requests)
    assert not any(path.endswith("safetensors") for path in hub.requests)


def test_a_pinned_name_means_its_commit_unless_a_revision_is_given(hub, monkeypatch):
    assert all(re.fullmatch("[0-9a-f]{40}", commit) for commit in huggingface.PINNED.values())
    monkeypatch.setitem(huggingface.PINNED, NAME, OLDER)
    assert huggingface.find_model(NAME, "main").commit == NEWEST
    assert huggingface.find_model(NAME).commit == OLDER


def test_a_snapshot_copied_to_an_offline_machine_serves_a_saved_model(hub, tmp_path, monkeypatch):
    encoder = load_encoder(NAME)
    expected, reference = encoder.encode(["w1 w2"]), encoder.reference()
    snapshot = encoder.checkpoint.files.folder
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "other hub"))
    copy = shutil.copytree(snapshot, tmp_path / "models" / NEWEST)
    np.testing.assert_allclose(restore_encoder(reference, copy).encode(["w1 w2"]), expected)
    with pytest.raises(ValueError, match="folder named after its commit"):
        restore_encoder(reference, copy.rename(copy.with_name(OLDER)))

    # In the other machine's cache, without the list of files: that is known for pinned commits.
    shutil.copytree(snapshot, tmp_path / "other hub" / snapshot.relative_to(tmp_path / "hub"))
    with pytest.raises(ValueError, match="could not be fetched"):
        restore_encoder(reference)
    monkeypatch.setitem(huggingface._ABSENT, NEWEST, (*huggingface._PLAIN, "tokenizer_config.json"))
    np.testing.assert_allclose(restore_encoder(reference).encode(["w1 w2"]), expected)
