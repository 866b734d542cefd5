"""The file that holds a person's marks: one JSON object a line, only ever added to."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from filelock import FileLock

from keras_zoo_core.tables.cells import encodable

FORMAT_VERSION = 1
YES, NO, SKIP = "yes", "no", "skip"
ANSWERS = (YES, NO, SKIP, None)  # None takes a mark back
LABELS: dict[str | None, bool | None] = {YES: True, NO: False, SKIP: None}
_LINE_START = b'{"format": '
_LOCK_SECONDS = 30


def text_key(text: str) -> str:
    """What ties a mark to a text, wherever the text stands in the pile."""
    return hashlib.sha256(" ".join(text.split()).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Mark:
    mark: str | None
    source: str  # "page", or the name of a spreadsheet
    ticket: str  # how and when the review offered the text, which its statistics need
    text: str

    @cached_property
    def key(self) -> str:
        return text_key(self.text)


class MarksFile:
    """Any number of processes may share the file. Threads need a lock of their own.

    Attributes
    ----------
    history : list of Mark
        Every line of the file.
    current : dict
        The last mark for each `text_key`, oldest first, without those that were taken back.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.history: list[Mark] = []
        self.current: dict[str, Mark] = {}
        self._version_read: tuple[int, ...] | None = None
        self._whole_bytes = 0
        self.refresh()

    def refresh(self) -> None:
        """Take in what other processes have written."""
        if (version := self._version()) == self._version_read:
            return
        lines = (self.path.read_bytes() if version else b"").split(b"\n")
        if _is_cut_off(lines[-1]):
            lines[-1] = b""
        marks = [self._parse(line, number) for number, line in enumerate(lines, 1) if line.strip()]
        self.history, self.current = [], {}
        self._remember(marks)
        self._version_read, self._whole_bytes = version, sum(map(len, lines)) + len(lines) - 1

    def answer(self, key: str) -> str | None:
        return self.current[key].mark if key in self.current else None

    @contextmanager
    def adding(self) -> Iterator[list[Mark]]:
        """Yield a list for new marks, which are on disk when the block ends.

        No other process writes meanwhile, so the block can rely on `current`.
        """
        with FileLock(f"{self.path.resolve()}.lock", timeout=_LOCK_SECONDS):
            self.refresh()
            marks: list[Mark] = []
            yield marks
            if marks:
                self._append(marks)

    def _append(self, marks: list[Mark]) -> None:
        stamp = {"format": FORMAT_VERSION, "time": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"}
        lines = "".join(f"{json.dumps(stamp | asdict(m), ensure_ascii=False)}\n" for m in marks)
        is_new = not self._version_read
        # The file quotes the user's texts, so it is private from its first byte.
        with open(self.path, "a+b", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.truncate(self._whole_bytes)
            file.seek(max(self._whole_bytes - 1, 0))
            if file.read(1) not in (b"", b"\n"):  # as a text editor may leave it
                lines = f"\n{lines}"
            file.write(encodable(lines).encode())
            file.flush()
            os.fsync(file.fileno())
            self._whole_bytes = file.tell()
        if is_new and os.name == "posix":  # Windows cannot open a folder
            _sync_folder(self.path.resolve().parent)
        self._version_read = self._version()
        self._remember(marks)

    def _remember(self, marks: Iterable[Mark]) -> None:
        for mark in marks:
            self.history.append(mark)
            self.current.pop(mark.key, None)
            if mark.mark is not None:
                self.current[mark.key] = mark

    def _version(self) -> tuple[int, ...]:
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return ()
        return status.st_ino, status.st_size, status.st_mtime_ns

    def _parse(self, line: bytes, number: int) -> Mark:
        try:
            fields = json.loads(line)
            is_newer = fields["format"] > FORMAT_VERSION
            if not is_newer and fields["mark"] in ANSWERS and isinstance(fields["text"], str):
                source, ticket = (str(fields.get(name, "")) for name in ("source", "ticket"))
                return Mark(fields["mark"], source, ticket, encodable(fields["text"]))
        except (ValueError, KeyError, TypeError):
            is_newer = False
        if is_newer:
            raise ValueError(
                f"{self.path} holds marks of format {fields['format']}, and this version reads "
                f"format {FORMAT_VERSION}. Upgrade keras-multimodal-zoo."
            )
        raise ValueError(
            f"{self.path}, line {number} is not a mark. Correct or delete that line, or name "
            "another file with --marks. A marked spreadsheet goes to --marked."
        )


def _is_cut_off(last_line: bytes) -> bool:
    """Whether a crash ended the file inside a line, which was then never reported as saved."""
    try:
        json.loads(last_line)
    except ValueError:
        return _LINE_START.startswith(last_line.rstrip(b"\0")[: len(_LINE_START)])
    return False


def _sync_folder(folder: Path) -> None:
    """A new file survives a power cut only once its folder is on disk too."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
