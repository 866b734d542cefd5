"""Writing a file whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_output(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path, with the same extension, that replaces `path` on success.

    After an error or an interruption, `path` is as it was and the temporary file is gone.
    """
    target = Path(path)
    if target.is_dir():
        raise IsADirectoryError(f"Cannot write {target}: it is a folder. Give a file name.")
    if target.exists() and not target.is_file():
        yield target  # A pipe or a device is written to, never replaced.
        return
    suffix = target.suffix
    target = target.resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(
            f"Cannot write {path}: the folder {target.parent} does not exist. Create it first."
        )
    temporary = target.with_name(f".partial-{secrets.token_hex(8)}{suffix}")
    try:
        temporary.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, temporary)
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def cache_folder() -> Path:
    """The folder named by KERAS_ZOO_CACHE, else keras-multimodal-zoo in the user's cache."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("KERAS_ZOO_CACHE") or user_cache / "keras-multimodal-zoo")
