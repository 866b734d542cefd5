"""The paper's three analyses: dependence on the speaker, the gain's significance, clustering."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import chi2_contingency

from keras_sal.data.labels import as_labels, as_scores
from keras_sal.data.speakers import speaker_codes
from keras_zoo_core.checks import require_finite, require_same_length


class Dependence(NamedTuple):
    chi_square: float
    p_value: float
    cramers_v: float


def speaker_dependence(y: ArrayLike, groups: ArrayLike) -> Dependence:
    """Chi-square test that class and speaker are independent, and the strength of their tie.

    Cramér's V runs from 0 to 1. What chance alone would give is taken off, since it is large
    when speakers have few rows.
    """
    labels, (codes, _) = as_labels(y), speaker_codes(groups)
    require_same_length(y=labels, groups=codes)
    counts = pd.crosstab(codes, labels).to_numpy()
    test = chi2_contingency(counts, correction=False)
    most = len(codes) * (min(counts.shape) - 1) - test.dof
    strength = np.sqrt(max(test.statistic - test.dof, 0) / most) if most > 0 else 0.0
    return Dependence(float(test.statistic), float(test.pvalue), float(strength))


def permutation_test(
    before: ArrayLike,
    after: ArrayLike,
    groups: ArrayLike,
    permutations: int = 10_000,
    random_state: int | None = 0,
) -> float:
    """One-sided p-value that `after` is no better than `before`.

    Each holds one score a row, higher being better, such as whether the row was classified
    correctly. The two are swapped for whole speakers at a time.
    """
    before, after, (codes, _) = as_scores(before), as_scores(after), speaker_codes(groups)
    require_same_length(before=before, after=after, groups=codes)
    gains = np.bincount(codes, after - before)
    rng = np.random.default_rng(random_state)
    # Swapping some speakers does at least as well exactly when their gains sum to 0 or less.
    as_good = sum(gains[rng.random(len(gains)) < 0.5].sum() <= 1e-12 for _ in range(permutations))
    return float((as_good + 1) / (permutations + 1))


def cluster_ratio(features: ArrayLike, clusters: ArrayLike) -> float:
    """Distance between rows of different clusters over that between rows of the same one.

    Both are root mean squares over all pairs. Rows that ignore the clusters give 1.
    """
    features, (codes, names) = np.asarray(features, float), speaker_codes(clusters)
    require_same_length(features=features, clusters=codes)
    require_finite(features, "features")
    if not 1 < len(names) < len(codes):
        raise ValueError(
            f"`clusters` must name at least 2 clusters, one with 2 rows. Received: {len(names)} "
            f"in {len(codes)} rows."
        )
    features, sizes = features.reshape(len(codes), -1), np.bincount(codes)
    centres = pd.DataFrame(features).groupby(codes).mean().to_numpy()
    # The squared distances of all pairs in a set sum to its size times its scatter.
    within = sizes[codes] @ ((features - centres[codes]) ** 2).sum(1)
    overall = len(codes) * ((features - features.mean(0)) ** 2).sum()
    pairs_within = sizes @ (sizes - 1) / 2
    pairs_between = len(codes) * (len(codes) - 1) / 2 - pairs_within
    return float(np.sqrt((overall - within) / pairs_between / (within / pairs_within)))
