"""Read a zip, a tar or an unpacked folder in one way, within limits."""

import errno
import gzip
import hashlib
import io
import lzma
import re
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import IO, NamedTuple

from tfds_builders.common.errors import SourceError

# OCTCMG unpacks to an estimated 16 GB, Fake.br has 21,610 members, and MMSA's pickle is 367 MB.
MAX_ARCHIVE_BYTES = 64 * 2**30
MAX_MEMBERS = 1_000_000
MAX_FILE_BYTES = 4 * 2**30

_DAMAGE = (
    EOFError,
    RuntimeError,  # An encrypted zip, or one of an unknown kind.
    UnicodeDecodeError,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)


class _Member(NamedTuple):
    name: str
    size: int
    open: Callable[[], IO[bytes]]


def read_members(source: Path, pattern: str) -> Iterator[tuple[re.Match[str], bytes]]:
    """Yield the match and the contents of each file whose path ends with the regex `pattern`."""
    for match, member in _matching(source, pattern):
        require_within(member.size, MAX_FILE_BYTES, f"bytes in {member.name} of {source}")
        with _reporting_damage(source), member.open() as file:
            yield match, file.read()


def read_member(source: Path, name: str) -> bytes:
    """Return the contents of the file `name`, which `source` holds or is."""
    if source.name == name:
        return read_file(source)
    for _, contents in read_members(source, re.escape(name)):
        return contents
    raise SourceError(f"{source} must hold {name}, but does not. Check that it is the right file.")


def read_file(path: Path) -> bytes:
    """Return the contents of one file, decompressed if its name ends in .gz."""
    require_within(path.stat().st_size, MAX_FILE_BYTES, f"bytes in {path}")
    if path.suffix != ".gz":
        return path.read_bytes()
    chunks, size = [], 0
    with _reporting_damage(path), gzip.open(path) as file:
        while chunk := file.read(2**20):
            size += len(chunk)
            require_within(size, MAX_FILE_BYTES, f"unpacked bytes in {path}")
            chunks.append(chunk)
    return b"".join(chunks)


def unpack_members(source: Path, pattern: str, folder: Path) -> list[tuple[re.Match[str], Path]]:
    """Give each matching file a path on disk: its own, or a copy under `folder`."""
    found = []
    for match, member in _matching(source, pattern):
        target = (source if source.is_dir() else folder) / member.name
        if not source.is_dir():
            target.parent.mkdir(parents=True, exist_ok=True)
            with _reporting_damage(source), member.open() as file, target.open("wb") as copy:
                shutil.copyfileobj(file, copy)
        found.append((match, target))
    return found


def digest_members(source: Path, pattern: str) -> str:
    """Return a SHA-256 of the matching files that does not depend on how they are packed."""
    lines = sorted(
        f"{match[0]} {hashlib.sha256(contents).hexdigest()}\n"
        for match, contents in read_members(source, pattern)
    )
    return hashlib.sha256("".join(lines).encode()).hexdigest()


def require_within(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise SourceError(
            f"There may be at most {limit:,} {what}; found {amount:,} or more. "
            "Check that this is the right file."
        )


def _matching(source: Path, pattern: str) -> Iterator[tuple[re.Match[str], _Member]]:
    wanted = re.compile(rf"(?<![^/])(?:{pattern})$")
    with _reporting_damage(source):
        for member in _members(source):
            # macOS adds a "._name" twin to every file that it packs.
            if (match := wanted.search(member.name)) and "/._" not in f"/{member.name}":
                yield match, member


def _members(source: Path) -> Iterator[_Member]:
    if source.is_dir():
        for path in sorted(source.rglob("*")):
            if path.is_file():
                name = path.relative_to(source).as_posix()
                yield _Member(name, path.stat().st_size, partial(io.FileIO, path))
    elif zipfile.is_zipfile(source):
        with zipfile.ZipFile(source) as archive:
            listed = (
                _Member(entry.filename, entry.file_size, partial(archive.open, entry))
                for entry in archive.infolist()
                if not entry.is_dir()
            )
            # A zip lists its members up front, so it is refused before any is read.
            yield from list(_checked(listed, source))
    else:
        with tarfile.open(source) as tar:
            yield from _checked((_tar_member(tar, entry) for entry in tar), source)
            # tarfile stops silently at a damaged header, and before the compression's checksum.
            if tar.fileobj and any(tar.fileobj.read(2**20)):
                raise tarfile.ReadError("data follows the last member")


def _tar_member(tar: tarfile.TarFile, entry: tarfile.TarInfo) -> _Member:
    def open_regular_file() -> IO[bytes]:
        if not entry.isfile() or (file := tar.extractfile(entry)) is None:
            raise SourceError(
                f"{tar.name!s} holds {entry.name}, which is a link or a device and not a plain "
                "file. Use the original archive."
            )
        return file

    return _Member(entry.name + "/" * entry.isdir(), entry.size, open_regular_file)


def _checked(members: Iterator[_Member], source: Path) -> Iterator[_Member]:
    total = 0
    for count, member in enumerate(members, start=1):
        total += member.size
        require_within(count, MAX_MEMBERS, f"members in {source}")
        require_within(total, MAX_ARCHIVE_BYTES, f"unpacked bytes in {source}")
        # Windows rules are the stricter: they know both separators, and drives.
        path = PureWindowsPath(member.name)
        if path.anchor or ".." in path.parts:
            raise SourceError(
                f"{source} holds {member.name}, which points outside the archive's folder. "
                "Use the original archive."
            )
        yield member


@contextmanager
def _reporting_damage(source: Path) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, OSError) as error:
        # A bad offset fails a seek, and decompressors give no code; other codes are the disk's.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        raise SourceError(
            f"{source} is damaged or is not an archive. Delete it and get it again."
        ) from error
