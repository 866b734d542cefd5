import os
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from keras_zoo_core.encoders import cache, load_encoder
from tests.helpers import run_python, word_encoder

TEXTS = [f"text {number}" for number in range(300)]


@pytest.fixture(autouse=True)
def database(tmp_path, monkeypatch):
    monkeypatch.setenv("KERAS_ZOO_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("KERAS_ZOO_CACHE_MB", raising=False)
    return tmp_path / "cache/embeddings/vectors.db"


def counting(calls):
    return lambda texts: calls.extend(texts) or word_encoder(texts)


def numbered(texts):
    return np.array([[float(text.split()[1])] * 768 for text in texts])


def newly_computed(texts):
    calls = []
    vectors = load_encoder(lambda new: calls.extend(new) or numbered(new), "one").encode(texts)
    np.testing.assert_array_equal(vectors, numbered(texts))
    return len(calls)


def test_duplicates_and_cached_texts_are_encoded_once():
    calls = []
    vectors = load_encoder(counting(calls), "one").encode(["a b", "c", "a b"])
    np.testing.assert_array_equal(vectors, word_encoder(["a b", "c", "a b"]))
    load_encoder(counting(calls), "one").encode(["c", "d"])
    assert calls == ["c", "a b", "d"]
    load_encoder(counting(calls), "two").encode(["c"])
    load_encoder(counting(calls)).encode(["d"])
    assert calls[3:] == ["c", "d"]


@pytest.mark.parametrize(
    ("opening", "kept"), [("text", 1024), ("t" * 1000, 256)], ids=["short", "long"]
)
def test_an_interruption_keeps_finished_work(opening, kept):
    texts, calls = [f"{opening} {number}" for number in range(kept + 44)], []

    def interrupted(batch):
        if texts[-1] in batch:
            raise KeyboardInterrupt
        return word_encoder(batch)

    with pytest.raises(KeyboardInterrupt):
        load_encoder(interrupted, "one").encode(texts)
    vectors = load_encoder(counting(calls), "one").encode(texts)
    np.testing.assert_array_equal(vectors, word_encoder(texts))
    assert len(calls) == 44


def test_two_processes_share_the_cache(tmp_path):
    code = (
        "from keras_zoo_core.encoders import load_encoder\n"
        "encoder = load_encoder(lambda texts: [[float(text)] for text in texts], 'numbers')\n"
        "for stop in range(20, 2001, 20):\n"
        "    assert encoder.encode(map(str, range(stop)))[:, 0].tolist() == list(range(stop))"
    )
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(run_python, [code, code]))
    (path,) = tmp_path.glob("cache/embeddings/*")
    assert sqlite3.connect(path).execute("SELECT count(*) FROM vectors").fetchone() == (2000,)


def test_the_limit_holds_and_spares_vectors_in_use(database, monkeypatch):
    monkeypatch.setenv("KERAS_ZOO_CACHE_MB", "1")
    unused, used = TEXTS[:20], TEXTS[20:40]
    newly_computed(unused + used)
    for start in range(1000, 2000, 50):  # 3 MB in all
        newly_computed([f"text {number}" for number in range(start, start + 50)])
        assert newly_computed(used) == 0
        assert database.stat().st_size < 1.05e6
    assert newly_computed(unused) == 20


def test_a_lower_limit_shrinks_the_file(database, monkeypatch):
    newly_computed(TEXTS)
    assert database.stat().st_size > 0.9e6
    monkeypatch.setenv("KERAS_ZOO_CACHE_MB", "0.3")
    newly_computed(["text 999"])
    assert database.stat().st_size < 0.35e6


def test_the_cache_can_be_switched_off(database, monkeypatch):
    monkeypatch.setenv("KERAS_ZOO_CACHE_MB", "0")
    assert newly_computed(TEXTS) == newly_computed(TEXTS) == 300
    assert not database.parent.exists()
    monkeypatch.setenv("KERAS_ZOO_CACHE_MB", "lots")
    with pytest.raises(ValueError, match="KERAS_ZOO_CACHE_MB must be a number.*'lots'"):
        newly_computed(TEXTS)


def test_the_cache_is_private(database):
    database.parent.mkdir(0o755, parents=True)
    newly_computed(TEXTS)
    assert list(database.parent.iterdir()) == [database]
    assert [stat.S_IMODE(os.stat(p).st_mode) for p in (database.parent, database)] == [0o700, 0o600]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.floats(0, 1), st.binary(min_size=1, max_size=200), st.booleans())
@pytest.mark.filterwarnings("ignore:Going on without")
def test_damage_never_changes_a_vector(database, where, noise, cut_short):
    database.unlink(missing_ok=True)
    newly_computed(TEXTS[:40])
    with database.open("r+b") as file:
        file.seek(int(where * database.stat().st_size))
        file.write(noise)
        if cut_short:
            file.truncate()
    newly_computed(TEXTS[:50])  # which checks the values


def test_a_damaged_file_is_started_afresh(database):
    newly_computed(TEXTS)
    database.write_bytes(b"not a database" * 100)
    assert [newly_computed(TEXTS), newly_computed(TEXTS)] == [300, 0]


@pytest.mark.parametrize("pragma", ["query_only = ON", "max_page_count = 1"])
def test_a_read_only_or_full_cache_is_still_read(pragma, monkeypatch):
    newly_computed(TEXTS[:100])
    monkeypatch.setattr(cache, "_SETUP", f"{cache._SETUP} PRAGMA {pragma};")
    with pytest.warns(UserWarning, match="Going on without the embedding cache"):
        assert newly_computed(TEXTS) == 200


def test_a_cache_folder_that_cannot_be_made_stops_nothing(tmp_path):
    (tmp_path / "cache").write_text("a file")
    with pytest.warns(UserWarning, match="Going on without the embedding cache"):
        assert newly_computed(TEXTS) == 300


def test_a_redirected_log_gets_no_progress_bar(capsys, monkeypatch):
    load_encoder(word_encoder).encode(TEXTS, verbose=True)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    load_encoder(word_encoder).encode(TEXTS, verbose=True)
    assert "Encoding" in capsys.readouterr().err
