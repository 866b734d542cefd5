"""From held-out scores to a threshold, a share and a verdict in plain words."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import stats

from keras_mvae.scoring.share import estimate_mixture

FEWEST_TO_JUDGE = 3
USUAL_RECALL = 0.9
_SIGNIFICANCE = 0.01
_CLEAR_RATIO, _WIDEST_RATIO = 3.0, 10.0  # of the interval's ends
_LEAST_RECALL = 0.85
_APART, _FAR_APART = 2.75, 4.0  # standard deviations between the examples and the rejected texts
# A share that may be this high could also be of look-alikes alone: if they lie apart, and if not.
_NEARLY_ALL, _MOST = 0.98, 0.85
_STANDING_OUT = 2.5  # standard deviations above the middle of the pile


@dataclass(frozen=True)
class Decision:
    """`trust` is "clear", "uncertain" or "cannot tell"."""

    threshold: float
    trust: str
    verdict: str
    share: float | None = None
    interval: tuple[float, float] | None = None

    def with_caveat(self, caveat: str) -> "Decision":
        if not caveat:
            return self
        trust = "uncertain" if self.trust == "clear" else self.trust
        return replace(self, trust=trust, verdict=f"{self.verdict} {caveat}")

    def with_known(self, matches: int, others: int, unknown: int) -> "Decision":
        """The share of a pile that also holds copies of examples and of counter-examples."""
        assert self.share is not None and self.interval is not None
        share, low, high = (
            (matches + part * unknown) / (matches + others + unknown)
            for part in (self.share, *self.interval)
        )
        return replace(self, share=share, interval=(low, high))


def recall_threshold(held_out: np.ndarray, recall: float) -> float:
    """A new score falls below the k-th lowest of n held-out ones k / (n + 1) of the time.

    Where even the lowest would miss too many, scores are taken to be normally distributed.
    """
    count, threshold = len(held_out), np.quantile(held_out, 1 - recall, method="weibull")
    if count / (count + 1) < recall < 1:
        reach = stats.t.ppf(recall, count - 1) * held_out.std(ddof=1) * np.sqrt(1 + 1 / count)
        threshold = min(threshold, held_out.mean() - reach)
    return float(threshold) - 1e-6


def decide_alone(held_out: np.ndarray | None, recall: float | None) -> Decision:
    """Without `held_out` scores, the scorer's own boundary stands."""
    unknown = (
        "Without a pile to compare them with, there is no telling how many texts of other kinds "
        "will be accepted too."
    )
    if held_out is None:
        return Decision(0.0, "uncertain", f"Texts close to the examples are accepted. {unknown}")
    recall = recall or USUAL_RECALL
    aim = f"The threshold is set to accept about {recall:.0%} of new texts like the examples."
    return Decision(recall_threshold(held_out, recall), "uncertain", f"{aim} {unknown}")


def _cannot_tell(threshold: float, pile: np.ndarray, verdict: str) -> Decision:
    return Decision(threshold, "cannot tell", verdict, float(np.mean(pile > threshold)), (0.0, 1.0))


def _at_best_f1(examples: np.ndarray, pile: np.ndarray) -> Decision:
    if len(examples) < FEWEST_TO_JUDGE:
        reach = _STANDING_OUT * stats.median_abs_deviation(pile, scale="normal")
        return _cannot_tell(
            float(np.median(pile) + reach),
            pile,
            f"With fewer than {FEWEST_TO_JUDGE} different examples, the finder cannot tell how "
            "many texts match. It accepts those that stand out most, so read from the top, or "
            "review some texts.",
        )
    mixture = estimate_mixture(examples, pile)
    low, high = mixture.interval
    is_chance = stats.ks_2samp(examples, pile, "less", method="asymp").pvalue > _SIGNIFICANCE
    rejected = pile[pile <= max(mixture.threshold, pile.min())]
    spread = np.sqrt((examples.var() + rejected.var()) / 2) + 1e-9
    gap, threshold = (examples.mean() - np.median(rejected)) / spread, mixture.threshold
    if gap > _FAR_APART and low > 0:
        # Examples are often the clearest cases, and here a lower threshold adds little to read.
        threshold = min(threshold, recall_threshold(examples, _LEAST_RECALL))
    if is_chance or high > (_NEARLY_ALL if gap > _APART else _MOST):
        return _cannot_tell(
            max(mixture.threshold, float(np.median(pile))),
            pile,
            "The examples do not stand out from the pile, so the finder cannot tell which texts "
            "match, or how many. Either most of the pile is like them, or what they have in "
            "common is too subtle to learn from so few. The order may still help, but the yes or "
            "no is a guess. Add examples or counter-examples, or review some texts.",
        )
    if high > _WIDEST_RATIO * low:  # so low an end rests on the prior, not on the scores
        low = 0.0
        trust, verdict = (
            "uncertain",
            "The examples stand out from the pile, but the pile may hold no new match at all: its "
            "best texts could be mere look-alikes. Read those first to find out.",
        )
    elif high > _CLEAR_RATIO * low or gap < (_FAR_APART if high > _MOST else _APART):
        trust, verdict = (
            "uncertain",
            "The examples stand out from the pile, but the matches shade into the other texts. "
            "Trust the order more than the yes or no. Look-alikes count towards the share, so it "
            "is more often too high than too low.",
        )
    else:
        trust, verdict = (
            "clear",
            "The examples stand out from the pile, and part of the pile is clearly like them. "
            "Look-alikes count towards the share, and only reading some texts can rule them out.",
        )
    return Decision(threshold, trust, verdict, mixture.share, (low, high))


def decide(examples: np.ndarray, pile: np.ndarray, recall: float | None) -> Decision:
    """Both sets of scores must come from models that did not see the document."""
    decision = _at_best_f1(examples, pile)
    if recall is None:
        return decision
    return replace(
        decision,
        threshold=recall_threshold(examples, recall),
        verdict=f"{decision.verdict} The threshold is set to catch about {recall:.0%} of the "
        "matches, provided that the examples are typical of them.",
    )
