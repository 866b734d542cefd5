import json
import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_zoo_cli.mvae.marks import Mark, MarksFile, record_key


def add(file, *entries):
    with file.adding() as added:
        added += [Mark(answer, "page", "", text) for text, answer in entries]


def answers(path):
    return {mark.text: mark.mark for mark in MarksFile(path).history}


def test_every_line_is_kept_and_pandas_reads_them(tmp_path):
    path = tmp_path / "m.jsonl"
    add(
        MarksFile(path), ("a", "yes"), ("ب\n\u2028b", "no"), ("c", "skip"), ("a", "no"), ("c", None)
    )
    assert answers(path) == {"a": "no", "ب\n\u2028b": "no", "c": None}
    table = pd.read_json(path, lines=True)
    assert list(table)[:6] == ["format", "time", "mark", "source", "ticket", "text"]
    assert table.text.tolist() == ["a", "ب\n\u2028b", "c", "a", "c"] and set(table.format) == {2}
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_text_keeps_its_key_when_only_its_spacing_changes():
    assert record_key("One  two\r\nthree ") == record_key("One two three") != record_key("One two")


def test_equal_texts_with_different_identifiers_have_different_keys():
    identifiers = [("", ""), ("10.1000/1", ""), ("10.1000/2", ""), ("", "1"), ("", "2")]
    assert len({record_key("Erratum", *pair) for pair in identifiers}) == 5


def test_a_mark_and_its_new_file_are_synced_before_it_counts(tmp_path, monkeypatch):
    file, synced = MarksFile(tmp_path / "m.jsonl"), {}
    monkeypatch.setattr(os, "fsync", lambda fd: synced.update({os.fstat(fd).st_ino: os.fstat(fd)}))
    add(file, ("a", "yes"))
    assert set(synced) == {tmp_path.stat().st_ino, file.path.stat().st_ino}
    assert synced[file.path.stat().st_ino].st_size == file.path.stat().st_size > 0


@given(st.integers(0, 110), st.sampled_from([b"", b"\0" * 9]))
def test_a_crash_inside_a_line_costs_no_earlier_mark(tmp_path_factory, kept, padding):
    path = tmp_path_factory.mktemp("crash") / "m.jsonl"
    add(MarksFile(path), ("first", "yes"), ("второй текст", "no"))
    first, second = path.read_bytes().splitlines(keepends=True)
    assert kept < len(second) - 1
    path.write_bytes(first + second[:kept] + padding)
    add(MarksFile(path), ("third", "no"))
    assert answers(path) == {"first": "yes", "third": "no"}
    assert len([json.loads(line) for line in path.read_bytes().splitlines()]) == 2


def test_a_file_that_an_editor_saved_is_read_and_added_to(tmp_path):
    path = tmp_path / "m.jsonl"
    file = MarksFile(path)
    add(file, ("a", "yes"), ("b", "yes"))
    edited = path.read_text().replace('"yes"', '"no"', 1).replace("\n", "\r\n").rstrip()
    path.write_bytes(edited.encode("utf-8-sig"))
    add(file, ("c", "no"))
    assert answers(path) == {"a": "no", "b": "yes", "c": "no"}
    assert file.history[0].mark == "no"


def test_writers_that_share_the_file_lose_nothing(tmp_path):
    def write(name):
        file = MarksFile(tmp_path / "m.jsonl")
        for number in range(15):
            add(file, (f"{name} {number}", "yes"))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write, "abc"))
    assert len(answers(tmp_path / "m.jsonl")) == 45


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text,mark", "line 1 is not a mark"),
        ('{"text": "a row of the pile"}\n', "line 1 is not a mark"),
        ('{"format": 1, "mark": "no", "text": "a"}\n{"format": 1, "ma\n', "line 2 is not a mark"),
        ('{"format": 1, "mark": "maybe", "text": "a"}\n', "line 1 is not a mark"),
        ('{"format": 2, "mark": "no", "text": "a", "note": 1}\n', "line 1 is not a mark"),
        ('{"format": 3, "label": true}\n', "format 3.*Upgrade"),
    ],
)
def test_a_file_that_cannot_be_understood_is_refused_and_left_alone(tmp_path, content, message):
    (path := tmp_path / "m.jsonl").write_text(content)
    with pytest.raises(ValueError, match=message):
        add(MarksFile(path), ("b", "yes"))
    assert path.read_text() == content
