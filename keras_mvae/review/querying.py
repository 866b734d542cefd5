"""Which texts to offer next, and why."""

import numpy as np

from keras_mvae.scoring.search import Estimate

SPOT_CHECK_EVERY = 10


class QueryStrategy:
    """Chooses among records by what the model believes, and by chance."""

    def __init__(self, goal: str, sizes: np.ndarray, seed: int) -> None:
        self._goal, self._sizes = goal, sizes
        # Drawn once, so that asking again gives the same answer.
        self._luck = np.random.default_rng(seed).exponential(size=len(sizes))
        self._is_spot_check = np.zeros(len(sizes), bool)

    def choose(self, estimate: Estimate, unread: np.ndarray, count: int, read: int) -> np.ndarray:
        """Up to `count` of the `unread` records in reading order, after `read` others."""
        if self._goal == "find_all":
            return _best(unread, estimate.held_out[unread], count)
        places = read + 1 + np.arange(min(count, len(unread)))
        is_check = places % SPOT_CHECK_EVERY == 0
        doubt = np.minimum(estimate.chances, 1 - estimate.chances)
        chosen = np.empty(len(places), np.int64)
        chosen[~is_check] = _best(unread, (doubt * self._sizes)[unread], (~is_check).sum())
        # Drawing in proportion to each label's standard deviation does most for the share.
        rest = unread[~np.isin(unread, chosen[~is_check])]
        chances = np.sqrt(doubt * (1 - doubt))
        chosen[is_check] = _best(rest, (chances / self._luck)[rest], is_check.sum())
        self._is_spot_check[chosen] = is_check
        return chosen

    def reason(self, estimate: Estimate, record: int) -> str:
        if self._goal == "find_all":
            return "Of the unread texts, this is among the likeliest to match."
        if self._is_spot_check[record]:
            return "This is a spot check, drawn by chance to see what the model may be missing."
        if 0.25 <= estimate.chances[record] <= 0.75:
            return "The model is unsure about this text, so your answer teaches it most."
        guess = "a match" if estimate.chances[record] > 0.5 else "no match"
        return f"The model leans towards {guess}, but a mistake here would matter most."


def _best(records: np.ndarray, worth: np.ndarray, count: int) -> np.ndarray:
    return records[np.argsort(-worth, kind="stable")[:count]]
