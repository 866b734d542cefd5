"""Language-neutral measures of how a text is written."""

import numpy as np

from keras_mvae.documents.reading import Documents
from keras_mvae.modalities.ngrams import word_counts
from keras_zoo_core.words import Characters, Kind

_SHARES = [kind for kind in Kind if kind not in (Kind.LOWER, Kind.SPACE)]
STYLE_MEASURES = (
    "log_words",
    "log_word_length",
    "log_sentence_length",
    *(f"{kind.name.lower()}_share" for kind in _SHARES),
    "repeated_mark_share",
    "short_word_share",
    "long_word_share",
    "capitalised_word_share",
    "upper_case_word_share",
    "number_share",
    "repeated_word_share",
    "opens_with_capital",
    "closes_with_mark",
)


class Style:
    """Lengths, punctuation and case."""

    name, kind = "linguistic", "measures"

    def read(self, documents: Documents) -> np.ndarray:
        return style_measures(documents.characters)


def sentence_counts(characters: Characters, unspaced_ends: str = "。！？") -> np.ndarray:
    """A sentence ends at a mark before a space. Chinese and Japanese marks need no space."""
    kinds = characters.kinds
    is_end = (kinds >= Kind.STOP) & (kinds <= Kind.QUESTION)
    needs_no_space = np.isin(characters.codes[:-1], [ord(mark) for mark in unspaced_ends])
    ends = is_end[:-1] & ((kinds[1:] == Kind.SPACE) | (needs_no_space & ~is_end[1:]))
    return np.maximum(np.bincount(characters.owner[1:][ends], minlength=characters.count), 1)


def style_measures(characters: Characters) -> np.ndarray:
    """Return (texts, len(STYLE_MEASURES)). Shares are square roots, which evens their variance."""
    count, kinds, owner = characters.count, characters.kinds, characters.owner
    starts, stops = characters.word_spans
    word_owner, word_lengths = characters.word_owner, stops - starts

    def over_words(values: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(word_owner, values, count)

    by_kind = np.bincount(owner * len(Kind) + kinds, minlength=count * len(Kind)).reshape(count, -1)
    is_repeated = (kinds[1:] > Kind.SPACE) & (kinds[1:] == kinds[:-1])
    repeated_marks = np.bincount(owner[1:][is_repeated], minlength=count)
    capitalised = kinds[starts] == Kind.UPPER
    upper_case = capitalised & (kinds[stops - 1] == Kind.UPPER) & (word_lengths > 1)
    words = over_words()
    divisor = np.maximum(words, 1)
    distinct = np.diff(word_counts(characters).indptr)

    sizes = [words, over_words(word_lengths) / divisor, words / sentence_counts(characters)]
    of_characters = np.column_stack([by_kind[:, _SHARES], repeated_marks])
    of_words = [
        over_words(word_lengths <= 2),
        over_words(word_lengths >= 8),
        over_words(capitalised),
        over_words(upper_case),
        over_words(kinds[starts] == Kind.DIGIT),
        words - distinct,
    ]
    closing_space = np.cumsum(characters.lengths + 2) - 1
    first, last = kinds[closing_space - characters.lengths], kinds[closing_space - 1]
    return np.hstack(
        [
            np.log1p(np.column_stack(sizes)),
            np.sqrt(of_characters / np.maximum(characters.lengths, 1)[:, None]),
            np.sqrt(np.column_stack(of_words) / divisor[:, None]),
            np.column_stack([first == Kind.UPPER, last > Kind.SPACE]),
        ]
    ).astype(np.float32)
