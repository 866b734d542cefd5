"""Searches for the values in `keras_mvae/scoring/constants.py`, on the "dev" tasks alone.

    python -m benchmarks.one_class.constants [--groups pile ridge share closeness known typical]

Starting from the present values, each constant is halved and doubled. A change is kept if it adds
0.003 to the group's measure, and the search ends when none does. The group "input" trains the MVAE
again for every trial, so it takes far longer than the others.
"""

import argparse
from collections.abc import Callable
from functools import cache
from unittest import mock

import numpy as np
import pandas as pd

from benchmarks.common import cached, print_table
from benchmarks.one_class.runs import fit, judged
from benchmarks.one_class.suite import Task, tasks
from keras_mvae import OneClassTextClassifier
from keras_mvae.documents.reading import read_documents
from keras_mvae.modalities.tfidf import gram
from keras_mvae.scoring.constants import CONSTANTS, constant
from keras_mvae.scoring.decision import decide
from keras_mvae.scoring.familiarity import FamiliarityScorer
from keras_mvae.scoring.ridge import examples_against_pile

LEAST_GAIN = 0.003


@cached
def kernels(task: Task) -> dict[str, np.ndarray]:
    """Of each block of features at a weight of 1, for the pile and then the examples."""
    with mock.patch.dict(CONSTANTS, {name: 1.0 for name in CONSTANTS if name.startswith("pile/")}):
        model = OneClassTextClassifier().fit(task.examples, unlabeled=task.pile)
    return {name: gram(rows) for name, rows in model.features(task.pile + task.examples).items()}


@cached
def deviations(task: Task) -> dict[str, np.ndarray]:
    """The pile's measures without a pile, in the examples' standard deviations."""
    model = OneClassTextClassifier().fit(task.examples)
    views = model.featurizer_.views(read_documents(task.pile, "pile", {}))
    assert isinstance(model.scorer_, FamiliarityScorer)
    return model.scorer_.deviations(model.scorer_.measures(views))


def held_out(task: Task) -> tuple[np.ndarray, np.ndarray]:
    """The examples' scores and the pile's."""
    kernel = sum(np.float32(constant("pile", name)) * one for name, one in kernels(task).items())
    ones = np.ones(len(task.examples))
    scores = examples_against_pile(np.asarray(kernel), ones, ones).held_out
    return scores[len(task.pile) :], scores[: len(task.pile)]


def ranking(task: Task, scores: np.ndarray) -> float:
    figures = judged(task, scores)
    return (figures["AUROC"] + figures["Average precision"]) / 2


def with_pile(task: Task) -> float:
    return ranking(task, held_out(task)[1])


def without_pile(task: Task) -> float:
    terms = [constant(*key.split("/")) * values for key, values in deviations(task).items()]
    return ranking(task, np.sum(terms, 0))


def f1(task: Task) -> float:
    examples, pile = held_out(task)
    return judged(task, pile - decide(examples, pile, None).threshold)["F1"]


MEASURES: dict[str, Callable[[Task], float]] = {
    "input": lambda task: ranking(task, fit(task).scores),
    **dict.fromkeys(["pile", "ridge"], with_pile),
    "share": f1,
    **dict.fromkeys(["closeness", "known", "typical"], without_pile),
}


def search(groups: list[str], suite: list[Task]) -> pd.DataFrame:
    @cache
    def measured(measure: Callable[[Task], float], values: tuple[float, ...]) -> float:
        with mock.patch.dict(CONSTANTS, zip(list(CONSTANTS), values, strict=True)):
            return float(np.mean([measure(task) for task in suite]))

    def trial(name: str, value: float) -> float:
        return measured(MEASURES[name.split("/")[0]], (*(CONSTANTS | {name: value}).values(),))

    rows: dict[str, dict[str, float]] = {}
    while True:
        before = dict(CONSTANTS)
        for name in (name for name in before if name.split("/")[0] in groups):
            value = CONSTANTS[name]
            now, others = trial(name, value), (value / 2, 2 * value or 0.2)
            gains = [trial(name, other) - now for other in others]
            if max(gains) >= LEAST_GAIN:
                CONSTANTS[name] = others[np.argmax(gains)]
            rows[name] = {"Value": value, "Measure": now, "Halved": gains[0], "Doubled": gains[1]}
        if before == CONSTANTS:
            return pd.DataFrame(rows).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--groups", nargs="+", choices=list(MEASURES), default=list(MEASURES))
    print_table("Constants", search(parser.parse_args().groups, tasks("dev")))


if __name__ == "__main__":
    main()
