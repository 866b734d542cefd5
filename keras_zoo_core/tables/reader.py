"""Choosing the reader for each file and folder."""

import logging
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from keras_zoo_core.checks import MAX_DOCUMENT_CHARACTERS
from keras_zoo_core.tables.columns import OTHER_NAMES, listed, matching_columns, record_names
from keras_zoo_core.tables.delimited import looks_like_a_table, open_delimited
from keras_zoo_core.tables.joining import joined_tables
from keras_zoo_core.tables.json_files import looks_like_json, open_json
from keras_zoo_core.tables.parquet import open_parquet
from keras_zoo_core.tables.references import looks_like_references, open_references
from keras_zoo_core.tables.source import STDIN, Source
from keras_zoo_core.tables.table import ReadOptions, Record, Table, TableError, table_of_records
from keras_zoo_core.tables.workbooks import open_workbook

log = logging.getLogger(__name__)

_DELIMITED_OPTIONS = ("delimiter", "quoting", "header_row")
_OPTIONS = ("format", "encoding", "sheet", *_DELIMITED_OPTIONS)
_SUFFIXES = {
    **dict.fromkeys(["csv", "tsv", "tab"], "csv"),
    **dict.fromkeys(["ris", "nbib", "ciw", "enw", "bib", "bibtex", "ovd"], "ris"),
    **dict.fromkeys(["xlsx", "xls", "xlsm", "xlsb", "ods"], "xlsx"),
    **dict.fromkeys(["json", "jsonl", "ndjson"], "json"),
    **{"parquet": "parquet", "lines": "lines"},
}
_SIGNATURES = {b"PK\x03\x04": "xlsx", b"\xd0\xcf\x11\xe0": "xlsx", b"PAR1": "parquet"}
_TEXT_SUFFIXES = ("txt", "md", "")
_HIDDEN = re.compile(r"\.|~\$")  # The second marks a workbook that is open in Excel.


def open_table(path: str | os.PathLike[str], options: ReadOptions | None = None) -> Table:
    """Open a table, a file of records or texts, or a folder of those. "-" is standard input."""
    return read_sources([path], options)


def read_sources(
    paths: Sequence[str | os.PathLike[str]], options: ReadOptions | None = None
) -> Table:
    """Open files and folders in any mix of formats as one table.

    Several files get a first column `source`, and their main fields get the same names: title,
    abstract, authors, year, journal, doi and pmid.
    """
    options, given = options or ReadOptions(), [Path(path) for path in paths]
    parts: dict[Path, Table] = {}
    for path in given:
        if path != STDIN and not path.exists():
            raise TableError(f"There is no file or folder at {path}. Check the path.")
        if path != STDIN and path.is_dir():
            tables = _open_folder(path, options)
        else:
            tables = [_open_file(Source(path, options, str(path) if given[1:] else None))]
        parts |= {table.path.resolve(): table for table in tables}  # each once, however named
    first, *others = parts.values()
    if not others and first.path in (given[0], Path("stdin")):
        return first
    name = Path(f"{given[0]} and {len(given) - 1} more") if given[1:] else given[0]
    return joined_tables(name, [first, *others], options.expected_columns)


def _open_file(source: Source) -> Table:
    readers: dict[str, tuple[Callable[[Source], Table], tuple[str, ...]]] = {
        "csv": (open_delimited, ("encoding", *_DELIMITED_OPTIONS)),
        "lines": (_open_lines, ("encoding",)),
        "json": (open_json, ("encoding",)),
        "ris": (open_references, ("encoding",)),
        "xlsx": (open_workbook, ("sheet", "header_row")),
        "parquet": (open_parquet, ()),
    }
    read, heeded = readers[_format_of(source)]
    return replace(read(source), unused_options=_unused(source.options, ["format", *heeded]))


def _unused(options: ReadOptions, heeded: Sequence[str]) -> tuple[str, ...]:
    return tuple(n for n in _OPTIONS if n not in heeded and getattr(options, n) is not None)


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix.removeprefix(".")


def _format_of(source: Source) -> str:
    name = source.options.format or _suffix(source.path)
    if name in _SUFFIXES:
        return _SUFFIXES[name]
    if name not in _TEXT_SUFFIXES:
        raise TableError(
            f"{source.path} has the unknown format {name!r}. Save it as .csv, .xlsx, .json, .ris, "
            ".bib, .parquet or .txt, or say which it is with --format."
        )
    with source.open() as stream:
        if signed := _SIGNATURES.get(stream.read(4)):
            return signed
    if any(getattr(source.options, option) is not None for option in _DELIMITED_OPTIONS):
        return "csv"
    if looks_like_references(source):
        return "ris"
    if looks_like_json(source):
        return "json"
    return "csv" if looks_like_a_table(source) else "lines"


def _open_lines(source: Source) -> Table:
    def records() -> Iterator[Record]:
        for number, line in enumerate(source.lines(), 1):
            if line.strip():
                yield number, [line.rstrip("\r\n")]

    return replace(table_of_records(source.path, ["text"], records), has_header=False)


def _open_folder(folder: Path, options: ReadOptions) -> list[Table]:
    """A table for each export in the folder or, if it has none, one with a row for each text."""
    names = sorted(file.relative_to(folder) for file in folder.rglob("*") if file.is_file())
    files = [folder / name for name in names if not any(map(_HIDDEN.match, name.parts))]
    group = f"A file in {folder}"
    texts = [file for file in files if _is_one_text(Source(file, options, group))]
    exports = [
        _open_file(Source(file, options, str(file)))
        for file in sorted({*files} - {*texts})
        if _suffix(file) in (*_SUFFIXES, *_TEXT_SUFFIXES)
    ]
    if texts:  # A table without texts, beside them, only describes them.
        wanted = ["text", "abstract", *OTHER_NAMES["text"], *OTHER_NAMES["abstract"]]
        exports = [table for table in exports if matching_columns(table.columns, wanted)]
    if 0 < len(exports) < len(texts):
        raise TableError(
            f"The folder {folder} holds both plain texts, such as {texts[0].name}, and tables of "
            f"texts, such as {exports[0].path.name}. Keep each kind in a folder of its own."
        )
    if not exports and not texts:
        raise TableError(f"The folder {folder} holds no export, .txt or .md file. Give another.")
    if skipped := sorted({*files} - {*([table.path for table in exports] or texts)}):
        kind = "exports" if exports else ".txt or .md"
        log.warning(
            "%s: skipping %s file(s) that are not %s: %s.",
            *(folder, len(skipped), kind, listed([file.name for file in skipped])),
        )
    return exports or [_open_texts(folder, texts, options)]


def _is_one_text(source: Source) -> bool:
    if _suffix(source.path) not in _TEXT_SUFFIXES or looks_like_references(source):
        return False
    header = "".join(source.head[:1]).split("\t")
    return not {"title", "abstract"} <= set(record_names(header).values())


def _open_texts(folder: Path, files: Sequence[Path], options: ReadOptions) -> Table:
    def records() -> Iterator[Record]:
        for file in files:
            if file.stat().st_size > 4 * MAX_DOCUMENT_CHARACTERS:
                raise TableError(
                    f"{file} has more than {MAX_DOCUMENT_CHARACTERS:,} characters. "
                    "Split it into shorter documents."
                )
            name = file.relative_to(folder).as_posix()
            yield name, [name, "".join(Source(file, options, f"A file in {folder}").lines())]

    table = table_of_records(folder, ["file", "text"], records, unit="file")
    return replace(table, has_header=False, unused_options=_unused(options, ["encoding"]))
