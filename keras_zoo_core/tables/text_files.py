"""Lines of a text file, and the formats made of whole lines or whole files."""

import json
import logging
from collections.abc import Iterator
from pathlib import Path

import charset_normalizer

from keras_zoo_core.checks import MAX_DOCUMENT_CHARACTERS
from keras_zoo_core.tables.cells import is_blank
from keras_zoo_core.tables.table import ReadOptions, Record, Table, TableError, table_of_records

log = logging.getLogger(__name__)

MAX_LINE_CHARACTERS = 10 * MAX_DOCUMENT_CHARACTERS
TEXT_SUFFIXES = (".txt", ".md")

_ENCODINGS = {"utf_8": "utf-8-sig", "utf_16": "utf-16", "cp1252": "cp1252"}  # likeliest first
_SAMPLE_BYTES = 2**20


class TextFile:
    def __init__(self, path: Path, options: ReadOptions, folder: Path | None = None) -> None:
        self.path = path
        self.subject = f"Some of {folder}" if folder else path  # one warning for a whole folder
        self.encoding = options.encoding or self._detect_encoding()

    def _detect_encoding(self) -> str:
        with self.path.open("rb") as stream:
            sample = stream.read(_SAMPLE_BYTES)
        end = len(sample)
        while len(sample) == _SAMPLE_BYTES and not sample[end - 2 : end].isascii():
            end -= 2  # Do not cut a character in two.
        matches = charset_normalizer.from_bytes(
            sample[:end], cp_isolation=list(_ENCODINGS), threshold=1e9, preemptive_behaviour=False
        )
        names = [name for match in matches for name in match.could_be_from_charset]
        encoding = _ENCODINGS[min(names, key=list(_ENCODINGS).index, default="utf_8")]
        if encoding == "cp1252":
            log.warning("%s is read as Windows-1252; --encoding names another.", self.subject)
        return encoding

    def lines(self, newline: str | None = None) -> Iterator[str]:
        try:
            with self.path.open(encoding=self.encoding, newline=newline) as stream:
                line = stream.readline(MAX_LINE_CHARACTERS).removeprefix("\ufeff")
                if line[:100].count("\0") > len(line[:100]) // 3:
                    raise UnicodeError("it is full of NUL characters")
                while line:
                    if len(line) == MAX_LINE_CHARACTERS:
                        raise TableError(
                            f"{self.path} has a line of more than {MAX_LINE_CHARACTERS:,} "
                            "characters. Put each row on a line of its own."
                        )
                    yield line
                    line = stream.readline(MAX_LINE_CHARACTERS)
        except UnicodeError as error:
            raise TableError(
                f"{self.path} is not {self.encoding.removesuffix('-sig')} text "
                f"({getattr(error, 'reason', error)}). Name its encoding with --encoding "
                "(cp1252, utf-16-le, gbk, ...), or its format with --format."
            ) from error


def open_lines(path: Path, options: ReadOptions) -> Table:
    file = TextFile(path, options)

    def records() -> Iterator[Record]:
        for number, line in enumerate(file.lines(), 1):
            if line.strip():
                yield number, [line.removesuffix("\n")]

    return table_of_records(path, ["text"], records)


def open_json_lines(path: Path, options: ReadOptions) -> Table:
    file = TextFile(path, options)

    def objects() -> Iterator[tuple[int, dict]]:
        for number, line in enumerate(file.lines(), 1):
            try:
                row = json.loads(line, strict=False) if line.strip() else {}
                if not isinstance(row, dict):
                    raise ValueError(f"it is a {type(row).__name__}")
            except (ValueError, RecursionError) as error:
                raise TableError(
                    f"{path}, line {number} is not a JSON object ({getattr(error, 'msg', error)}). "
                    'JSON Lines has one on each line, such as {"text": "..."}.'
                ) from error
            if not all(map(is_blank, row.values())):
                yield number, row

    columns = list(dict.fromkeys(key for _, row in objects() for key in row))
    if not columns:
        raise TableError(f"{path} is empty. Check the export.")
    return table_of_records(
        path,
        columns,
        lambda: ((line, [row.get(key) for key in columns]) for line, row in objects()),
    )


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
            text = "".join(TextFile(path / name, options, path).lines(newline=""))
            yield name.as_posix(), [name.as_posix(), text]

    return table_of_records(path, ["file", "text"], records, unit="file")
