"""Whole systematic reviews, and how a reading order is judged."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks.common import data_folder


@dataclass(frozen=True)
class SystematicReview:
    """`records` have a `title` and an `abstract`."""

    name: str
    records: pd.DataFrame
    truth: np.ndarray

    def priors(self, seed: int) -> list[int]:
        """One included and one excluded record, to start from."""
        rng = np.random.default_rng(seed)
        return [int(rng.choice(np.flatnonzero(self.truth == kind))) for kind in (True, False)]

    @property
    def batch(self) -> int:
        return max(round(len(self.truth) / 100), 1)


def reviews(part: str, most_records: int | None = None) -> list[SystematicReview]:
    """Those of "dev" or "report", smallest first. The records come shuffled."""
    folder = data_folder() / "screening"
    listed = pd.read_csv(folder / "reviews.csv").sort_values("records")
    found = []
    for name in listed["name"][listed["part"] == part]:
        table = pd.read_csv(folder / f"{name}.csv.gz", keep_default_na=False, nrows=most_records)
        truth = table["included"].to_numpy() == 1
        found.append(SystematicReview(name, table[["title", "abstract"]], truth))
    return found


def judge_order(truth: np.ndarray, order: list[int], priors: list[int]) -> dict[str, float]:
    """ASReview's loss, which is one minus the order's AUROC, and the part read to find 95%.

    The `priors` are left out, and rows that the order lacks come last.
    """
    rest = np.setdiff1d(np.arange(len(truth)), [*order, *priors])
    labels = truth[np.append(order, rest).astype(int)]
    reads = np.searchsorted(labels.cumsum(), 0.95 * labels.sum() - 1e-9) + 1
    loss = (~labels).cumsum()[labels].mean() / (~labels).sum()
    return {"Loss": float(loss), "Read to find 95%": float(reads / len(labels))}
