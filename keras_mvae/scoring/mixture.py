"""A mixture over the pile, with a component for each kind and free ones for the rest.

A text's log-density under a component is a multiple of its cosine to the component's centre. For a
kind, the finder's score of that kind is added as a prior. Kinds are numbered from 0, and the
number after the last stands for "other".
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from keras_mvae.topics import find_topics
from keras_zoo_core.encoders.pooling import unit_rows

_SHARPNESS, _PRIOR_WEIGHT, _EXAMPLE_WEIGHT, _ROUNDS = 10.0, 1.5, 3.0, 10
# Larger components are favoured a little, so that a free one does not live on as a kind's double.
_SIZE_POWER = 0.35
_LEAST_SCORE = 1.5  # A text starts in a free component unless some kind scores it this high.
# How far all kinds together are off against "other", in log-odds: the grid and the prior's spread.
_SHIFTS, _SHIFT_SPREAD = np.linspace(-5, 5, 41), 1.5
_ATYPICAL = 0.05  # the chance that an example says nothing of where its kind lies
_USUAL_LEAD = 0.5  # of examples that are drawn from the pile itself
_MOST_EXAMPLES_COUNTED = 100  # They share the model's errors.
_OWN_ERROR = 1.5  # how far each kind, and "other", is off by itself, in log-odds
_DRAWS, _ROWS_DRAWN = 400, 2_000


def _with_prior(cosines: np.ndarray, scores: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    logits = _SHARPNESS * cosines + _SIZE_POWER * np.log1p(sizes)
    logits[:, : scores.shape[1]] += _PRIOR_WEIGHT * scores
    return logits


def _against_other(logits: np.ndarray, kinds: int) -> np.ndarray:
    return logits[:, :kinds] - special.logsumexp(logits[:, kinds:], axis=1, keepdims=True)


def _chances(log_odds: np.ndarray) -> np.ndarray:
    return special.softmax(np.pad(log_odds, [(0, 0), (0, 1)]), axis=1)


def _head_start(
    pile: np.ndarray, members: np.ndarray, examples: np.ndarray, kinds: np.ndarray
) -> float:
    """The log-odds that all examples gain from a trait of their own, such as lacking a footer.

    It shows in the kinds that they are not of, where they should score as the pile's members do.
    """
    is_wrong = kinds[:, None] != np.arange(pile.shape[1])
    if not is_wrong.any():
        return 0.0
    elsewhere = members.sum(1, keepdims=True) - members + 1e-12
    lead = examples[is_wrong].mean() - np.average(pile, weights=elsewhere)
    return max(lead - _USUAL_LEAD, 0.0)


def _belief_in_shifts(pile: np.ndarray, examples: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """The chance of each shift, from the log-odds of the pile and of held-out examples.

    If an example is drawn from its kind, its likelihood is its chance of that kind over the kind's
    share. So kinds grow until they take in their own examples, and no further.
    """
    worth, evidence = min(_MOST_EXAMPLES_COUNTED / max(len(kinds), 1), 1), []
    for shift in _SHIFTS:
        own = _chances(examples + shift)[np.arange(len(kinds)), kinds]
        shares = _chances(pile + shift).mean(0)[kinds] + 1 / len(pile)
        evidence.append(np.log(own / shares + _ATYPICAL).sum())
    return special.softmax(worth * np.array(evidence) - 0.5 * (_SHIFTS / _SHIFT_SPREAD) ** 2)


@dataclass(frozen=True)
class KindMixture:
    """`places` are unit vectors, and `scores` have a column for each kind."""

    centres: np.ndarray  # of the kinds, and then of the free components
    sizes: np.ndarray  # of the same components, in the sample
    belief: np.ndarray  # in each shift

    @classmethod
    def fit(
        cls, places: np.ndarray, scores: np.ndarray, kinds: np.ndarray, is_example: np.ndarray
    ) -> Self:
        """Expectation maximisation. The last rows have `kinds`, and the others are the pile's.

        A row with a kind that is no example is a description.
        """
        count, size = scores.shape[1], len(places) - len(kinds)
        best = scores[:size].max(1, initial=-np.inf)
        is_free = best <= max(_LEAST_SCORE, best.min())
        topics, centres = find_topics(places[:size][is_free], np.zeros(is_free.sum(), bool))
        components = np.arange(count + len(centres))
        start = scores[:size].argmax(1) if count else np.zeros(size, int)
        start[is_free] = count + topics
        allowed = components.clip(max=count) == kinds[:, None]
        members = np.vstack([components == start[:, None], allowed / allowed.sum(1)[:, None]])
        allowed = np.pad(allowed, [(size, 0), (0, 0)], constant_values=True)
        for _ in range(_ROUNDS):
            members[size:] *= _EXAMPLE_WEIGHT
            sums, sizes = members.T @ places, members.sum(0)
            # Each text is left out of the centres, or it would stay wherever it started.
            products = places @ sums.T
            squares = (sums**2).sum(1) - 2 * members * products + members**2
            cosines = (products - members) / np.sqrt(squares.clip(1e-4))
            logits = _with_prior(cosines, scores, sizes)
            members = special.softmax(np.where(allowed, logits, -np.inf), axis=1)
        centres = unit_rows(sums).astype(np.float32)
        pile = _against_other(_with_prior(places[:size] @ centres.T, scores[:size], sizes), count)
        # A kind's only example, held out, would leave nothing to learn from.
        counts = is_example & (np.bincount(kinds)[kinds] > 1)
        examples, kinds = _against_other(logits[size:][counts], count), kinds[counts]
        examples -= _head_start(pile, members[:size, :count], examples, kinds)
        return cls(centres, sizes, _belief_in_shifts(pile, examples, kinds))

    def assign(
        self, places: np.ndarray, scores: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's chance of each kind, its nearest free component, and its cosine to that."""
        cosines, count = places @ self.centres.T, scores.shape[1]
        logits = _with_prior(cosines, scores, self.sizes)
        log_odds = _against_other(logits, count) + self.belief @ _SHIFTS
        return _chances(log_odds), cosines[:, count:].argmax(1), cosines[:, count:].max(1)

    def count_intervals(self, chances: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """For each kind, a 90% interval for its rows among records of these chances and sizes."""
        random, expected = np.random.default_rng(0), sizes @ chances
        errors = random.normal(0, _OWN_ERROR, (_DRAWS, chances.shape[1]))
        errors[:, -1] -= random.choice(_SHIFTS, _DRAWS, p=self.belief) - self.belief @ _SHIFTS
        odds, some = np.exp(errors), slice(None, None, len(chances) // _ROWS_DRAWN + 1)
        counts = odds * ((sizes[some, None] / (chances[some] @ odds.T)).T @ chances[some])
        counts *= expected / (sizes[some] @ chances[some] + 1e-12)
        counts += random.normal(size=counts.shape) * np.sqrt(sizes**2 @ (chances * (1 - chances)))
        low, high = np.quantile(counts, [0.05, 0.95], axis=0).clip(0, sizes.sum())
        return np.array([np.minimum(low, expected), np.maximum(high, expected)])
