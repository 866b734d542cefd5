"""Vectors on disk, in one SQLite file of limited size that several processes may share."""

import hashlib
import sqlite3
import warnings
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress

import numpy as np

from keras_zoo_core.files import cache_folder, cache_limit, private_cache

_LOCK_TIMEOUT_SECONDS = 30
_KEYS_PER_QUERY = 5000
_COLUMNS = "age, key, checksum, vector"
_PAGE_BYTES = 1 << 15  # A default page of 4 kB holds only one vector of 3 kB.
_NEW_FILE = f"PRAGMA page_size = {_PAGE_BYTES}; PRAGMA auto_vacuum = FULL;"
# Each row has a checksum, so writes need not wait for the disk.
_SETUP = """
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS vectors (
        age INTEGER PRIMARY KEY, key BLOB UNIQUE, checksum INTEGER, vector BLOB
    );
"""


def _used_bytes(database: sqlite3.Connection) -> int:
    query = "SELECT page_count - freelist_count FROM pragma_page_count, pragma_freelist_count"
    return database.execute(query).fetchone()[0] * _PAGE_BYTES


def _ages(database: sqlite3.Connection) -> tuple[int, int]:
    """The numbers of the oldest and newest rows, or zeros if there are none."""
    oldest, newest = database.execute(
        "SELECT (SELECT min(age) FROM vectors), (SELECT max(age) FROM vectors)"
    ).fetchone()
    return oldest or 0, newest or 0


def _is_damage(error: Exception) -> bool:
    """Whether the file's content is at fault, and not a lock, a permission or a full disk."""
    if isinstance(error, sqlite3.OperationalError):
        return getattr(error, "sqlite_errorname", "SQLITE_ERROR") == "SQLITE_ERROR"
    return not isinstance(error, OSError)


class VectorCache:
    """The vectors of one `identity`, a string that changes whenever they would.

    A damaged file is started afresh. One that cannot be used gives a warning, and acts as empty.
    """

    def __init__(self, identity: str) -> None:
        self._salt = hashlib.blake2b(identity.encode(), digest_size=32).digest()
        self._limit = cache_limit()
        self._path = cache_folder() / "embeddings" / "vectors.db"
        self._usable = self._limit > 0

    def _key(self, text: str) -> bytes:
        return hashlib.blake2b(self._salt + text.encode(), digest_size=16).digest()

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        private_cache(self._path.parent.name)
        is_new = not self._path.exists()
        if is_new:
            self._path.touch(0o600)
        with closing(sqlite3.connect(self._path, _LOCK_TIMEOUT_SECONDS)) as database, database:
            database.executescript(_NEW_FILE + _SETUP if is_new else _SETUP)
            yield database

    @contextmanager
    def _harmless(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error, UnicodeError) as error:
            if _is_damage(error):
                with suppress(OSError):
                    self._path.unlink(missing_ok=True)
                    return
            self._usable = False
            warnings.warn(
                f"Going on without the embedding cache in {self._path.parent}: {error}. "
                "KERAS_ZOO_CACHE names another folder for it.",
                stacklevel=1,
            )

    def read(self, texts: Iterable[str]) -> dict[str, np.ndarray]:
        """The vectors of those texts that are stored."""
        found: dict[str, np.ndarray] = {}
        if not self._usable:
            return found
        text_of = {self._key(text): text for text in texts}
        keys, at_risk = list(text_of), []
        with self._harmless(), self._database() as database:
            oldest, newest = _ages(database)
            safe_from = (oldest + newest) / 2 if _used_bytes(database) > self._limit / 2 else 0
            for start in range(0, len(keys), _KEYS_PER_QUERY):
                some = keys[start : start + _KEYS_PER_QUERY]
                query = f"SELECT {_COLUMNS} FROM vectors WHERE key IN ({','.join('?' * len(some))})"
                for age, key, checksum, vector in database.execute(query, some):
                    is_whole = key in text_of and isinstance(vector, bytes)
                    if is_whole and checksum == zlib.crc32(key + vector):
                        found[text_of[key]] = np.frombuffer(vector, "<f4")
                        if age < safe_from:
                            at_risk.append(text_of[key])
        # The oldest rows are evicted first, so those that are still in use are written anew.
        self.write({text: found[text] for text in at_risk})
        return found

    def write(self, vectors: dict[str, np.ndarray]) -> None:
        if not (self._usable and vectors):
            return
        pairs = ((self._key(text), row.astype("<f4").tobytes()) for text, row in vectors.items())
        rows = ((key, zlib.crc32(key + vector), vector) for key, vector in pairs)
        with self._harmless(), self._database() as database:
            database.executemany("REPLACE INTO vectors VALUES (NULL, ?, ?, ?)", rows)
            self._evict(database)

    def _evict(self, database: sqlite3.Connection) -> None:
        while _used_bytes(database) > self._limit and (ages := _ages(database))[1]:
            oldest, newest = ages
            last = oldest + (newest - oldest) // 50
            if not database.execute("DELETE FROM vectors WHERE age <= ?", [last]).rowcount:
                raise sqlite3.DatabaseError("its rows are out of order")
