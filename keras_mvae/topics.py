"""Sorting a pile into groups of similar texts, and naming, listing and placing them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import CountVectorizer

from keras_mvae.scoring.words import content_words

_MOST_TOPICS, _COLUMNS = 12, 4
_TEXTS_PER_TOPIC = 15
_MOST_WEIGHT = 10
_WORDS_IN_A_NAME, _WORDS_TRIED, _STEM = 3, 12, 4
_CHARACTERS_READ, _TEXTS_READ, _TYPICAL_TEXTS = 2_000, 500, 3


def find_topics(latent: np.ndarray, is_match: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The group of each row by k-means, and the centre of each group.

    Rare matches together weigh as much as an average group, and so get their own if they are alike.
    """
    count = min(_MOST_TOPICS, len(latent) // _TEXTS_PER_TOPIC + 1, len(np.unique(latent, axis=0)))
    weight = np.clip(len(latent) / count / max(is_match.sum(), 1), 1, _MOST_WEIGHT)
    clusters = KMeans(count, n_init=4, random_state=0).fit(
        latent, sample_weight=np.where(is_match, weight, 1)
    )
    used, topics = np.unique(clusters.labels_, return_inverse=True)
    return topics, clusters.cluster_centers_[used]


def topic_places(centres: np.ndarray) -> np.ndarray:
    """A cell of a grid for each group, such that similar groups are neighbours where possible."""
    cells = np.column_stack(np.divmod(np.arange(len(centres)), _COLUMNS))[:, ::-1] * [1.0, -1.0]
    if len(centres) < 3:
        return cells
    plane = np.linalg.svd(centres - centres.mean(axis=0), full_matrices=False).U[:, :2]
    return cells[linear_sum_assignment(plane @ cells[:, : plane.shape[1]].T, maximize=True)[1]]


def topic_names(texts: Sequence[str], topics: np.ndarray) -> list[list[str]]:
    """For each group, the words that are frequent in it and rare in the others, best first."""
    words = content_words([text[:_CHARACTERS_READ] for text in texts])
    if not any(words):
        return [[] for _ in range(topics.max() + 1)]
    vectorizer = CountVectorizer(analyzer=list, binary=True)
    has_word = vectorizer.fit_transform(words)
    members = np.eye(topics.max() + 1)[topics]
    counts, sizes = (has_word.T @ members).T, members.sum(axis=0)[:, None]
    inside = counts / sizes
    outside = (counts.sum(axis=0) - counts + 1) / (len(texts) - sizes + 1)
    weights = inside * np.log(np.maximum(inside / outside, 1)) * (counts > 1)
    vocabulary = vectorizer.get_feature_names_out()
    return [
        _varied([vocabulary[word] for word in np.argsort(-own)[:_WORDS_TRIED] if own[word] > 0])
        for own in weights
    ]


def topic_table(
    texts: Sequence[str], topics: np.ndarray, sizes: np.ndarray, typicality: np.ndarray
) -> pd.DataFrame:
    """Each group's size, words and most typical texts. A text stands for `sizes` rows."""
    rows = pd.DataFrame({"group": topics, "size": sizes, "text": pd.Series(texts, dtype=object)})
    read = rows.groupby("group").head(_TEXTS_READ)
    places = np.unique(read["group"], return_inverse=True)[1]
    names = topic_names(read["text"].tolist(), places) if len(read) else []
    groups = rows.iloc[np.argsort(-typicality, kind="stable")].groupby("group")
    table = groups[["size"]].sum()
    return table.assign(
        words=[", ".join(words) for words in names],
        typical=[own["text"].head(_TYPICAL_TEXTS).tolist() for _, own in groups],
    )


def _varied(words: list[str]) -> list[str]:
    """The first few, without a second form of a word or overlapping pairs of Chinese characters."""
    chosen, seen = [], set[str]()
    for word in words:
        stems = set(word) if len(word) == 2 and not word.isascii() else {word[:_STEM]}
        if seen.isdisjoint(stems):
            chosen.append(word)
            seen |= stems
    return chosen[:_WORDS_IN_A_NAME]
