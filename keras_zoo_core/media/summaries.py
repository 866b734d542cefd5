"""Statistics that turn frames into one vector for an utterance."""

from collections.abc import Sequence

import numpy as np

STATISTICS = ("mean", "std", "p10", "p50", "p90", "motion")


def summary_names(measures: Sequence[str], statistics: Sequence[str] = STATISTICS) -> list[str]:
    """Name the values that `summarise` returns."""
    return [f"{measure}_{statistic}" for measure in measures for statistic in statistics]


def summarise(
    values: np.ndarray,
    chosen: np.ndarray,
    frame_rate: int,
    statistics: Sequence[str] = STATISTICS,
) -> np.ndarray:
    """Return statistics of each column of `values` over the `chosen` frames; 0 if there are none.

    Motion is the mean absolute change a second, taken between chosen frames three steps apart,
    because neighbouring frames differ mostly by measurement noise.
    """
    if not chosen.any():
        return np.zeros(values.shape[1] * len(statistics))
    kept = values[chosen]
    changes = np.abs(values[3:] - values[:-3])[chosen[3:] & chosen[:-3]]
    found = {
        "mean": kept.mean(axis=0),
        "std": kept.std(axis=0),
        "motion": changes.sum(axis=0) / max(len(changes), 1) * frame_rate / 3,
    }
    found["p10"], found["p50"], found["p90"] = np.percentile(kept, [10, 50, 90], axis=0)
    return np.column_stack([found[statistic] for statistic in statistics]).ravel()
