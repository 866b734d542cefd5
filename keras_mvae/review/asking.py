"""Which texts to offer next, and why."""

import numpy as np

from keras_mvae.review.learning import Fit


def choose(fit: Fit, unread: np.ndarray, count: int, goal: str, turn: int) -> np.ndarray:
    """Up to `count` of the `unread` groups, in the order in which to read them."""
    worth = fit.scores if goal == "find_all" else -np.abs(fit.scores - fit.threshold)
    return unread[np.argsort(-worth[unread], kind="stable")[:count]]


def reason(fit: Fit, group: int, goal: str) -> str:
    if goal == "find_all":
        return "Of the unread texts, this is among the likeliest to match."
    return "The model is unsure about this text, so your answer teaches it most."
