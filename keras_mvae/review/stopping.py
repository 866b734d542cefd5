"""When a search for all matches may stop: Callaghan and Müller-Hansen's test (2020).

Suppose that too many matches are still unread. Texts drawn at random would then turn matches up at
a known rate, and texts read likeliest first at that rate or more. A stretch of reading with far
fewer matches rejects the supposition.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from scipy import special, stats

LEVEL = 0.05


@dataclass(frozen=True)
class Stopping:
    """Where the stopping test stands.

    Attributes
    ----------
    can_stop : bool
    p_value : float
        For the hypothesis that the recall has not been reached. It allows for repeated looks.
    more_to_read : int or None
        How many more texts in a row, none of them a match, would allow stopping. None if reading
        on cannot: skipped texts are in the way, or the goal is "classify".
    message : str
        The same in plain words.
    more_by_estimate : int
        How many more of the likeliest texts the model expects to bring the recall to the target.
        This is an estimate, where the other attributes are the test's guarantee.
    estimate_reached : bool
        Whether that is none.
    """

    can_stop: bool
    p_value: float
    more_to_read: int | None
    message: str
    more_by_estimate: int = 0

    @property
    def estimate_reached(self) -> bool:
        return not self.more_by_estimate


def fewest_missed(found: int, recall: float) -> int:
    """The fewest unfound matches that leave the recall short."""
    return math.floor(found / Fraction(recall).limit_denominator(10**6)) + 1 - found


def smallest_p_value(labels: np.ndarray, unread: int, missed: int) -> float:
    """The published test, for `labels` in reading order and `missed` matches among the unread."""
    if missed > unread:
        return 0.0
    # Of the latest stretches with equally many matches, the longest says most.
    starts = np.append(0, np.flatnonzero(labels) + 1)[::-1]
    matches, lengths = np.arange(len(starts)), len(labels) - starts
    # The hypergeometric tail is slow, so its binomial approximation picks the stretch.
    best = special.bdtr(matches, missed + matches, lengths / (unread + lengths)).argmin()
    return float(stats.hypergeom.cdf(best, unread + lengths[best], missed + best, lengths[best]))


def allowance_for_looks(missed: int) -> float:
    """What the p-value is multiplied by.

    The published test takes the best of many stretches, after every text. Where the order is no
    better than random, that stops early far more often than its level says, the more so the more
    matches may be missed. `benchmarks.review.stopping` measures the error with and without this.
    """
    return (3 + missed) / 2


def decide(
    labels: np.ndarray,
    *,
    found: int,
    unread: int,
    skipped: int,
    passed_over: int,
    recall: float,
    likeliest_first: bool,
) -> Stopping:
    """Test whether `found` is at least `recall` of all matches.

    `labels` are the marks of the texts that were offered likeliest first. The `skipped` texts, and
    those of the `unread` that were `passed_over`, were offered too and so are no random remainder:
    each is taken for a match.
    """
    if not 0 < recall <= 1:
        raise ValueError(
            f"`recall` must be above 0 and at most 1. Received: {recall}. Write 95% as 0.95."
        )
    missed = fewest_missed(found, recall)
    goal = f"{recall * 100:g}% of the matches"

    def p_value(more: int) -> float:
        waiting = min(max(passed_over - more, 0), unread - more)
        if missed <= skipped + waiting:
            return 1.0
        read = np.append(labels, np.zeros(more, bool))
        smallest = smallest_p_value(read, unread - more - waiting, missed - skipped - waiting)
        return min(smallest * allowance_for_looks(missed), 1.0)

    now = p_value(0)
    if now < LEVEL:
        message = f"You can stop: with 95% confidence, you have found at least {goal}."
        return Stopping(True, now, 0, message if unread + skipped else "Every text has been read.")
    if missed <= skipped:
        message = (
            f"To be sure of having found {goal}, go back to what you skipped: "
            f"{skipped:,} of the texts, any of which may be a match."
        )
        return Stopping(False, now, None, message)
    if not likeliest_first:
        message = f"Only a search for all matches can tell when you have found {goal}."
        return Stopping(False, now, None, message)
    more = bisect_left(range(unread + 1), True, key=lambda more: p_value(more) < LEVEL)
    message = (
        f"Keep reading. You can be sure of having found {goal} after {more:,} more of the texts, "
        "if none of those is a match."
    )
    return Stopping(False, now, more, message)
