"""A file's bytes and lines, whether it is plain, compressed or arrives through a pipe."""

import gzip
import io
import shutil
import sys
import weakref
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, cast

from keras_zoo_core.checks import MAX_DOCUMENT_CHARACTERS
from keras_zoo_core.files import scratch_folder
from keras_zoo_core.tables.encodings import detect_encoding, undecodable
from keras_zoo_core.tables.table import ReadOptions, TableError

STDIN = Path("-")
MAX_LINE_CHARACTERS = 10 * MAX_DOCUMENT_CHARACTERS
_HEAD_CHARACTERS = 2**20


class Source:
    """Can be read any number of times. `path` is the name to use in messages.

    `group` is for one of several files. The options are for all of them, so a file that is
    Unicode stays so, whatever encoding they name.
    """

    def __init__(self, path: Path, options: ReadOptions, group: str | None = None) -> None:
        self.path, self.options = Path("stdin") if path == STDIN else path, options
        self._group = group
        self._file = path if path != STDIN and path.is_file() else self._kept_copy(path)

    def _kept_copy(self, path: Path) -> Path:
        cleanup = ExitStack()
        weakref.finalize(self, cleanup.close)
        copy = cleanup.enter_context(scratch_folder()) / "input"
        with copy.open("wb") as target, ExitStack() as stack:
            pipe = sys.stdin.buffer if path == STDIN else stack.enter_context(path.open("rb"))
            shutil.copyfileobj(pipe, target)
        return copy

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self._file.open("rb") as stream:
            if not stream.peek(2).startswith(b"\x1f\x8b"):
                yield stream
                return
            try:
                yield cast(IO[bytes], gzip.GzipFile(fileobj=stream))
            except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                raise TableError(f"{self.path} is damaged ({error}). Copy it again.") from error

    @cached_property
    def encoding(self) -> str:
        if self.options.encoding and not self._group:
            return self.options.encoding
        with self.open() as stream:
            return detect_encoding(stream, self.path, self.options.encoding, self._group)

    @cached_property
    def head(self) -> list[str]:
        """The first lines, from which the layout is worked out."""
        head, size = [], 0
        for line in self.lines():
            head.append(line)
            size += len(line)
            if size > _HEAD_CHARACTERS and len(head) > 5:
                break
        return head

    def lines(self) -> Iterator[str]:
        """Each line, with its line end as it is."""
        encoding = self.encoding
        try:
            with self.open() as stream, io.TextIOWrapper(stream, encoding, newline="") as text:
                line = text.readline(MAX_LINE_CHARACTERS).removeprefix("\ufeff")
                if line[:100].count("\0") > len(line[:100]) // 3:
                    raise UnicodeError("it is full of NUL characters")
                while line:
                    if len(line) == MAX_LINE_CHARACTERS:
                        raise TableError(
                            f"{self.path} has a line of more than {MAX_LINE_CHARACTERS:,} "
                            "characters. Put each row on a line of its own."
                        )
                    yield line
                    line = text.readline(MAX_LINE_CHARACTERS)
        except UnicodeError as error:
            raise undecodable(self.path, encoding, error) from error
