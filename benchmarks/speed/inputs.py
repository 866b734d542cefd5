"""Inputs of any size."""

import numpy as np

from benchmarks.one_class.data import GDELT_TOPICS, gdelt


def headlines(rows: int, topics: tuple[str, ...] = GDELT_TOPICS) -> list[str]:
    """Different texts, each the start of one headline and the end of another."""
    titles = gdelt(False).query("topic in @topics")["text"].to_numpy()
    pairs = np.random.default_rng(rows).choice(titles, (rows, 2))
    return [first[: len(first) // 2] + second[len(second) // 2 :] for first, second in pairs]
