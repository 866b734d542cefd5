"""A pile as the texts that a reader would tell apart."""

import hashlib
from dataclasses import dataclass
from typing import Self

import numpy as np

from keras_mvae.documents.near_copies import near_copy_groups
from keras_mvae.documents.reading import Documents


@dataclass(frozen=True)
class Pile:
    """A group is a text with its near-copies. Groups' numbers do not depend on the rows' order."""

    groups: np.ndarray  # of each row
    rows: np.ndarray  # the row that stands for each group
    sizes: np.ndarray  # each group's number of rows; 0 for the blank ones
    fingerprint: str

    @classmethod
    def of(cls, texts: list[str]) -> Self:
        documents = Documents(texts, {})
        originals = near_copy_groups(texts)
        keys, groups = np.unique(documents.keys[originals], return_inverse=True)
        rows = np.empty(len(keys), np.int64)
        rows[groups] = originals
        sizes = np.bincount(groups, ~documents.is_blank)
        fingerprint = hashlib.blake2b(keys[sizes > 0].tobytes(), digest_size=4).hexdigest()
        return cls(groups, rows, sizes, fingerprint)

    @property
    def is_blank(self) -> np.ndarray:
        return self.sizes[self.groups] == 0
