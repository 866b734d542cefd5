"""All the rows here are made up."""

import csv
import gzip
import io
import json
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_zoo_core.tables import (
    NumberReader,
    TableError,
    find_column,
    open_table,
    read_labels,
    read_marks,
    read_speakers,
    read_texts,
    table,
    workbooks,
)
from keras_zoo_core.tables import source as sources
from keras_zoo_core.tables.columns import require_column
from tests.helpers import run_python

HEADER = ["id", "text", "speaker", "label", "acoustic_pitch"]
ROWS = [
    ["0007", '"Great" café, really', "Zoë", "pos", "1234.5"],
    ["0008", "Não gostei; péssimo", "Zoë", "neg", "-0.25"],
    ["0009", "NA", "Bob", "pos", "98.125"],
]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
MEANING = {
    "text": [row[1] for row in ROWS],
    "speaker": ["Zoë", "Zoë", "Bob"],
    "label": ["positive", "negative", "positive"],
    "pitch": [1234.5, -0.25, 98.125],
}


def delimited(rows=(HEADER, *ROWS), **dialect):
    stream = io.StringIO()
    csv.writer(stream, **dialect).writerows(rows)
    return stream.getvalue()


def replaced(column, values):
    index = HEADER.index(column)
    rows = [[*row[:index], new, *row[index + 1 :]] for row, new in zip(ROWS, values, strict=True)]
    return [HEADER, *rows]


def workbook(*sheets):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(stream)
    return stream.getvalue()


def spreadsheet(rows):
    """The least that makes an OpenDocument spreadsheet."""
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    body = "".join(
        f"<table:table-row>{''.join(map(cell.format, r))}</table:table-row>" for r in rows
    )
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="One">{body}</table:table>')
    return stream.getvalue()


def numbers_of(source, column, decimal=None):
    reader, rows = NumberReader(source, [column], decimal), source.read()
    reader.observe(rows)
    numbers, problems = reader.parse(rows)
    return numbers[column].tolist(), problems.tolist()


def meaning(source):
    rows = source.read()
    return {
        "text": read_texts(source, rows[require_column(source, "text")]),
        "speaker": read_speakers(source, rows[require_column(source, "speaker")]),
        "label": read_labels(source, rows[require_column(source, "label")]),
        "pitch": numbers_of(source, find_column(source, "pitch", "acoustic_pitch"))[0],
    }


VARIANTS = {
    "clean.csv": delimited(),
    "capital extension.CSV": delimited(),
    "old Mac.csv": delimited(lineterminator="\r"),
    "bom.csv": delimited().encode("utf-8-sig"),
    "windows.csv": delimited().encode("cp1252"),
    "excel unicode.txt": delimited(delimiter="\t").encode("utf-16"),
    "never quoted.tsv": "\n".join(map("\t".join, [HEADER, *ROWS])),
    "decimal commas.csv": delimited(
        replaced("acoustic_pitch", ["1.234,5", "\u22120,25", "98,125"]), delimiter=";"
    ),
    "declared.csv": "sep=|\n" + delimited(delimiter="|"),
    "title.csv": "Reviews\n\nExported by,Ana\n" + delimited(),
    "padded title.csv": delimited([["Text", *[""] * 4], HEADER, *ROWS], delimiter=";"),
    "empty rows.csv": delimited([[], HEADER, ROWS[0], [""] * 5, [" "], *ROWS[1:], []]),
    "trailing delimiter.csv": delimited([[*row, ""] for row in [HEADER, *ROWS]]),
    "two files joined.csv": delimited([HEADER, ROWS[0], HEADER, *ROWS[1:]]),
    "index column.csv": pd.DataFrame(ROWS, columns=HEADER).to_csv(),
    "spaced.csv": "\n".join(
        ", ".join('"' + cell.replace('"', '""') + '"' for cell in row) for row in [HEADER, *ROWS]
    ),
    "headers.csv": delimited([["ID", " Review", "SPEAKER ", "Sentiment", "Acoustic Pitch"], *ROWS]),
    "decomposed.csv": delimited().replace("é", "e\u0301").replace("ë", "e\u0308", 1),
    "speakers.csv": delimited(replaced("speaker", ["Zoë", " ZOË", "Bob"])),
    "words.csv": delimited(replaced("label", ["Positive", "NEGATIVE ", "positive."])),
    "yes.csv": delimited(replaced("label", ["yes", "no", "Yes"])),
    "signs.csv": delimited(replaced("label", ["1", "-1", "+1"])),
    "zeros.csv": delimited(replaced("label", ["1.0", "0.0", "1"])),
    "backslashes.csv": delimited(escapechar="\\", doublequote=False),
    "fenced.csv": f"```csv\n{delimited()}```\n",
    "packed.gz": gzip.compress(delimited().encode()),
    "array.json": json.dumps(RECORDS, indent=1),
    "wrapped.json": json.dumps({"count": 3, "data": RECORDS}),
    "array.txt": json.dumps(RECORDS),
    "calc.ods": spreadsheet([HEADER, *ROWS]),
    "old.xls": Path(__file__).with_name("rows.xls").read_bytes(),  # ROWS, saved by LibreOffice
    "rows.jsonl": "\n\n".join(map(json.dumps, RECORDS)),
    "sheets.xlsx": workbook(
        [["Notes on the export"]],
        [["A title"], [], *replaced("acoustic_pitch", MEANING["pitch"])],
    ),
    "typed.parquet": pd.DataFrame(replaced("label", [True, False, True])[1:], columns=HEADER)
    .astype({"acoustic_pitch": float, "speaker": "category"})
    .to_parquet(),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_every_variant_means_the_same(opened, name):
    assert meaning(opened(VARIANTS[name], name.rpartition(".")[2])) == MEANING


@pytest.mark.parametrize(
    ("content", "suffix", "options", "texts"),
    [
        ('"Hi," she said\n\nOne, two\n', "txt", {}, ['"Hi," she said', "One, two"]),
        ("Nice, text, yes\nBad\nSo so\n", "txt", {}, ["Nice, text, yes", "Bad", "So so"]),
        ("Text\nOne, two; three\nFour, five\n", "csv", {}, ["One, two; three", "Four, five"]),
        ("text\nOne\n", "txt", {}, ["One"]),
        ("text\nDull, review\nDull, long\n", "csv", {}, ["Dull, review", "Dull, long"]),
        ("Visual effects were dull\n", "txt", {}, ["Visual effects were dull"]),
        (",text\n0,Visual effects\n", "csv", {}, ["Visual effects"]),
        ("text\nOne\n", "txt", {"format": "lines"}, ["text", "One"]),
        ('One\n"Two, three"\n', "csv", {"header_row": 0}, ["One", "Two, three"]),
        ('id\ttext\n1\t"Open\n2\tshut"\n', "tsv", {}, ['"Open', 'shut"']),
        ('id\ttext\n1\t"Two\nlines"\n', "tsv", {}, ["Two\nlines"]),
        ("text,id\n好,1\n".encode("gbk"), "csv", {"encoding": "gbk"}, ["好"]),
        ('{"id": 1}\n{"text": 5}\n', "jsonl", {}, ["", "5"]),
        (workbook([["text"], ["=1+1"], ["a_x000D_b"]]), "xlsx", {}, ["=1+1", "a\nb"]),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_texts(opened, content, suffix, options, texts):
    source = opened(content, suffix, **options)
    assert read_texts(source, source.read()[require_column(source, "text")]) == texts


def test_a_data_row_that_holds_a_column_name_is_not_the_header(opened):
    assert opened("id,kind,words\n1,post,a\n2,comment,b\n").columns == ["id", "kind", "words"]


def test_a_folder(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub" / "b.txt").write_bytes("Olá\r\nmundo".encode("cp1252"))
    (tmp_path / "a.TXT").write_bytes("好".encode("utf-16"))
    (tmp_path / ".hidden.txt").write_text("no")
    (tmp_path / "picture.png").write_bytes(b"\x89PNG")
    rows = open_table(tmp_path).read().to_numpy().tolist()
    assert rows == [["a.TXT", "好"], ["sub/b.txt", "Olá\r\nmundo"]]


def test_a_workbook_keeps_an_id_as_it_is_shown(tmp_path):
    book = openpyxl.load_workbook(io.BytesIO(workbook([["id", "text"], [7, "x"]])))
    book.worksheets[1]["A2"].number_format = "0000"
    book.save(tmp_path / "ids.xlsx")
    assert open_table(tmp_path / "ids.xlsx").read()["id"].tolist() == ["0007"]


@pytest.mark.parametrize(
    ("content", "suffix", "message"),
    [
        ("", "csv", "is empty"),
        ("id,text\n", "csv", "has no rows"),
        ("id,words\n1,a\n", "csv", "no column 'text'.*'id', 'words'.*--text-column"),
        ("Good film\nBad film\n", "csv", "--header-row.*--format lines"),
        ("text,Text\na,b\n", "csv", "several columns.*--text-column"),
        ("text,text\na,b\n", "csv", "several columns.*--text-column"),
        ("id,text\n1,a\n2,b, c\n", "csv", "line 3 has 3 fields but the header has 2"),
        ('id,text\n1,a\n2,"b\n3,c\n', "csv", "line 3 has a stray or unclosed quote.*--quoting"),
        ("id,text\n1,a\n".encode("utf-16-le"), "csv", "--encoding"),
        ('{"text": "a"}\n[1]\n', "jsonl", "line 2 is not a JSON object"),
        ('{"text": ["a"]}\n', "jsonl", "item 1, column 'text' holds a list"),
        ("id,text\n", "xlsx", "not a readable workbook"),
        ("id,text\n", "parquet", "not a readable Parquet"),
        ("id,text\n", "doc", "unknown format 'doc'.*--format"),
        (workbook([["text"], ["a"]], [["text"], ["b"]]), "xlsx", "'Sheet1', 'Sheet2'.*--sheet"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_the_message_names_the_cause(opened, content, suffix, message):
    with pytest.raises(TableError, match=message):
        source = opened(content, suffix)
        read_texts(source, source.read()[require_column(source, "text")])


def test_limits(opened, monkeypatch):
    with pytest.raises(TableError, match="line 2, .* the limit is 5,000,000"):
        source = opened("id,text\n1," + "x" * 5_000_002)
        read_texts(source, source.read()["text"])
    monkeypatch.setattr(table, "MAX_ROWS_IN_MEMORY", 2)
    with pytest.raises(TableError, match="more than 2 rows"):
        opened(delimited()).read()
    monkeypatch.setattr(sources, "MAX_LINE_CHARACTERS", 20)
    with pytest.raises(TableError, match="a line of more than 20"):
        opened(delimited())
    monkeypatch.setattr(workbooks, "MAX_WORKBOOK_BYTES", 1000)
    bomb = io.BytesIO()
    with zipfile.ZipFile(bomb, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", bytes(2000))
    with pytest.raises(TableError, match="unpacks to more than 1,000"):
        opened(bomb.getvalue(), "xlsx")


def test_ambiguous_and_dirty_numbers(opened):
    source = opened("text;x\na;1.234\nb;12\n")
    with pytest.raises(TableError, match="line 2, column 'x': 1.234 could have.*--decimal"):
        numbers_of(source, "x")
    assert numbers_of(source, "x", ",")[0] == [1234, 12]
    assert numbers_of(opened("text,x\na,1.234\n"), "x")[0] == [1.234]
    with pytest.raises(TableError, match=r"both 1.5 \(line 2\) and 2,5 \(line 3\)"):
        numbers_of(opened("text;x\na;1.5\nb;2,5\n"), "x")
    numbers, problems = numbers_of(opened("text,x\na,n/a\nb,about 5\nc,-inf\nd,1e999\n"), "x")
    assert pd.isna(numbers).all()
    assert problems[:2] == ["", "column 'x' holds 'about 5', not a finite number"]
    assert all(problems[2:])
    numbers, problems = numbers_of(opened("text,x\na,1e39\nb,-2e38\n"), "x")
    assert problems == ["column 'x' holds '1e39', a number too large to compute with", ""]
    assert numbers[1] == -2e38


def labels_of(opened, cells, **options):
    source = opened(delimited([["text", "label"], *(["a", cell] for cell in cells)]))
    return read_labels(source, source.read()["label"], **options)


@pytest.mark.parametrize(
    ("cells", "options", "labels"),
    [
        (["1", "0", "-1", ""], {}, ["positive", "neutral", "negative", None]),
        (["1", "5", "3.0"], {}, [1, 5, 3]),
        (["1,5", "-2", "n/a"], {}, [1.5, -2.0, None]),
        (["1", "0"], {"as_numbers": True}, [1.0, 0.0]),
        (["fake", "Fake", "fake", "true"], {}, ["fake", "fake", "fake", "true"]),
        (["pos", "neg", "mixed"], {}, ["positive", "negative", "mixed"]),
        (["1", "0"], {"classes": ["negative", "neutral", "positive"]}, ["positive", "neutral"]),
        (["positive", "-", "negative"], {}, ["positive", None, "negative"]),
        (["+", "-"], {}, ["positive", "negative"]),
        (["0.5", "-"], {"as_numbers": True}, [0.5, None]),
        (["yes", "no"], {"classes": [0, 1]}, [1, 0]),
        (["1", "0"], {"classes": [0, 1, 2]}, [1, 0]),
    ],
)
def test_labels(opened, cells, options, labels):
    assert repr(labels_of(opened, cells, **options)) == repr(labels)


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        (["1", "0", "unsure"], {}),
        (["2", "3", "pos"], {}),
        (["a", "b", "c"], {"classes": ["a", "b"]}),
    ],
)
def test_a_label_that_does_not_fit(opened, cells, options):
    with pytest.raises(TableError, match=f"line 4, column 'label': the label '{cells[2]}'"):
        labels_of(opened, cells, **options)


def test_words_are_no_intensities(opened):
    with pytest.raises(TableError, match="'very good' is a word.*without --intensity"):
        labels_of(opened, ["very good", "bad"], as_numbers=True)


def test_marks(opened):
    source = opened(
        delimited([["text", "mark"], *(["a", m] for m in ["Y", "no", "1.0", "0", "", "-"])])
    )
    assert read_marks(source, source.read()["mark"]) == [True, False, True, False, None, None]
    source = opened("text,mark\na,y\nb,maybe\n")
    with pytest.raises(TableError, match="line 3, column 'mark': 'maybe' is neither"):
        read_marks(source, source.read()["mark"])


cells = st.text(max_size=12)


@given(
    st.lists(st.tuples(cells, cells), min_size=1, max_size=6),
    st.sampled_from(",;|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_csv_comes_back_cell_for_cell(opened, pairs, delimiter, encoding):
    rows = [[f"{number:04d}", *pair] for number, pair in enumerate(pairs)]
    content = delimited([["id", "text", "note"], *rows], delimiter=delimiter)
    assert opened(content.encode(encoding)).read().to_numpy().tolist() == rows


@given(
    st.binary(max_size=60) | st.text('text,;\t"\n\r 1{}:', max_size=60).map(str.encode),
    st.sampled_from(["csv", "tsv", "txt", "jsonl", "ris", "gz"]),
)
def test_any_bytes_give_a_table_or_our_error(opened, content, suffix):
    try:
        source = opened(content, suffix)
        assert list(source.read().columns) == source.columns
    except TableError as error:
        assert "sample." in str(error)


@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=5), st.sampled_from(["", ".", " "])
)
def test_numbers_with_decimal_commas(opened, cents, grouping):
    written = [f"{c / 100:_.2f}".replace(".", ",").replace("_", grouping) for c in cents]
    source = opened(delimited([["text", "x"], *(["a", text] for text in written)], delimiter=";"))
    assert numbers_of(source, "x")[0] == [c / 100 for c in cents]


def test_reading_needs_no_tensorflow():
    code = "import sys, keras_zoo_core.tables; print('tensorflow' in sys.modules)"
    assert run_python(code).strip() == "False"
