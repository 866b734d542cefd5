"""Choosing the reader for a path."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from keras_zoo_core.tables.delimited import looks_like_a_table, open_delimited
from keras_zoo_core.tables.json_files import looks_like_json, open_json
from keras_zoo_core.tables.parquet import open_parquet
from keras_zoo_core.tables.references import open_references, parser_for
from keras_zoo_core.tables.source import STDIN, Source
from keras_zoo_core.tables.table import ReadOptions, Table, TableError
from keras_zoo_core.tables.text_files import open_folder, open_lines
from keras_zoo_core.tables.workbooks import open_workbook

_DELIMITED_OPTIONS = ("delimiter", "quoting", "header_row")
_OPTIONS = ("encoding", "sheet", *_DELIMITED_OPTIONS)

# Each format's reader, and the options that it heeds.
_FORMATS: dict[str, tuple[Callable[[Source], Table], tuple[str, ...]]] = {
    "csv": (open_delimited, ("encoding", *_DELIMITED_OPTIONS)),
    "lines": (open_lines, ("encoding",)),
    "json": (open_json, ("encoding",)),
    "ris": (open_references, ("encoding",)),
    "xlsx": (open_workbook, ("sheet", "header_row")),
    "parquet": (open_parquet, ()),
}
_OTHER_SUFFIXES = {
    **dict.fromkeys(["tsv", "tab"], "csv"),
    **dict.fromkeys(["nbib", "ciw"], "ris"),
    **dict.fromkeys(["xls", "xlsm", "xlsb", "ods"], "xlsx"),
    **dict.fromkeys(["jsonl", "ndjson"], "json"),
}
_SIGNATURES = {b"PK\x03\x04": "xlsx", b"\xd0\xcf\x11\xe0": "xlsx", b"PAR1": "parquet"}


def open_table(path: str | os.PathLike[str], options: ReadOptions | None = None) -> Table:
    """Open a table, a file of records or texts, or a folder of texts. "-" is standard input."""
    path, options = Path(path), options or ReadOptions()
    if path != STDIN and not path.exists():
        raise TableError(f"There is no file or folder at {path}. Check the path.")
    if path != STDIN and path.is_dir():
        table, heeded = open_folder(path, options), ["encoding"]
    else:
        source = Source(path, options)
        read, applicable = _FORMATS[_format_of(source)]
        table, heeded = read(source), ["format", *applicable]
    given = [name for name in ("format", *_OPTIONS) if getattr(options, name) is not None]
    return replace(table, unused_options=tuple(name for name in given if name not in heeded))


def _format_of(source: Source) -> str:
    suffix = Path(source.path.name.lower().removesuffix(".gz")).suffix.removeprefix(".")
    name = source.options.format or suffix
    if name in ("", "txt"):
        return _format_by_content(source)
    name = _OTHER_SUFFIXES.get(name, name)
    if name not in _FORMATS:
        raise TableError(
            f"{source.path} has the unknown format {name!r}. Save it as .csv, .xlsx, .json, .ris, "
            ".parquet or .txt, or say which it is with --format."
        )
    return name


def _format_by_content(source: Source) -> str:
    with source.open() as stream:
        if name := _SIGNATURES.get(stream.read(4)):
            return name
    if any(getattr(source.options, option) is not None for option in _DELIMITED_OPTIONS):
        return "csv"
    if parser_for(source):
        return "ris"
    if looks_like_json(source):
        return "json"
    return "csv" if looks_like_a_table(source) else "lines"
