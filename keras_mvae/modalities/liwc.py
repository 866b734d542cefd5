"""Word-category shares from a user's own LIWC dictionary."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from keras_mvae.documents.reading import Documents
from keras_zoo_core.tables import decode_text
from keras_zoo_core.words import clean, split_words

# LIWC 2007 makes a few categories depend on nearby words: "(02 134)125/464", "<of>131/125".
_CONDITIONAL = re.compile(r"(?:\([^)]*\)|<[^>]*>)\d+/?")


@dataclass(frozen=True)
class LiwcDictionary:
    """`entries` maps a word, or a prefix that ends in "*", to positions in `categories`."""

    categories: list[str]
    entries: dict[str, list[int]]
    name: ClassVar[str] = "liwc"
    kind: ClassVar[str] = "measures"

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> "LiwcDictionary":
        """Read a `.dic` file. Phrases are skipped; a conditional entry takes its usual category."""
        text = decode_text(Path(path).read_bytes(), path)
        lines = [(n, line.strip()) for n, line in enumerate(text.splitlines(), 1) if line.strip()]
        marks = [index for index, (_, line) in enumerate(lines) if line == "%"]
        if len(marks) < 2 or marks[1] == marks[0] + 1:
            raise ValueError(
                f"`liwc` must be a .dic file that lists its categories between two lines of '%'. "
                f"Received: {path}, which has no such list."
            )
        header = [line.split() for _, line in lines[marks[0] + 1 : marks[1]]]
        positions = {fields[0].lstrip("0"): index for index, fields in enumerate(header)}
        entries: dict[str, list[int]] = {}
        for number, line in lines[marks[1] + 1 :]:
            word, *rest = line.split("\t" if "\t" in line else None)
            ids = [field.lstrip("0") for field in _CONDITIONAL.sub("", " ".join(rest)).split()]
            if unknown := set(ids) - set(positions):
                raise ValueError(
                    f"`liwc` may use only the categories that it lists. Received: {min(unknown)!r} "
                    f"on line {number} of {path}. Add it to the list, or correct the line."
                )
            word = clean(word).lower()
            entries[word] = sorted({*entries.get(word, ()), *(positions[key] for key in ids)})
        return cls([" ".join(fields[1:]) for fields in header], entries)

    def _categories_of(self, word: str) -> list[int]:
        prefixes = (f"{word[:length]}*" for length in range(min(len(word), 40), 0, -1))
        return next((self.entries[key] for key in (word, *prefixes) if key in self.entries), [])

    def read(self, documents: Documents) -> np.ndarray:
        texts = [text.lower().replace("’", "'") for text in documents.texts]
        return np.sqrt(self.shares(split_words(texts)))

    def shares(self, texts: list[list[str]]) -> np.ndarray:
        """For each list of lower-case words, the share of them in each category."""
        shares = np.zeros((len(texts), len(self.categories)), np.float32)
        known: dict[str, list[int]] = {}
        for row, words in zip(shares, texts, strict=True):
            known.update({word: self._categories_of(word) for word in set(words).difference(known)})
            hits = np.array([category for word in words for category in known[word]], int)
            row[:] = np.bincount(hits, minlength=len(row)) / max(len(words), 1)
        return shares
