"""Vectors on disk, keyed by the hash of their text.

SQLite's transactions make it safe against interruption and several processes at once.
"""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

import numpy as np

from keras_zoo_core.files import cache_folder

_LOCK_TIMEOUT_SECONDS = 600


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16).digest()


class VectorCache:
    """One file for each `identity`, a string that changes whenever the vectors would."""

    def __init__(self, identity: str) -> None:
        self.path = cache_folder() / "embeddings" / f"{_digest(identity).hex()}.sqlite"

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        # Vectors reveal much of their text, so other users may not read them.
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self.path, _LOCK_TIMEOUT_SECONDS)) as database, database:
                database.execute(
                    "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)"
                )
                yield database
        except sqlite3.DatabaseError as error:
            raise OSError(
                f"Cannot use the embedding cache {self.path}: {error}. Delete that file, "
                "or set KERAS_ZOO_CACHE to a writable folder with free space."
            ) from error

    def read(self, texts: Iterable[str]) -> dict[str, np.ndarray]:
        """The vectors of those texts that are stored."""
        found = {}
        with self._transaction() as database:
            for text in texts:
                query = database.execute("SELECT vector FROM vectors WHERE key=?", [_digest(text)])
                if row := query.fetchone():
                    found[text] = np.frombuffer(row[0], "<f4")
        return found

    def write(self, vectors: dict[str, np.ndarray]) -> None:
        rows = [(_digest(text), row.astype("<f4").tobytes()) for text, row in vectors.items()]
        with self._transaction() as database:
            database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
