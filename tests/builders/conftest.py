import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest
import requests

from keras_zoo_core import media
from tests.builders.made_up import WRITERS
from tfds_builders import load_table, prepare


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """Fail a test before it can ask for a dataset's real address."""
    get = requests.get

    def guarded(url, **settings):
        assert url.startswith("http://127.0.0.1:"), f"a test tried to download {url}"
        return get(url, **settings)

    monkeypatch.setattr(requests, "get", guarded)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def server():
    """Serves `server.reply`, which is (status, headers, body), and counts `server.hits`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.hits += 1
            status, headers, body = self.server.reply
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                if value is not None:
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.hits, running.url = 0, f"http://127.0.0.1:{running.server_port}/file"
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


@pytest.fixture
def fake_extractor(monkeypatch):
    """Stands in for the media extra: a made-up recording's only feature is the number it holds."""

    def extract(clips, settings, verbose):
        def feature(path):
            values = np.array([float(open(path).read())] if pd.notna(path) else [])  # noqa: SIM115
            return values if settings.sequences else next(iter(values), np.nan)

        cells = pd.Series([feature(path) for path in clips["path"]], index=clips.index)
        table = clips.assign(acoustic_mark=cells, visual_mark=cells, problem="")
        table.attrs = {"extractor": settings.to_dict()}
        return table

    monkeypatch.setattr(media, "extract_features", extract)


@pytest.fixture
def sources(tmp_path):
    """Writes a dataset's made-up files and returns their folder."""

    def write(dataset):
        folder = tmp_path / dataset
        if not folder.exists():
            WRITERS[dataset](folder)
        return folder

    return write


@pytest.fixture
def data_dir(tmp_path):
    return os.fspath(tmp_path / "tfds")


@pytest.fixture
def build(sources, data_dir):
    """Prepares a config from the made-up files and returns its table."""

    def run(name, sequences=None, **options):
        prepare(name, sources(name.split("/")[0]), data_dir=data_dir, verify=False, **options)
        return load_table(name, data_dir=data_dir, sequences=sequences)

    return run
