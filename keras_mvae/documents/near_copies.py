"""Groups of near-copies: one text with boilerplate, a reference number or a retweet mark added.

They are a guess, which also joins "has arrived" to "has not arrived". So they only keep a text's
copies out of the training that it is held out from, and never share a mark or a score.
"""

import re
from collections.abc import Sequence
from zlib import crc32

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from keras_zoo_core.words import Characters, Kind, clean, extended, text_batches

_LINKS_AND_HANDLES = re.compile(r"https?://\S+|RT @\w+|@\w+")
# What two near-copies have in common, as a part of the shorter one and of the longer one.
_OF_SHORTER, _OF_LONGER = 0.8, 0.35


def near_copy_groups(texts: Sequence[str]) -> np.ndarray:
    """For each text, the row of its group's shortest text, whatever the order of the rows.

    Texts are compared by their phrases of two and three words, without case, punctuation, numbers
    and links. A phrase that many texts have counts for less, so a shared template does not make
    two texts copies, and boilerplate does not hide that they are. Each text is compared with one
    other only, so time and memory grow with the number of words.

    >>> near_copy_groups(["RT @ann: the bridge is shut", "No news", "The bridge is shut. #41"])
    array([2, 1, 2])
    """
    if not len(texts):
        return np.zeros(0, np.int64)
    texts = [clean(text) for text in texts]
    order = np.array(sorted(range(len(texts)), key=lambda row: (len(texts[row]), texts[row])))
    phrases, wordings = _phrases([texts[row] for row in order])
    wording_of = pd.factorize(wordings)[0]
    distinct = np.unique(wording_of, return_index=True)[1]
    components = _linked(phrases[distinct])[wording_of]
    groups = np.empty(len(texts), np.int64)
    groups[order] = order[np.unique(components, return_index=True)[1]][components]
    return groups


def _phrases(texts: list[str]) -> tuple[sparse.csr_array, np.ndarray]:
    """Which phrases each text has, and a hash of its whole wording."""
    rows, hashes, wordings = [], [], np.zeros(len(texts), np.uint64)
    for batch in text_batches(texts):
        characters = Characters([_LINKS_AND_HANDLES.sub(" ", text) for text in texts[batch]])
        starts, stops = characters.word_spans
        digits = np.cumsum(characters.kinds == Kind.DIGIT, dtype=np.int32)
        kept = digits[stops - 1] == digits[starts - 1]
        words, owner = characters.word_hashes[kept], characters.word_owner[kept] + batch.start
        phrases = words
        for extra in 1, 2:
            phrases = extended(phrases[:-1], words[extra:])
            within_text = owner[extra:] == owner[:-extra]
            rows.append(owner[extra:][within_text])
            hashes.append(phrases[within_text])
            np.add.at(wordings, rows[-1], extended(hashes[-1], hashes[-1]))
    for row in np.flatnonzero(wordings == 0):  # under two words: a copy only of the same text
        wordings[row] = crc32(texts[row].lower().encode())
    columns, known = pd.factorize(np.concatenate(hashes))
    places = np.concatenate(rows), columns.astype(np.int32)
    counts = sparse.csr_array((np.ones(len(columns), np.float32), places), (len(texts), len(known)))
    return counts.sign(), wordings


def _linked(phrases: sparse.csr_array) -> np.ndarray:
    """A group number for each row. Rows come shortest first."""
    count = phrases.shape[0]
    frequency = np.bincount(phrases.indices, minlength=phrases.shape[1])
    weights = np.maximum(frequency - 1, 1).astype(np.float32) ** -0.5
    candidates = _likeliest_originals(phrases, weights)
    common = phrases * phrases[candidates]
    is_copy = np.ones(count, bool)
    for measure, of_longer in (weights, _OF_LONGER), (np.ones_like(weights), 0):
        sizes, shared = phrases @ measure, common @ measure
        shorter, longer = np.sort([sizes, sizes[candidates]], axis=0)
        is_copy &= (shared >= _OF_SHORTER * shorter) & (shared >= of_longer * longer)
    links = np.ones(is_copy.sum()), (np.flatnonzero(is_copy), candidates[is_copy])
    return connected_components(sparse.coo_array(links, (count, count)), directed=False)[1]


def _likeliest_originals(phrases: sparse.csr_array, weights: np.ndarray) -> np.ndarray:
    """Each phrase votes for the first row that has it. A row with no votes gets itself."""
    best = np.arange(phrases.shape[0], dtype=np.int32)
    owner = np.repeat(best, np.diff(phrases.indptr))
    first = np.full(phrases.shape[1], len(best), np.int32)
    np.minimum.at(first, phrases.indices, owner)
    votes_cast = first[phrases.indices] < owner
    voters = phrases.indices[votes_cast]
    places = owner[votes_cast], first[voters]
    votes = sparse.csr_array((weights[voters] ** 2, places), (len(best), len(best))).tocoo()
    most = np.zeros(len(best), np.float32)
    np.maximum.at(most, votes.row, votes.data)
    wins = votes.data == most[votes.row]
    np.minimum.at(best, votes.row[wins], votes.col[wins])
    return best
