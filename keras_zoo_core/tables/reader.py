"""Choosing the reader for a path."""

import os
from pathlib import Path

from keras_zoo_core.tables.delimited import open_delimited, open_text
from keras_zoo_core.tables.parquet import open_parquet
from keras_zoo_core.tables.table import ReadOptions, Table, TableError
from keras_zoo_core.tables.text_files import open_folder, open_json_lines, open_lines
from keras_zoo_core.tables.workbooks import open_workbook

_READERS = {
    "csv": open_delimited,
    "tsv": open_delimited,
    "txt": open_text,
    "lines": open_lines,
    "jsonl": open_json_lines,
    "ndjson": open_json_lines,
    "json": open_json_lines,
    "xlsx": open_workbook,
    "xlsm": open_workbook,
    "parquet": open_parquet,
}


def open_table(path: str | os.PathLike[str], options: ReadOptions | None = None) -> Table:
    """Open CSV, TSV, xlsx, JSON Lines, Parquet, one text a line, or a folder of text files."""
    path, options = Path(path), options or ReadOptions()
    if path.is_dir():
        return open_folder(path, options)
    if not path.exists():
        raise TableError(f"There is no file or folder at {path}. Check the path.")
    if not path.is_file():
        raise TableError(f"{path} is a pipe or device, and input is read twice. Save it to a file.")
    kind = options.format or path.suffix.lower().removeprefix(".") or "txt"
    if kind not in _READERS:
        raise TableError(
            f"{path} has the unknown format {kind!r}. Save it as .csv, .tsv, .xlsx, .jsonl, "
            ".parquet or .txt, or say which it is with --format."
        )
    return _READERS[kind](path, options)
