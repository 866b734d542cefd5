"""Work on many clips at once."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
from joblib import cpu_count
from threadpoolctl import threadpool_limits
from tqdm import tqdm

Task = TypeVar("Task")
Result = TypeVar("Result")


def worker_count(workers: int | None) -> int:
    if workers is not None and not (isinstance(workers, int | np.integer) and workers >= 1):
        raise ValueError(f"`workers` must be None or a whole number from 1; received {workers!r}.")
    return int(workers or cpu_count())


def in_parallel(
    work: Callable[[Task], Result], tasks: Sequence[Task], workers: int | None, title: str | None
) -> list[Result]:
    """With a `title`, a terminal shows a progress bar."""
    # Threads suffice: FFmpeg, the three model runners and the transforms all release the GIL.
    with threadpool_limits(1, user_api="blas"), ThreadPoolExecutor(worker_count(workers)) as pool:
        try:
            results = pool.map(work, tasks)
            return list(tqdm(results, title, len(tasks), disable=None if title else True))
        finally:
            pool.shutdown(cancel_futures=True)
