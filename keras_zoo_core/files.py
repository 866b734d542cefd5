"""Writing a file whole or not at all, locks, and folders that only their user can read."""

import errno
import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from filelock import FileLock, SoftFileLock

_DEFAULT_LIMIT_MB = 2000
_PARTIAL = ".partial-"
_TOKEN_LENGTH = 16
_NO_LOCKS = (errno.ENOLCK, errno.EOPNOTSUPP)  # as on some network drives


@contextmanager
def atomic_output(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path, with the same extension, that replaces `path` on success.

    After an error or an interruption, `path` is as it was and the temporary file is gone.
    """
    target = Path(path)
    if target.is_dir():
        raise IsADirectoryError(f"Cannot write {target}: it is a folder. Give a file name.")
    if target.exists() and not target.is_file():
        with naming_failures(path):
            yield target  # A pipe or a device is written to, never replaced.
        return
    suffix = target.suffix
    target = target.resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(
            f"Cannot write {path}: the folder {target.parent} does not exist. Create it first."
        )
    with naming_failures(path), scratch_folder(target.parent) as folder:
        temporary = folder / f"output{suffix}"
        temporary.touch()
        if target.exists():
            shutil.copymode(target, temporary)
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(target)


@contextmanager
def naming_failures(path: str | os.PathLike[str]) -> Iterator[None]:
    """The system's own message for a failed write names no file, or only a temporary one."""
    try:
        yield
    except OSError as error:
        is_about_another_file = error.filename and _PARTIAL not in str(error.filename)
        if error.errno is None or is_about_another_file:
            raise
        raise OSError(error.errno, f"Cannot write {path}: {error.strerror}") from error


@contextmanager
def locked(path: Path, timeout: float = 30) -> Iterator[None]:
    """Keep out other processes that lock `path`. A negative `timeout` waits without end."""
    with ExitStack() as held:
        try:
            held.enter_context(FileLock(f"{path}.lock", timeout))
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
            Path(f"{path}.lock").unlink(missing_ok=True)
            held.enter_context(SoftFileLock(f"{path}.held", timeout))
        yield


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """Yield a private, temporary folder inside `parent` (default: the system's).

    If the process is killed, the next one that needs such a folder there removes it.
    """
    parent = parent or Path(tempfile.gettempdir())
    remove_abandoned(parent)
    folder = parent / f"{_PARTIAL}{secrets.token_hex(_TOKEN_LENGTH // 2)}"
    with _owning(folder):
        # On Windows a file that is moved out of a private folder would stay private.
        folder.mkdir(mode=0o777 if sys.platform == "win32" else 0o700)
        yield folder


@cache  # once for each folder and process, since a cache folder can be very large
def remove_abandoned(parent: Path) -> None:
    """Remove the scratch folders of processes that were killed."""
    for folder in list(parent.glob(_PARTIAL + "[0-9a-f]" * _TOKEN_LENGTH)):
        with suppress(OSError), _owning(folder):  # The lock is refused while its owner lives.
            pass


@contextmanager
def _owning(folder: Path) -> Iterator[None]:
    with locked(folder, timeout=0):
        try:
            yield
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            with suppress(OSError):  # Windows cannot remove an open file.
                Path(f"{folder}.lock").unlink()


def cache_folder() -> Path:
    """The folder named by KERAS_ZOO_CACHE, else keras-multimodal-zoo in the user's cache."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("KERAS_ZOO_CACHE") or user_cache / "keras-multimodal-zoo")


def cache_limit() -> float:
    """The most bytes that each cache of users' data may hold, from KERAS_ZOO_CACHE_MB."""
    given = os.environ.get("KERAS_ZOO_CACHE_MB") or _DEFAULT_LIMIT_MB
    with suppress(ValueError):
        if float(given) >= 0:
            return float(given) * 1e6
    raise ValueError(
        "KERAS_ZOO_CACHE_MB must be a number of megabytes, or 0 to keep nothing of your data on "
        f"disk. Received: {given!r}."
    )


def private_cache(name: str) -> Path:
    """The cache's subfolder `name`, created if need be and closed to other users.

    Raises OSError where that cannot be done, and the caller then works without a cache.
    """
    folder = cache_folder() / name
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if folder.stat().st_mode & 0o077:
        folder.chmod(0o700)
    return folder
