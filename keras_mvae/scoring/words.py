"""Which of a document's words weighed most."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from keras_zoo_core.words import Characters

_WORDS_SHOWN = 5
_MAX_WORDS_TRIED = 200


def weightiest_words(
    texts: list[str], accepted: np.ndarray, weigh: Callable[[list[str]], np.ndarray]
) -> list[list[str]]:
    """For each text, the words that speak most for its decision when each is scored alone."""
    candidates = []
    for text in texts:
        spans = zip(*Characters([text]).word_spans, strict=True)
        counts = Counter(text[start - 1 : stop - 1].lower() for start, stop in spans)
        candidates.append([word for word, _ in counts.most_common(_MAX_WORDS_TRIED)])
    distinct = sorted({word for words in candidates for word in words})
    weight = dict(zip(distinct, weigh(distinct) if distinct else (), strict=True))
    return [
        sorted(words, key=weight.__getitem__, reverse=bool(is_accepted))[:_WORDS_SHOWN]
        for words, is_accepted in zip(candidates, accepted, strict=True)
    ]
