"""Row choices that bound the cost of a fit."""

import numpy as np
from sklearn.utils import check_random_state


def at_most(count: int, limit: int | None, random_state: int | None) -> np.ndarray:
    """All row numbers, or a sorted random `limit` of them."""
    if limit is None or count <= limit:
        return np.arange(count)
    return np.sort(check_random_state(random_state).permutation(count)[:limit])
