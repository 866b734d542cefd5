"""A pile as records: each text together with its duplicates."""

import hashlib
from dataclasses import dataclass
from typing import Self

import numpy as np

from keras_mvae.documents.duplicates import standing_rows
from keras_mvae.documents.reading import Documents


@dataclass(frozen=True)
class Records:
    """Records are numbered by their texts' hashes, so that the rows' order does not matter."""

    of_rows: np.ndarray  # each row's record
    rows: np.ndarray  # the row that stands for each record
    keys: np.ndarray  # the hash of each record's text
    sizes: np.ndarray  # each record's number of rows; 0 for a blank row
    known: np.ndarray  # 1 for a record that is an example, 0 for a counter-example, or NaN

    @classmethod
    def of(cls, pile: Documents, numbers: np.ndarray, known: np.ndarray) -> Self:
        """From each row's `record_numbers` and known label."""
        rows, of_rows = np.unique(standing_rows(pile.texts, numbers), return_inverse=True)
        keys = (Documents(pile.texts, {}) if pile.columns else pile).keys[rows]
        order = np.argsort(keys, kind="stable")
        rows, of_rows = rows[order], np.argsort(order)[of_rows]
        sizes = np.bincount(of_rows, ~pile.is_blank, len(rows)).astype(np.int64)
        return cls(of_rows, rows, keys[order], sizes, known[rows])

    @property
    def is_open(self) -> np.ndarray:
        """Whether each record is left to the model or to a reader."""
        return np.isnan(self.known) & (self.sizes > 0)

    def fingerprint(self, among: np.ndarray | bool = True) -> str:
        """A short hash of all records, or of those `among` a mask."""
        keys = self.keys[(self.sizes > 0) & among]
        return hashlib.blake2b(keys.tobytes(), digest_size=4).hexdigest()
