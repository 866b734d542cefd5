"""The words that carry a text's content, and those that weighed most in its score."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import stopwords

from keras_zoo_core.words import Characters, Kind, split_words, text_batches

_WORDS_SHOWN = 5
_MOST_WORDS_TRIED = 60
_MISSING_FROM_ENGLISH = ("can", "will", "may", "might", "must", "shall", "also", "just", "us")


@cache
def _languages_of() -> dict[str, frozenset[str]]:
    """For each function word, the languages that have it."""
    found: dict[str, set[str]] = {word: {"english"} for word in _MISSING_FROM_ENGLISH}
    for language in stopwords.languages():
        for word in stopwords.get_stopwords(language):
            found.setdefault(word, set()).add(language)
    return {word: frozenset(languages) for word, languages in found.items()}


@cache
def _is_unspaced(character: str) -> bool:
    return bool(Characters([character]).kinds[1] == Kind.IDEOGRAPH)


def _content(text: str, words: list[str]) -> list[str]:
    known = _languages_of()
    votes = Counter(language for word in words for language in known.get(word, ()))
    most = max(votes.values(), default=0)
    languages = {language for language, count in votes.items() if count == most}
    kept = []
    for word, following in zip(words, [*words[1:], " "], strict=False):
        if not languages.isdisjoint(known.get(word, ())):
            continue
        if not _is_unspaced(word[0]):
            if len(word) > 1 and not word.isdigit():
                kept.append(word)
        elif _is_unspaced(following[0]) and following not in known and word + following in text:
            kept.append(word + following)
    return kept


def content_words(texts: Sequence[str]) -> list[list[str]]:
    """Each text's words in lower case, without bare numbers and its language's function words.

    Scripts written without spaces give pairs of characters.

    >>> content_words(["The war is over", "Der Krieg ist vorbei", "送餐速度"])
    [['war'], ['krieg', 'vorbei'], ['送餐', '餐速', '速度']]
    """
    lower = [text.lower().replace("’", "'") for text in texts]
    words = [row for batch in text_batches(lower) for row in split_words(lower[batch])]
    return list(map(_content, lower, words))


def weightiest_words(
    texts: list[str], accepted: np.ndarray, weigh: Callable[[list[str]], np.ndarray]
) -> list[list[str]]:
    """For each text, the words that speak most for its decision when each is scored alone."""
    candidates = [
        [word for word, _ in Counter(words).most_common(_MOST_WORDS_TRIED)]
        for words in content_words(texts)
    ]
    distinct = sorted({word for words in candidates for word in words})
    weight = dict(zip(distinct, weigh(distinct) if distinct else (), strict=True))
    return [
        sorted(words, key=weight.__getitem__, reverse=bool(is_accepted))[:_WORDS_SHOWN]
        for words, is_accepted in zip(candidates, accepted, strict=True)
    ]
