"""The file that holds people's marks: one JSON object a line, only ever added to."""

import hashlib
import json
import os
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, fields
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from keras_zoo_cli.mvae.question import RecordedQuestion
from keras_zoo_core.files import locked, naming_failures
from keras_zoo_core.tables.cells import encodable

FORMAT_VERSION = 2
YES, NO, SKIP = "yes", "no", "skip"
ANSWERS = (YES, NO, SKIP, None)  # None takes a mark back
LABELS: dict[str | None, bool | None] = {YES: True, NO: False, SKIP: None}
_LINE_START = b'{"format": '


def record_key(text: str, doi: str = "", pmid: str = "") -> str:
    """What ties a mark to a record, wherever that stands in the pile."""
    name = "\n".join([" ".join(text.split()), doi.lower(), pmid]).rstrip("\n")
    return hashlib.sha256(name.encode()).hexdigest()[:16]


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


@dataclass(frozen=True)
class Mark:
    mark: str | None
    source: str  # the page, or a spreadsheet's path from the marks file's folder
    ticket: str  # how and when the review offered the text, which its statistics need
    text: str
    doi: str = ""
    pmid: str = ""
    note: str = ""
    reviewer: str = ""
    parts: int = 1  # into how many the work was shared
    question: str = field(default="", compare=False)  # its id
    time: str = field(default_factory=_now)

    @cached_property
    def key(self) -> str:
        return record_key(self.text, self.doi, self.pmid)


@dataclass(frozen=True)
class ScreeningSettings:
    """How the texts were chosen, for a methods section."""

    version: str
    preset: str
    encoder: str | None
    seed: int
    goal: str


Entry = Mark | RecordedQuestion | ScreeningSettings


class MarksFile:
    """Any number of processes may share the file. Threads need a lock of their own.

    `history`, `questions` and `settings` hold its lines of each kind, oldest first.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._version_read: tuple[int, ...] | None = None
        self.refresh()

    def refresh(self) -> bool:
        """Take in what other processes have written, and say if there was anything."""
        if (version := self._version()) == self._version_read:
            return False
        lines = (self.path.read_bytes() if version else b"").split(b"\n")
        if _is_cut_off(lines[-1]):
            lines[-1] = b""
        entries = [self._parse(line, n) for n, line in enumerate(lines, 1) if line.strip()]
        self.history: list[Mark] = []
        self.questions: list[RecordedQuestion] = []
        self.settings: list[ScreeningSettings] = []
        self._remember(entries)
        self._version_read, self._whole_bytes = version, sum(map(len, lines)) + len(lines) - 1
        return True

    @contextmanager
    def adding(self) -> Iterator[list[Entry]]:
        """Yield a list for new lines, which are on disk when the block ends.

        No other process writes meanwhile, so the block can rely on `history`.
        """
        with locked(self.path.resolve()):
            self.refresh()
            entries: list[Entry] = []
            yield entries
            if entries:
                with naming_failures(self.path):
                    self._append(entries)

    def _append(self, entries: list[Entry]) -> None:
        objects = ({"format": FORMAT_VERSION, "time": _now()} | asdict(one) for one in entries)
        lines = "".join(f"{json.dumps(one, ensure_ascii=False)}\n" for one in objects)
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
        self._remember(entries)

    def _remember(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            match entry:
                case Mark():
                    self.history.append(entry)
                case RecordedQuestion():
                    self.questions.append(entry)
                case ScreeningSettings():
                    self.settings.append(entry)

    def _version(self) -> tuple[int, ...]:
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return ()
        return status.st_ino, status.st_size, status.st_mtime_ns

    def _parse(self, line: bytes, number: int) -> Entry:
        try:
            values = {"source": "", "ticket": "", "time": ""} | json.loads(line)
            if not (is_newer := values["format"] > FORMAT_VERSION):
                return _entry(values)
        except (ValueError, KeyError, TypeError, AttributeError):
            is_newer = False
        if is_newer:
            raise ValueError(
                f"{self.path} holds marks of format {values['format']}, and this version reads "
                f"format {FORMAT_VERSION}. Upgrade keras-multimodal-zoo."
            )
        raise ValueError(
            f"{self.path}, line {number} is not a mark. Correct or delete that line, or name "
            "another file with --marks. A marked spreadsheet goes to --marked."
        )


def _entry(values: dict[str, Any]) -> Entry:
    kind = Mark if "text" in values else RecordedQuestion if "id" in values else ScreeningSettings
    own = {one.name: values[one.name] for one in fields(kind) if one.name in values}
    if kind is Mark:
        own |= {name: encodable(own[name]) for name in own.keys() - {"mark", "parts"}}
        if own["mark"] not in ANSWERS:
            raise ValueError(own["mark"])
    return kind(**own)


def holds_marks(path: Path) -> bool:
    """Whether `path` is a marks file and not a table."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _LINE_START in file.read(len(_LINE_START) + len(BOM_UTF8))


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
