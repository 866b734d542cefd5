"""Made-up texts: common words mixed with the words of a topic."""

import numpy as np

_LETTERS = list("abcdefghijklmnopqrstuvwxyz")


def _words(seed, count):
    rng = np.random.default_rng(seed)
    return ["".join(rng.choice(_LETTERS, rng.integers(3, 9))) for _ in range(count)]


COMMON = _words(99, 200)
TOPICS = [_words(topic, 30) for topic in range(6)]


def texts(topic, count, seed=0, topical=5):
    rng = np.random.default_rng([topic, seed])
    return [
        " ".join(rng.permutation([*rng.choice(TOPICS[topic], topical), *rng.choice(COMMON, 8)]))
        for _ in range(count)
    ]


def others(count, seed=0):
    return [text for topic in range(1, 6) for text in texts(topic, count // 5, seed)]
