"""Which texts to offer next, and why."""

import numpy as np

from keras_mvae.decision.thresholds import expected_loss
from keras_mvae.scoring.search import Estimate

SPOT_CHECK_EVERY = 10


class QueryStrategy:
    """Chooses among records by what the model believes, and by chance."""

    def __init__(self, goal: str, sizes: np.ndarray, seed: int) -> None:
        self._goal, self._sizes = goal, sizes
        # Drawn once, so that asking again gives the same answer.
        self._luck = np.random.default_rng(seed).exponential(size=len(sizes))
        self._is_spot_check = np.zeros(len(sizes), bool)

    def choose(
        self, estimate: Estimate, unread: np.ndarray, count: int, read: int, found: int
    ) -> np.ndarray:
        """Up to `count` of the `unread` records in reading order, after `read` others."""
        if self._goal == "find_all" or not len(unread):
            return _best(unread, estimate.held_out[unread], count)
        places = read + 1 + np.arange(min(count, len(unread)))
        is_check = places % SPOT_CHECK_EVERY == 0
        losses = expected_loss(estimate.chances[unread], found) * self._sizes[unread]
        chosen = np.empty(len(places), np.int64)
        chosen[~is_check] = _best(unread, losses, (~is_check).sum())
        # Drawing in proportion to each label's standard deviation does most for the share.
        rest = unread[~np.isin(unread, chosen[~is_check])]
        spreads = np.sqrt(estimate.chances * (1 - estimate.chances))
        chosen[is_check] = _best(rest, (spreads / self._luck)[rest], is_check.sum())
        self._is_spot_check[chosen] = is_check
        return chosen

    def reason(self, record: int) -> str:
        if self._goal == "find_all":
            return "Of the unread texts, this is among the likeliest to match."
        if self._is_spot_check[record]:
            return "This is a spot check, drawn by chance to see what the model may be missing."
        return "The model is unsure about this text, so your answer teaches it most."


def _best(records: np.ndarray, worth: np.ndarray, count: int) -> np.ndarray:
    return records[np.argsort(-worth, kind="stable")[:count]]
