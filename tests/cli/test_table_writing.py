import csv
import datetime
import errno
import zipfile

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_zoo_core.tables import TableError, open_table, write_table
from keras_zoo_core.tables.cells import cell_text, plain_values

SUFFIXES = ["csv", "tsv", "jsonl", "xlsx", "parquet"]
FORMULAS = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", "\t=1", " =1"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("written")


def frame(texts):
    ids = [f"{number:04d}" for number in range(len(texts))]
    return pd.DataFrame({"id": ids, "text": texts}, dtype=object)


@pytest.mark.parametrize("suffix", SUFFIXES)
@given(texts=st.lists(st.text(max_size=9).map("a{}".format), min_size=2, max_size=4))
def test_any_text_comes_back(folder, suffix, texts):
    rows = frame(texts)
    write_table(folder / f"out.{suffix}", [rows[:1], rows[1:]])
    assert open_table(folder / f"out.{suffix}").read().to_numpy().tolist() == rows.values.tolist()


def test_a_csv_escapes_formulas_and_nothing_else(folder):
    harmless = ["-0.5", "+1", "-1,5", "-1e-05", "-", "a=b", "'quoted'"]
    write_table(folder / "out.csv", [frame(FORMULAS + harmless).rename(columns={"id": "=id"})])
    with open(folder / "out.csv", newline="") as stream:
        header, *rows = csv.reader(stream)
    assert header == ["'=id", "text"]
    assert [text for _, text in rows] == [f"'{text}" for text in FORMULAS] + harmless


def test_a_workbook_holds_no_formula_and_no_date_of_writing(folder):
    write_table(folder / "out.xlsx", [frame(FORMULAS)])
    cells = openpyxl.load_workbook(folder / "out.xlsx").active["B"][1:]
    assert [(cell.value, cell.data_type) for cell in cells] == [(text, "s") for text in FORMULAS]
    with zipfile.ZipFile(folder / "out.xlsx") as archive:
        assert {member.date_time[0] for member in archive.infolist()} == {1980}
        assert str(datetime.date.today()).encode() not in archive.read("docProps/core.xml")


def test_a_text_too_long_for_a_workbook_is_not_cut(tmp_path):
    with pytest.raises(TableError, match="Row 2 has a text of 40,000 characters"):
        write_table(tmp_path / "out.xlsx", [frame(["x" * 40_000])])
    assert not list(tmp_path.iterdir())


def test_a_workbook_has_at_most_16384_columns(tmp_path):
    wide = pd.DataFrame(0, [0], [f"c{number}" for number in range(16_385)])
    with pytest.raises(TableError, match="at most 16,384 columns, and the result has 16,385"):
        write_table(tmp_path / "out.xlsx", [wide])
    assert not list(tmp_path.iterdir())


def test_a_formula_among_numbers_is_escaped(opened, folder):
    write_table(folder / "out.csv", opened("a,b,c\n-1,-1,-1\n-2e-3,-1-2,-inf\n").chunks())
    assert (folder / "out.csv").read_text() == "a,b,c\n-1,-1,-1\n-2e-3,'-1-2,'-inf\n"


def test_parquet_keeps_its_types(folder):
    typed = pa.table(
        {
            "id": pa.array([2**60 + 1, None], pa.int64()),
            "day": [datetime.date(2024, 3, 1), None],
            "frames": pa.array([[0.5], []], pa.list_(pa.float32())),
        }
    )
    pq.write_table(typed, folder / "in.parquet")
    for suffix in ("parquet", "csv"):
        write_table(folder / f"out.{suffix}", open_table(folder / "in.parquet").chunks())
    assert pq.read_table(folder / "out.parquet").equals(pq.read_table(folder / "in.parquet"))
    assert (
        folder / "out.csv"
    ).read_text() == f"id,day,frames\n{2**60 + 1},2024-03-01,[0.5]\n,,[]\n"


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_column_may_change_type_between_chunks(folder, suffix):
    write_table(folder / f"out.{suffix}", [frame([value]) for value in (None, 7, "x\ud83d")])
    texts = map(cell_text, plain_values(open_table(folder / f"out.{suffix}").read()["text"]))
    assert [text[:1] for text in texts] == ["", "7", "x"]


@pytest.mark.parametrize("suffix", [*SUFFIXES, "ris"])
def test_a_full_disk_leaves_the_old_file(tmp_path, suffix):
    def chunks():
        yield frame(["a"])
        raise OSError(errno.ENOSPC, "No space left on device")

    path = tmp_path / f"out.{suffix}"
    path.write_text("old")
    with pytest.raises(OSError, match=f"Cannot write .*out.{suffix}: No space"):
        write_table(path, chunks())
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"
