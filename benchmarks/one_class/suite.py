"""The text suite: public corpora in four languages, with fixed one-class tasks.

Designs and constants are chosen on the "dev" tasks. The "report" tasks share no corpus with them.
"""

from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np
import pandas as pd

from benchmarks.common import data_folder


@cache
def corpus(name: str) -> pd.DataFrame:
    """A corpus's `text`, `label` and `role`: "example", "pile" or "extra"."""
    return pd.read_csv(data_folder() / "text_suite" / f"{name}.csv.gz", keep_default_na=False)


@dataclass(frozen=True)
class Task:
    """Find the texts of `pile` for which `truth` is true, from `examples`."""

    corpus: str
    interest: str
    examples: list[str]
    pile: list[str]
    truth: np.ndarray

    @property
    def name(self) -> str:
        return f"{self.corpus}: {self.interest}"

    def with_examples(self, count: int, draw: int = 0) -> Self:
        """The same pile with fewer examples. Draws do not overlap while the examples last."""
        rows = (draw * count + np.arange(count)) % len(self.examples)
        return replace(self, examples=[self.examples[row] for row in rows])

    def head(self, rows: int) -> Self:
        return replace(self, pile=self.pile[:rows], truth=self.truth[:rows])

    def with_share(self, share: float) -> Self:
        """The largest part of the pile that has this share of matches."""
        matches, others = np.flatnonzero(self.truth), np.flatnonzero(~self.truth)
        size = min(len(matches) / max(share, 1e-9), len(others) / max(1 - share, 1e-9))
        rows = np.sort([*matches[: round(size * share)], *others[: round(size * (1 - share))]])
        return replace(self, pile=[self.pile[row] for row in rows], truth=self.truth[rows])


def task(name: str, interest: str) -> Task:
    """A class's fixed draw. A corpus without one gives its first 40 matches as the examples."""
    table = corpus(name)
    is_interest = table["label"] == interest
    examples, pile = (
        table[is_interest & (table["role"] == "example")],
        table.query("role == 'pile'"),
    )
    if examples.empty:
        examples = table[is_interest & (table["role"] == "extra")].head(40)
    if pile.empty:
        pile = table.drop(examples.index)
    truth = (pile["label"] == interest).to_numpy()
    return Task(name, interest, list(examples["text"]), list(pile["text"]), truth)


def tasks(part: str, quick: bool = False) -> list[Task]:
    """The tasks of "dev" or "report". With `quick`, a little of one development task."""
    if quick:
        return [task("clickbait", "clickbait").head(120)]
    listed = pd.read_csv(data_folder() / "text_suite" / "tasks.csv").query("part == @part")
    return [task(row.corpus, row.interest) for row in listed.itertuples()]
