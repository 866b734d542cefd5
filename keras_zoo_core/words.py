"""Word splitting, on flat arrays of characters so that NumPy handles many texts at once."""

import sys
import unicodedata
from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import cached_property

import numpy as np

HASH_BASE = np.uint64(0x9E3779B97F4A7C15)
_CHARACTERS_PER_BATCH = 500_000


class Kind(IntEnum):
    LOWER = 0
    UPPER = 1
    DIGIT = 2
    IDEOGRAPH = 3
    SPACE = 4
    STOP = 5
    EXCLAMATION = 6
    QUESTION = 7
    COMMA = 8
    COLON = 9
    QUOTE = 10
    DASH = 11
    BRACKET = 12
    SYMBOL = 13


_MARKS = {
    Kind.STOP: ".。…।۔",
    Kind.EXCLAMATION: "!¡！",
    Kind.QUESTION: "?¿？؟",
    Kind.COMMA: ",，、،",
    Kind.COLON: ":;：；؛",
    Kind.QUOTE: "\"'`´",
}
_CATEGORIES = {
    **dict.fromkeys(["Ll", "Lm", "Lo", "Mn", "Mc"], Kind.LOWER),
    **dict.fromkeys(["Lu", "Lt"], Kind.UPPER),
    **dict.fromkeys(["Pi", "Pf"], Kind.QUOTE),
    **dict.fromkeys(["Ps", "Pe"], Kind.BRACKET),
    "Nd": Kind.DIGIT,
    "Pd": Kind.DASH,
}
# Filled as characters are met: describing all of Unicode takes a second.
_KINDS = np.full(sys.maxunicode + 1, -1, np.int8)
_LOWER_CASE = np.zeros(sys.maxunicode + 1, np.uint32)


def _kind(character: str) -> Kind:
    if character.isspace():
        return Kind.SPACE
    for kind, marks in _MARKS.items():
        if character in marks:
            return kind
    if unicodedata.name(character, "").startswith(("CJK", "HIRAGANA", "KATAKANA", "THAI CHAR")):
        return Kind.IDEOGRAPH
    return _CATEGORIES.get(unicodedata.category(character), Kind.SYMBOL)


def clean(text: str) -> str:
    """Remove differences that come from how a file was saved: line ends, spacing, accent form."""
    return " ".join(unicodedata.normalize("NFC", text.replace("\ufeff", "")).split())


def extended(hashes: np.ndarray, words: np.ndarray) -> np.ndarray:
    """The hashes of phrases that have one more word."""
    return (hashes ^ (hashes >> np.uint64(29))) * HASH_BASE + words


def text_batches(texts: Sequence[str], max_rows: int = 4_096) -> Iterator[slice]:
    """Runs of texts whose `Characters` take little memory."""
    start = size = 0
    for stop, text in enumerate(texts, 1):
        size += len(text)
        if size >= _CHARACTERS_PER_BATCH or stop - start == max_rows or stop == len(texts):
            yield slice(start, stop)
            start, size = stop, 0


class Characters:
    """The characters of some texts end to end, each text between two spaces.

    A word is a run of letters and digits, which may have `joiners` inside it. In scripts written
    without spaces, each character is a word.
    """

    def __init__(self, texts: Sequence[str], joiners: str = "") -> None:
        self.count, self.joiners = len(texts), joiners
        self.lengths = np.array([len(text) for text in texts], np.int64)
        self.joined = f" {'  '.join(texts)} "
        self.codes = np.frombuffer(self.joined.encode("utf-32-le"), np.uint32)
        self.owner = np.repeat(np.arange(self.count, dtype=np.int32), self.lengths + 2)

    @cached_property
    def kinds(self) -> np.ndarray:
        kinds = _KINDS.take(self.codes)
        unknown = np.unique(self.codes[kinds < 0])
        for code in unknown:
            _LOWER_CASE[code] = ord(chr(code).lower()[0])
            _KINDS[code] = _kind(chr(code))
        return _KINDS.take(self.codes) if len(unknown) else kinds

    @cached_property
    def word_spans(self) -> tuple[np.ndarray, np.ndarray]:
        """Where each word starts and stops."""
        in_run = self.kinds <= Kind.DIGIT
        if self.joiners:
            is_joiner = np.isin(self.codes[1:-1], [ord(mark) for mark in self.joiners])
            in_run[1:-1] |= is_joiner & in_run[:-2] & in_run[2:]
        alone = self.kinds[1:-1] == Kind.IDEOGRAPH
        starts = (in_run[1:-1] & ~in_run[:-2]) | alone
        ends = (in_run[1:-1] & ~in_run[2:]) | alone
        return np.flatnonzero(starts) + 1, np.flatnonzero(ends) + 2

    @cached_property
    def word_owner(self) -> np.ndarray:
        return self.owner[self.word_spans[0]]

    @cached_property
    def word_hashes(self) -> np.ndarray:
        """A 64-bit hash of each word in lower case, the same on every machine."""
        starts, stops = self.word_spans
        if not len(starts):
            return np.zeros(0, np.uint64)
        lengths = stops - starts
        offsets = np.cumsum(lengths) - lengths
        place = np.arange(lengths.sum()) - np.repeat(offsets, lengths)
        letters = _LOWER_CASE[self.codes[np.repeat(starts, lengths) + place]]
        powers = np.cumprod(np.full(lengths.max(), HASH_BASE))
        return np.add.reduceat(letters * powers[place], offsets)


def split_words(texts: Sequence[str], joiners: str = "'’") -> list[list[str]]:
    """Each text's words, with their case kept.

    >>> split_words(["Don't go!", "很好"])
    [["Don't", 'go'], ['很', '好']]
    """
    words: list[list[str]] = [[] for _ in texts]
    if words:
        characters = Characters(texts, joiners)
        starts, stops = (places.tolist() for places in characters.word_spans)
        for owner, start, stop in zip(characters.word_owner.tolist(), starts, stops, strict=True):
            words[owner].append(characters.joined[start:stop])
    return words
