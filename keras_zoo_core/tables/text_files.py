"""Formats that hold nothing but texts: one a line, or one a file."""

import logging
from collections.abc import Iterator
from pathlib import Path

from keras_zoo_core.checks import MAX_DOCUMENT_CHARACTERS
from keras_zoo_core.tables.source import Source
from keras_zoo_core.tables.table import ReadOptions, Record, Table, TableError, table_of_records

log = logging.getLogger(__name__)

TEXT_SUFFIXES = (".txt", ".md")


def open_lines(source: Source) -> Table:
    def records() -> Iterator[Record]:
        for number, line in enumerate(source.lines(), 1):
            if line.strip():
                yield number, [line.rstrip("\r\n")]

    return table_of_records(source.path, ["text"], records, has_header=False)


def open_folder(path: Path, options: ReadOptions) -> Table:
    names = sorted(file.relative_to(path) for file in path.rglob("*") if file.is_file())
    names = [name for name in names if not any(part.startswith(".") for part in name.parts)]
    texts = [name for name in names if name.suffix.lower() in (*TEXT_SUFFIXES, "")]
    if not texts:
        raise TableError(
            f"The folder {path} holds no .txt or .md file. Give a file or another one."
        )
    if len(texts) < len(names):
        log.warning(
            "%s: skipping %s files that are not .txt or .md.", path, len(names) - len(texts)
        )

    def records() -> Iterator[Record]:
        for name in texts:
            if (path / name).stat().st_size > 4 * MAX_DOCUMENT_CHARACTERS:
                raise TableError(
                    f"{path / name} has more than {MAX_DOCUMENT_CHARACTERS:,} characters. "
                    "Split it into shorter documents."
                )
            text = "".join(Source(path / name, options, f"A file in {path}").lines())
            yield name.as_posix(), [name.as_posix(), text]

    return table_of_records(path, ["file", "text"], records, unit="file", has_header=False)
