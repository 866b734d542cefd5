"""How a corpus becomes training examples, a pile and a test set."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks.one_class import data
from benchmarks.one_class.data import sample


def _shuffle_key(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()


@dataclass
class Fold:
    """`rest` has a `label` column; `interest` and `pile` do not."""

    interest: pd.DataFrame
    rest: pd.DataFrame
    has_pile: bool = True

    def __post_init__(self) -> None:
        self.interest = inputs(self.interest)
        # A shuffle that keeps a text's place from fold to fold, so that subsamples overlap.
        self.rest = self.rest.sort_values("text", key=lambda texts: texts.map(_shuffle_key))

    @property
    def pile(self) -> pd.DataFrame:
        return inputs(self.rest.iloc[: len(self.rest) // 2])

    @property
    def test(self) -> pd.DataFrame:
        return self.rest.iloc[len(self.rest) // 2 :] if self.has_pile else self.rest


def inputs(table: pd.DataFrame) -> pd.DataFrame:
    return table.drop(columns=["label", "topic", "split"], errors="ignore")


def inverted_folds(table: pd.DataFrame, examples: int, folds: int = 10) -> Iterator[Fold]:
    """Train on `examples` rows of one fold of the interest class; test on all other rows.

    In a subsample, a fold can be smaller than `examples`. It then runs on into the next.
    """
    interest = sample(table[table["label"] == 1], len(table))
    size = len(interest) // folds
    for fold in range(folds):
        own = interest.iloc[(fold * size + np.arange(max(size, examples))) % len(interest)]
        yield Fold(own.head(examples), table.drop(own.index))


def by_date(events: pd.DataFrame, examples: int = 60, later: int = 900) -> Iterator[Fold]:
    """For each topic: its oldest events, against as many others' as its own later ones."""
    topics = dict(list(events.groupby("topic")))
    recent = {topic: sample(rows.iloc[examples:], later) for topic, rows in topics.items()}
    for topic in data.GDELT_TOPICS:
        others = [rows.head(later // 9) for name, rows in recent.items() if name != topic]
        rest = pd.concat([recent[topic].assign(label=1), pd.concat(others).assign(label=0)])
        yield Fold(topics[topic].head(examples), rest)


def masked(events: pd.DataFrame) -> pd.DataFrame:
    """Events with every topic word taken out."""
    pattern = rf"(?i)\b(?:{'|'.join(data.GDELT_TOPICS)})\b"
    return events.assign(text=events["text"].str.replace(pattern, "", regex=True))


def _sms_folds(dev: bool) -> Iterator[Fold]:
    table = data.sms(dev)
    for seed in range(5):
        interest = sample(table[table["label"] == 1], 700 if dev else 1000, seed)
        yield Fold(interest, table.drop(interest.index))


def _bbc_folds(dev: bool) -> Iterator[Fold]:
    train = data.bbc("train")
    if not dev:
        yield Fold(train, data.bbc("test"), has_pile=False)
        return
    # The official test set stays unseen: each training section in turn plays the anomaly.
    train = sample(train, 600)
    for topic in sorted(set(train["topic"])):
        table = train.assign(label=(train["topic"] != topic).astype(int))
        interest = table[table["label"] == 1].head(330)
        yield Fold(interest, table.drop(interest.index), has_pile=False)


def _newsgroup_folds(dev: bool) -> Iterator[Fold]:
    posts = data.newsgroups(dev)
    test = sample(posts[posts["split"] == "test"], 1500)
    for topic, train in posts[posts["split"] == "train"].groupby("topic"):
        labelled = test.assign(label=(test["topic"] == topic).astype(int))
        yield Fold(sample(train, 400), labelled, has_pile=False)


# The counts are 3% of each whole interest class (for GossipCop, of the paper's 1,705).
TASKS: dict[str, Callable[[bool], Iterator[Fold]]] = {
    "Fake.br": lambda dev: inverted_folds(data.fake_br(dev), 108),
    "AR-Miner": lambda dev: inverted_folds(data.ar_miner(dev), 126),
    "GDELT": lambda dev: by_date(data.gdelt(dev)),
    "SMS": _sms_folds,
    "BBC": _bbc_folds,
    "20 Newsgroups": _newsgroup_folds,
    "GossipCop": lambda dev: inverted_folds(data.gossipcop(dev), 51),
    "GDELT, keyword masked": lambda dev: by_date(masked(data.gdelt(dev))),
}
