"""Searches for the values in `keras_mvae/constants.py`, on development data alone.

Time: about 10 minutes, and hours with the group "input", which fits for every trial.
Data: text_suite, screening and the paper's tasks.

Starting from the present values, each constant is halved and doubled. A change is kept if it adds
0.003 to the group's measure, and the search ends when none does.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks.common import cached, command_line, print_table
from benchmarks.one_class.development import KernelLearner, Kernels, review_tasks, text_tasks
from benchmarks.one_class.runs import fit
from benchmarks.one_class.suite import Task, tasks
from benchmarks.review.reviews import judge_order
from keras_mvae import OneClassTextClassifier
from keras_mvae.constants import CONSTANTS, constant
from keras_mvae.decision.calibration import Calibration, Evidence, Labelled
from keras_mvae.decision.thresholds import expected_loss, pile_threshold
from keras_mvae.documents.reading import read_documents
from keras_mvae.scoring.familiarity import FamiliarityScorer

LEAST_GAIN = 0.003
_SEEDS, _BATCHES = 4, (5, 15, 20, 30, 30)


class Step(NamedTuple):
    """The held-out scores at some point of a review, and the rows that it has offered."""

    pile: np.ndarray
    examples: np.ndarray
    truth: np.ndarray
    marked: np.ndarray

    def calibration(self) -> Calibration:
        marks, labels = self.pile[self.marked], self.truth[self.marked]
        offered = Labelled(marks[labels], marks[~labels])
        return Calibration.fit(Evidence(self.pile, self.examples, offered))

    def judged(self) -> dict[str, float]:
        calibration, labels = self.calibration(), self.truth[self.marked]
        unread, count = np.delete(self.pile, self.marked), self.truth.sum()
        low, high = labels.sum() + calibration.count_interval(unread, np.ones(len(unread)))
        chances = calibration.probabilities(unread)
        accepted = self.pile > pile_threshold(unread, chances, None, labels.sum())
        accepted[self.marked] = labels
        return {
            "F1": 2 * (accepted & self.truth).sum() / max(accepted.sum() + self.truth.sum(), 1),
            "accepted": accepted.mean(),
            "holds": low <= self.truth.sum() <= high,
            "width": np.log((high + 1) / (low + 1)),
            "miss": np.log(max(low + 1, count + 1) / min(high + 1, count + 1)),
            "estimate": labels.sum() / (labels.sum() + chances.sum()),
            "recall": labels.sum() / max(self.truth.sum(), 1),
            "read": len(labels) / len(self.truth),
        }


def reading(
    learner: KernelLearner, examples: np.ndarray, goal: str, batches: Iterator[int]
) -> Iterator[Step]:
    """The steps of a review, which offers the likeliest or the most doubtful rows."""
    marked, rows = np.zeros(0, int), np.setdiff1d(np.arange(learner.size), examples)
    truth = learner.labels[rows]
    while len(unread := np.delete(np.arange(len(rows)), marked)):
        scores = learner.held_out(np.append(examples, rows[marked]))
        is_alone = len(examples) + truth[marked].sum() < 2
        yield (
            step := Step(scores[rows], scores[examples[: 0 if is_alone else None]], truth, marked)
        )
        if not (count := next(batches, 0)):
            return
        worth = step.pile[unread]
        if goal == "classify":
            worth = expected_loss(step.calibration().probabilities(worth), truth[marked].sum())
        marked = np.append(marked, unread[np.argsort(-worth)[:count]])


def screening(learner: KernelLearner, seed: int) -> Iterator[Step]:
    """From one match. Batches grow from 1% to 5% of the pile, to save time."""
    example = np.random.default_rng(seed).choice(np.flatnonzero(learner.labels[: learner.size]), 1)
    parts = [0.01] * 10 + [0.03] * 10 + [0.05] * 13
    return reading(learner, example, "find_all", (round(learner.size * p) for p in parts))


def ranking(truth: np.ndarray, scores: np.ndarray) -> float:
    return (roc_auc_score(truth, scores) + average_precision_score(truth, scores)) / 2


@cached
def deviations(task: Task) -> dict[str, np.ndarray]:
    """The pile's measures without a pile, in the examples' standard deviations."""
    model = OneClassTextClassifier().fit(task.examples)
    views = model.featurizer_.views(read_documents(task.pile, "pile", {}))
    assert isinstance(model.scorer_, FamiliarityScorer)
    return model.scorer_.deviations(model.scorer_.measures(views))


@dataclass
class Measures:
    """Each method is the measure of some groups of constants. Higher is better."""

    texts: list[Task]
    reviews: list[Task]

    @cached_property
    def _kernels(self) -> tuple[list[Kernels], list[Kernels]]:
        return list(map(Kernels.of, self.texts)), list(map(Kernels.of, self.reviews))

    def order(self) -> float:
        """The ranking from examples, less a whole review's loss and a third of its reading."""
        first, searches = [], []
        for kernels in self._kernels[0]:
            learner = kernels.learner()
            first.append(ranking(kernels.truth, learner.held_out(learner.examples)[: learner.size]))
        for learner in (kernels.learner() for kernels in self._kernels[1]):
            for seed in range(_SEEDS):
                for step in screening(learner, seed):
                    if step.truth[step.marked].sum() == step.truth.sum():
                        break
                searches.append(judge_order(step.truth, list(step.marked), []))
        loss, read = pd.DataFrame(searches).mean()
        return float(np.mean(first) - loss - read / 3)

    @cached_property
    def _steps(self) -> dict[str, list[Step]]:
        """Recorded once, under the constants that the search starts with."""
        steps: dict[str, list[Step]] = {}
        for kernels in self._kernels[0]:
            learner, empty = kernels.learner(), kernels.without_matches().learner()
            for goal, count in ("classify", 40), ("classify", 8), ("find_all", 8):
                for step in reading(learner, learner.examples[:count], goal, iter(_BATCHES)):
                    stage = (
                        "no"
                        if not len(step.marked)
                        else "few"
                        if len(step.marked) <= 25
                        else "many"
                    )
                    steps.setdefault(f"{goal} from {count}, {stage} marks", []).append(step)
            steps.setdefault("no match", []).extend(reading(empty, empty.examples, "", iter([])))
        return steps

    @cached_property
    def _searches(self) -> list[list[Step]]:
        learners = (kernels.learner() for kernels in self._kernels[1])
        return [
            list(screening(learner, seed))[2::3] for learner in learners for seed in range(_SEEDS)
        ]

    def calibration_figures(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The mean of each kind of step, and each search where its estimate reaches 95%."""
        tables = {n: pd.DataFrame(map(Step.judged, steps)) for n, steps in self._steps.items()}
        searches = [pd.DataFrame(map(Step.judged, steps)) for steps in self._searches]
        tables["whole reviews"] = pd.concat(searches)
        stops = [pd.concat([t[t["estimate"] >= 0.95], t.tail(1)]).iloc[0] for t in searches]
        means = pd.DataFrame({name: table.mean() for name, table in tables.items()}).T
        return means[["F1", "accepted", "holds", "width", "miss"]], pd.DataFrame(stops)[
            ["read", "recall"]
        ]

    def decisions(self) -> float:
        """F1 and few false alarms, with narrow intervals that hold, and an estimate to stop by."""
        means, stops = self.calibration_figures()
        f1 = means["F1"].filter(like="classify").mean() + means["F1"]["classify from 40, no marks"]
        # Winkler's score for a 90% interval, of the logarithm of the count.
        intervals = -0.03 * (means["width"] + 20 * means["miss"]).mean()
        shortfall = (0.95 - stops["recall"]).clip(lower=0).mean()
        stopping = -0.5 * shortfall - 0.15 * stops["read"].mean()
        return float(f1 - 0.4 * means["accepted"]["no match"] + intervals + stopping)

    def without_pile(self) -> float:
        def scores(task: Task) -> np.ndarray:
            terms = [constant(*key.split("/")) * value for key, value in deviations(task).items()]
            return np.sum(terms, 0)

        return float(np.mean([ranking(task.truth, scores(task)) for task in self.texts]))

    def refitted(self) -> float:
        return float(np.mean([ranking(task.truth, fit(task).scores) for task in self.texts]))


MEASURES: dict[str, Callable[[Measures], float]] = {
    **dict.fromkeys(["pile", "ridge"], Measures.order),
    "calibration": Measures.decisions,
    **dict.fromkeys(["variance", "known", "typical"], Measures.without_pile),
    "input": Measures.refitted,
}


def search(names: list[str], measures: Measures) -> pd.DataFrame:
    @cache
    def measured(measure: Callable[[Measures], float], values: tuple[float, ...]) -> float:
        with mock.patch.dict(CONSTANTS, zip(list(CONSTANTS), values, strict=True)):
            return measure(measures)

    def trial(name: str, value: float) -> float:
        return measured(MEASURES[name.split("/")[0]], (*(CONSTANTS | {name: value}).values(),))

    rows: dict[str, dict[str, float]] = {}
    while True:
        before = dict(CONSTANTS)
        for name in names:
            value = CONSTANTS[name]
            now, others = trial(name, value), (value / 2, 2 * value or 0.2)
            gains = [trial(name, other) - now for other in others]
            if max(gains) >= LEAST_GAIN:
                CONSTANTS[name] = others[np.argmax(gains)]
            rows[name] = {"Value": value, "Measure": now, "Halved": gains[0], "Doubled": gains[1]}
        if before == CONSTANTS:
            return pd.DataFrame(rows).T


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--groups", nargs="+", choices=list(MEASURES), default=list(MEASURES)[:-1])
    arguments = parser.parse_args()
    names = [name for name in CONSTANTS if name.split("/")[0] in arguments.groups]
    if arguments.quick:
        measures, names = Measures(tasks("dev", quick=True), review_tasks()[:1]), ["ridge/match"]
    else:
        measures = Measures(text_tasks(), review_tasks())
    with mock.patch.dict(CONSTANTS):
        print_table("Constants", search(names, measures))
        if "calibration" in arguments.groups:
            means, stops = measures.calibration_figures()
            print_table("The calibration with these values", means)
            print_table("Stopping at an estimated recall of 95%", stops.agg(["mean", "min"]))


if __name__ == "__main__":
    main()
