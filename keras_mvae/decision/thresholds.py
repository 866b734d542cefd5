"""Where a score turns from no to yes."""

import numpy as np
from scipy import stats

from keras_mvae.constants import CONSTANTS


def recall_threshold(held_out: np.ndarray, recall: float) -> float:
    """A new score falls below the k-th lowest of n held-out ones k / (n + 1) of the time.

    Where even the lowest would miss too many, scores are taken to be normally distributed.
    """
    count, threshold = len(held_out), np.quantile(held_out, 1 - recall, method="weibull")
    if count / (count + 1) < recall < 1:
        reach = stats.t.ppf(recall, count - 1) * held_out.std(ddof=1) * np.sqrt(1 + 1 / count)
        threshold = min(threshold, held_out.mean() - reach)
    return float(threshold) - 1e-6


def pile_threshold(
    scores: np.ndarray, chances: np.ndarray, recall: float | None, found: float = 0
) -> float:
    """The threshold with the best expected F1, or with that `recall`, beside `found` matches."""
    order = np.argsort(-scores)
    right = found + np.append(0, np.cumsum(chances[order]))
    if recall is None:
        count = np.argmax(right / (found + np.arange(len(right)) + right[-1]))
        count = min(count, (chances >= CONSTANTS["calibration/least_chance"]).sum())
    else:
        count = np.searchsorted(right, recall * right[-1])
    edges = np.concatenate([[scores.max() + 1], scores[order], [scores.min() - 1]])
    return float(edges[count : count + 2].mean())


def expected_loss(chances: np.ndarray, found: float) -> np.ndarray:
    """How much F1 is expected to be lost on each of these unread texts, up to a factor.

    F1 is highest if a text is accepted once its chance is half of that F1 (Lipton et al., 2014).
    """
    right = found + np.cumsum(np.sort(chances)[::-1])
    cut = (right / (found + np.arange(1, len(right) + 1) + right[-1])).max()
    return np.minimum(chances * (1 - cut), (1 - chances) * cut)
