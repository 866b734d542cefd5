"""Inputs of any size."""

import numpy as np
import pandas as pd

from benchmarks.one_class.data import GDELT_TOPICS, gdelt
from benchmarks.sentiment.data import mosi_standard


def vectors(rows: int, width: int = 512, seed: int = 0) -> np.ndarray:
    """Made-up embeddings in a dozen loose clusters."""
    centres = np.random.default_rng(0).normal(size=(12, width))
    rng = np.random.default_rng(seed + 1)
    return ((rng.choice(centres, rows) + 2 * rng.normal(size=(rows, width))) / 50).astype("float32")


def headlines(rows: int, topics: tuple[str, ...] = GDELT_TOPICS) -> list[str]:
    """Different texts, each the start of one headline and the end of another."""
    titles = gdelt(False).query("topic in @topics")["text"].to_numpy()
    pairs = np.random.default_rng(rows).choice(titles, (rows, 2))
    return [first[: len(first) // 2] + second[len(second) // 2 :] for first, second in pairs]


def utterances(rows: int) -> pd.DataFrame:
    """MOSI's acoustic features, repeated under new speaker names."""
    table = mosi_standard()[0].drop(columns="text")
    copy, row = np.divmod(np.arange(rows), len(table))
    return table.iloc[row].assign(speaker=lambda rows: rows.speaker + copy.astype(str))
