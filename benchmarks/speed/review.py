"""How long a reader waits in a review of 100,000 texts.

Time: about 3 minutes.
Data: text_suite.
"""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import command_line, cpu_name, print_table
from benchmarks.one_class.suite import corpus
from benchmarks.review.simulation import SharedStart, first_fit, read
from keras_mvae import OneClassTextClassifier, Review
from keras_mvae.scoring.search import PileSearch

_INTEREST, _REPEATS = "excel", 10


def spliced_titles(rows: int) -> tuple[list[str], np.ndarray]:
    """Different texts, each the start of one title and the end of another, 2% of them matches."""
    table, rng = corpus("stackoverflow_titles"), np.random.default_rng(0)
    truth = rng.random(rows) < 0.02
    kinds = [
        table["text"][(table["label"] == _INTEREST) == kind].tolist() for kind in (False, True)
    ]
    texts = []
    for kind in truth.tolist():
        first, second = (kinds[kind][row] for row in rng.integers(len(kinds[kind]), size=2))
        texts.append(first[: len(first) // 2] + second[len(second) // 2 :])
    return texts, truth


def _seconds(work: Callable[..., Any], *arguments: Any) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def _progress(review: Review) -> Any:
    return review.share, review.share_interval, review.verdict, review.curve, review.stopping()


def waits(
    start: tuple[OneClassTextClassifier, PileSearch], goal: str, truth: np.ndarray, marks: int
) -> dict[str, Any]:
    """The longest of several waits, after `marks` marks. The first two are during a refit."""
    review = SharedStart(start, goal, background=True)
    for _ in range(4):
        read(review, truth, marks // 4)
        review.wait()

    def answer(row: int) -> None:
        review.mark(row, truth[row])
        review.reason(review.next()[0])

    steps = []
    for _ in range(_REPEATS):
        row, began = review.next()[0], time.perf_counter()
        step = {"Mark to next text": _seconds(answer, row)}
        step["Share, verdict and stopping test"] = _seconds(_progress, review)
        review.wait()
        steps.append({**step, "Refit": time.perf_counter() - began})
    return {"Goal": goal, "Marks": marks, **pd.DataFrame(steps).max()}


def main() -> None:
    quick = command_line(__doc__).parse_args().quick
    pile, truth = spliced_titles(200 if quick else 100_000)
    examples = corpus("stackoverflow_titles").query("label == @_INTEREST")["text"].head(10).tolist()
    start = first_fit(examples, pile, preset="fast" if quick else "default")
    cases = (
        [("classify", 8)] if quick else [("classify", 100), ("find_all", 100), ("find_all", 4_000)]
    )
    table = pd.DataFrame([waits(start, goal, truth, marks) for goal, marks in cases])
    print_table(f"Longest wait in seconds, {len(pile):,} texts ({cpu_name()})", table)


if __name__ == "__main__":
    main()
