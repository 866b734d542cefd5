"""Finding, downloading and checking source files. Downloads come from a server on loopback."""

import hashlib
import re
import shutil
import socket
from dataclasses import replace
from pathlib import Path

import pytest
import tensorflow_datasets as tfds

from tests.builders.made_up.files import write_files, zipped
from tests.builders.made_up.one_class import fake_br_files
from tfds_builders import SourceError, load_table, prepare
from tfds_builders.catalog import BUILDERS
from tfds_builders.common import archives, downloads
from tfds_builders.common.sources import Source
from tfds_builders.fact_checked_news.fact_checked_news_dataset_builder import git_blob_id

MOSEI = "mosei_utterances"


@pytest.fixture
def published(monkeypatch, sources, server):
    """Publishes the made-up MOSEI file on the test server, pinned as checksums.tsv would pin it."""
    contents = (sources(MOSEI) / "label.csv").read_bytes()
    pin = tfds.download.checksums.UrlInfo(len(contents), hashlib.sha256(contents).hexdigest(), "")
    config = BUILDERS[MOSEI].BUILDER_CONFIGS[0]
    monkeypatch.setitem(config.sources, "labels", Source("label.csv", server.url))
    monkeypatch.setattr(BUILDERS[MOSEI], "url_infos", {server.url: pin})
    server.reply = (200, {}, contents)
    return contents


def test_tfds_load_downloads_once(published, server, data_dir):
    assert len(tfds.load(MOSEI, split="test", data_dir=data_dir)) == 2
    prepare(MOSEI, data_dir=data_dir, force=True)
    assert server.hits == 1


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((404, {}, b""), "404"),
        ((200, {}, b"something else"), "The download differs from the published label.csv"),
        ((200, {"Content-Type": "text/html"}, b"Quota exceeded"), "sent a web page"),
        ((200, {"Content-Length": 999}, b"cut short"), "IncompleteRead"),
        ((200, {"Content-Length": 10**12}, b""), "at most 1,000 bytes in a download"),
        ((200, {"Content-Length": None}, bytes(1001)), "at most 1,000 bytes in a download"),
    ],
)
def test_a_failed_download_says_what_to_do_and_keeps_nothing(
    published, server, data_dir, monkeypatch, reply, cause
):
    monkeypatch.setattr(archives, "MAX_ARCHIVE_BYTES", 1000)
    server.reply = reply
    with pytest.raises(SourceError, match="Could not download label.csv") as raised:
        prepare(MOSEI, data_dir=data_dir, verify=False)
    message = str(raised.value)
    assert cause in message
    assert f"Get it from {server.url}" in message
    assert not [path for path in Path(data_dir).rglob("*") if path.is_file()]

    folder = Path(re.search(r"label.csv is not in (\S+)\. Get", message)[1])
    write_files(folder, {"label.csv": published})
    assert len(load_table(MOSEI, data_dir=data_dir)) == 6
    assert server.hits == 1


def test_a_silent_host_times_out(tmp_path, monkeypatch):
    monkeypatch.setattr(downloads, "TIMEOUT_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        source = Source("a.csv", f"http://127.0.0.1:{silent.getsockname()[1]}/a.csv")
        with pytest.raises(SourceError, match="Could not download a.csv: .*timed out"):
            source.fetch(tmp_path / "a.csv", tmp_path)


def test_a_source_folder_is_checked_and_never_completed_by_download(
    published, server, sources, data_dir, tmp_path
):
    folder = sources(MOSEI)
    prepare(MOSEI, folder, data_dir=data_dir)
    write_files(folder, {"label.csv": published.replace(b"FINE", b"POOR")})
    with pytest.raises(SourceError, match="differs from the published label.csv.*--no-verify"):
        prepare(MOSEI, folder, data_dir=data_dir)
    (folder / "label.csv").unlink()
    with pytest.raises(SourceError, match=f"label.csv is not in {folder}. Get it from http"):
        prepare(MOSEI, folder, data_dir=data_dir)
    assert server.hits == 0


def test_fake_br_is_checked_by_its_contents_however_it_is_packed(server, tmp_path):
    files = fake_br_files()
    source = BUILDERS["fake_br"].BUILDER_CONFIGS[0].sources["corpus"]
    checksum = source.digest(write_files(tmp_path / "unpacked", files))
    source = replace(source, url=server.url, checksum=checksum)
    server.reply = (200, {}, zipped({**dict(reversed(files.items())), "README.md": "new"}))
    assert source.fetch(tmp_path / "same.zip", tmp_path).exists()
    server.reply = (200, {}, zipped(dict(list(files.items())[1:])))
    with pytest.raises(SourceError, match="differs from the published Fake.br-Corpus.zip"):
        source.fetch(tmp_path / "fewer.zip", tmp_path)


def test_git_blob_id_of_the_empty_file(tmp_path):
    write_files(tmp_path, {"empty": b""})
    assert git_blob_id(tmp_path / "empty") == "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"


def test_every_address_is_pinned_unless_no_checksum_is_published():
    unpinned = set()
    for builder in BUILDERS.values():
        used = {s.url: s for c in builder.BUILDER_CONFIGS for s in c.sources.values() if s.url}
        listed = builder.url_infos or {}
        assert set(listed) <= set(used)
        unpinned |= {s.name for url, s in used.items() if not (s.checksum or url in listed)}
        assert all(re.search("[0-9a-f]{40}", url) for url in used if "github" in url)
    assert unpinned == {"News.zip", "Events.zip"}


def test_a_private_file_names_its_owners_and_the_configs_that_the_folder_holds(sources, data_dir):
    folder = sources("relevant_reviews")
    with pytest.raises(SourceError, match=r"ARE.plk is not in \S+manual/relevant_reviews. Get it"):
        prepare("relevant_reviews/are", data_dir=data_dir)
    (folder / "ARE.plk").unlink()
    with pytest.raises(SourceError, match="from its owners.*does hold .*relevant_reviews/ten"):
        prepare("relevant_reviews/are", folder, data_dir=data_dir)


def test_finding_a_file(tmp_path):
    source = Source("a.csv", also=("inner/",))
    write_files(tmp_path, {"x/a.csv": "", "y/a.csv": "", "y/deep/a.csv": "", "z/top/inner/b": ""})
    assert source.find(tmp_path / "y") == [tmp_path / "y/a.csv"]
    assert source.find(tmp_path / "y/a.csv") == [tmp_path / "y/a.csv"]
    assert source.find(tmp_path / "z") == [tmp_path / "z/top"]
    with pytest.raises(SourceError, match="Both .*x/a.csv and .*y/a.csv could be a.csv"):
        source.find(tmp_path)
    shutil.rmtree(tmp_path / "z/top")
    assert source.find(tmp_path / "z") == []
