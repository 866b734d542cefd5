"""Files as other programs export them. All the rows here are made up."""

import csv
import gzip
import io
import sys
import zipfile
from types import SimpleNamespace

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_zoo_core.tables import TableError, decode_text, encodings, open_table, table
from keras_zoo_core.tables.cells import joined_texts
from keras_zoo_core.tables.columns import find_text_columns
from keras_zoo_core.tables.dialect import BadQuotes, Dialect

TABBED = (
    "PT\tTI\tAB\r\nJ\tSleep\tNaps help a little. More is unknown.\t\r\n"
    "B\tNo end line\tYet kept.\t\r\nJ\tLast\t\t\r\n"
)
SCOPUS = (
    "Title,Abstract\nSleep,Naps help a little. More is unknown.\nNo end line,Yet kept.\n"
    "Last,[No abstract available]\n"
)
STUDIES = ["Sleep Naps help a little. More is unknown.", "No end line Yet kept.", "Last"]


def texts(source, *columns):
    return joined_texts(source, source.read()[find_text_columns(source, columns)])


@pytest.mark.parametrize(
    ("content", "suffix"),
    [
        (TABBED.encode("utf-16"), "txt"),
        (SCOPUS, "csv"),
        (gzip.compress(SCOPUS.encode()), "csv.gz"),
    ],
    ids=lambda value: value if len(value) < 9 else "",
)
def test_a_study_is_its_title_and_abstract(opened, content, suffix):
    source = opened(content, suffix)
    assert texts(source) == texts(source, "TI", "AB") == STUDIES
    assert texts(source, "Title") == ["Sleep", "No end line", "Last"]


@pytest.mark.parametrize(
    "above",
    [
        'ResponseId,Q2\nResponse ID,Why?\n"{""ImportId"":""_recordId""}","{""ImportId"":""Q""}"\n',
        "ResponseId,Q2\nResponse ID,Why?\n",
        "ResponseID,Q2\nResponseID,Why?\n{'ImportId': 'responseId'},{'ImportId': 'QID2'}\n",
        "ResponseID,Q2\nResponseID,Why?\n",
        "V1,Q2\nResponseID,Why?\n",
    ],
)
def test_qualtrics_questions_are_not_answers(opened, above):
    assert texts(opened(f"{above}R_1,Too slow\n"), "Q2") == ["Too slow"]


@pytest.mark.parametrize(
    ("content", "columns", "rows"),
    [
        (",type,message\n0,text,hi\n1,text,ho\n", ["column_1", "type", "message"], 2),
        (",kind,words\na,text,hi\nb,text,ho\n", ["column_1", "kind", "words"], 2),
        ("message,type,\nhi,text,late\n", ["message", "type", "column_3"], 1),
        ("review\nNice\nGood, text\n", ["review"], 2),
        ("Export\nid,message\n1,text\n", ["id", "message"], 1),
        ("By,Ana\n\nid,text\n1,hi\n", ["id", "text"], 1),
    ],
)
def test_a_first_row_that_can_be_the_header_is(opened, content, columns, rows):
    source = opened(content)
    assert (source.columns, len(source.read())) == (columns, rows)


@pytest.mark.parametrize("engine", ["xlsxwriter", "openpyxl"])
def test_a_text_that_pandas_saved_as_a_formula_is_read_as_typed(opened, engine):
    stream = io.BytesIO()
    pd.DataFrame({"text": ["=) love it", 0]}).to_excel(stream, index=False, engine=engine)
    assert texts(opened(stream.getvalue(), "xlsx")) == ["=) love it", "0"]


def test_a_calculated_formula_gives_its_result_even_if_that_is_0(opened):
    stream, saved = io.BytesIO(), io.BytesIO()
    pd.DataFrame({"text": ["=1-1"]}).to_excel(stream, index=False, engine="xlsxwriter")
    with zipfile.ZipFile(stream) as source, zipfile.ZipFile(saved, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b' fullCalcOnLoad="1"', b""))
    assert texts(opened(saved.getvalue(), "xlsx")) == ["0"]


def test_backslashes(opened):
    escaped = 'id,text\n1,"a \\"b\\", c"\n2,C:\\temp\n3,"end\\\\"\n'
    assert texts(opened(escaped)) == ['a "b", c', "C:\\temp", "end\\"]
    assert texts(opened('id,text\n1,"C:\\"\n2,"a\\\\b"\n')) == ["C:\\", "a\\\\b"]


def test_a_file_without_a_header_or_known_names(opened):
    assert opened("a, b;1\nc;2\nd, e, f;3\n", header_row=0).read().shape == (3, 2)


def test_a_cut_off_archive_loses_no_row_in_silence(opened):
    with pytest.raises(TableError, match="is damaged"):
        opened(gzip.compress(SCOPUS.encode())[:-12], "csv.gz").read()


@pytest.mark.parametrize(
    "content", [SCOPUS.encode(), gzip.compress(TABBED.encode())], ids=["csv", "gz"]
)
def test_standard_input(monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(content)))
    source = open_table("-")
    assert texts(source) == texts(source) == STUDIES


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("café", "cp1252"),
        ("Le café est très bon mais le service était lent", "mac_roman"),
        ("Uygulama açılmıyor ve kartım da hâlâ gelmedi", "cp1254"),
        ("Приложение не открывается после обновления", "cp1251"),
        ("Приложение не открывается после обновления", "koi8-r"),
        ("更新してからアプリが開きません", "shift_jis"),
        ("这个产品质量很好，我很喜欢", "gbk"),
        ("é😀", "utf-8"),
    ],
)
def test_the_first_foreign_letter_may_come_late(opened, text, encoding):
    content = "id,text\n" + f"1,{'plain words ' * 100}\n" * 1000 + f"2,{text}\n"
    assert len(content) > 2**20
    assert texts(opened(content.encode(encoding)))[-1] == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *[("да", "cp1251"), ("я", "cp1251"), ("良い", "shift_jis"), ("Łódź", "cp1250")],
        *[("It’s naïve", "cp1252"), ("£5", "cp1252"), ("I don’t like it", "cp1252")],
        *[("café", "mac_roman"), ("I don’t like it", "mac_roman"), ("El niño está", "mac_roman")],
        *[("çok kötü değil", "cp1254"), ("teşekkürler", "cp1254"), ("Kartım gelmedi", "cp1254")],
    ],
)
def test_too_little_to_judge_by_is_never_mojibake(text, encoding):
    try:
        assert decode_text(text.encode(encoding), "a file") == text
    except TableError as error:
        assert "--encoding" in str(error)
    assert decode_text(text.encode(encoding), "a file", encoding) == text


@pytest.mark.parametrize("text", ["Приложение не открывается", "開きません", "não é ótimo"])
def test_one_stray_byte_does_not_garble_a_utf8_file(text):
    with pytest.raises(TableError, match="--encoding"):
        decode_text(f"{text}\n".encode() * 50 + b"caf\xe9", "a file")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("shift", range(4))
def test_the_encoding_sample_never_cuts_a_character(opened, monkeypatch, encoding, shift):
    monkeypatch.setattr(encodings, "_BLOCK_BYTES", 64)
    text = "x" * shift + "😀é" * 40
    assert texts(opened(f"text\n{text}".encode(encoding))) == [text]


@given(
    st.lists(st.text('a,"\n\r \ufeff', max_size=8), max_size=6),
    st.sampled_from(
        [(",", "csv", False), ("§", "csv", False), (",", "csv", True), (",", "none", False)]
    ),
)
def test_the_parser_agrees_with_pythons_own(pieces, settings):
    dialect = Dialect(*settings)
    lines = list(io.StringIO("\n".join(pieces).replace(",", dialect.delimiter), newline=""))
    quoting = csv.QUOTE_NONE if dialect.quoting == "none" else csv.QUOTE_MINIMAL
    reader = csv.reader(
        lines,
        delimiter=dialect.delimiter,
        quoting=quoting,
        skipinitialspace=dialect.spaced,
        strict=True,
    )
    try:
        expected = [row or [""] for row in reader]
    except csv.Error:
        with pytest.raises(BadQuotes):
            list(dialect.records(lines))
    else:
        assert dialect.rows([record for _, record in dialect.records(lines)]) == expected


@pytest.mark.parametrize("size", [1, 2, 3, 100])
def test_rows_and_their_lines_do_not_depend_on_the_chunks(opened, monkeypatch, size):
    monkeypatch.setattr(table, "CHUNK_ROWS", size)
    rows = opened('id,text\n1,"a\nb"\n\n,\nid,text\n2\n3,c,\n,d\n\ufeff4,e').read()
    assert rows.reset_index().to_numpy().tolist() == [
        [2, "1", "a\nb"],
        [7, "2", ""],
        [8, "3", "c"],
        [9, "", "d"],
        [10, "\ufeff4", "e"],
    ]


def test_a_long_cell_needs_no_change_to_pythons_limit(opened):
    limit = csv.field_size_limit()
    assert texts(opened(f'id,text\n1,"{"x" * (limit + 1)}"\n')) == ["x" * (limit + 1)]
    assert csv.field_size_limit() == limit
