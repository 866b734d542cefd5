"""The development tasks as kernels, on which a fit takes milliseconds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from typing import Self
from unittest import mock

import numpy as np

from benchmarks.common import cached
from benchmarks.one_class.protocols import TASKS
from benchmarks.one_class.suite import Task, corpus, tasks
from benchmarks.review.reviews import reviews
from benchmarks.review.simulation import first_fit
from keras_mvae.constants import CONSTANTS, constant
from keras_mvae.modalities.tfidf import gram
from keras_mvae.scoring import search
from keras_mvae.scoring.learner import Learner

_MORE_CLASSES, _FEWEST_OF_A_CLASS = 3, 55
_PAPER_TASKS = {"Fake.br": 1, "AR-Miner": 2, "GDELT": 2, "SMS": 1, "GossipCop": 1}


def _other_classes(name: str, taken: set[str]) -> Iterator[Task]:
    """The commonest classes of a corpus that are no task, with examples out of its pile."""
    pile = corpus(name).query("role == 'pile'")
    sizes = pile["label"].value_counts()
    labels = [label for label in sizes[sizes >= _FEWEST_OF_A_CLASS].index if label not in taken]
    for label in labels[:_MORE_CLASSES]:
        examples = pile[pile["label"] == label].head(40)
        rest = pile.drop(examples.index)
        truth = (rest["label"] == label).to_numpy()
        yield Task(name, label, list(examples["text"]), list(rest["text"]), truth)


def _narrow_intents(count: int = 12) -> Iterator[Task]:
    """Of banking77, where each has look-alikes: 30 examples, and 40 matches among 1,200 others."""
    table = corpus("banking77").sample(frac=1, random_state=0)
    for label in table["label"].unique()[:count]:
        own, others = (list(table["text"][(table["label"] == label) == kind]) for kind in (1, 0))
        pile = own[30:70] + others[:1_200]
        yield Task("banking77", label, own[:30], pile, np.arange(len(pile)) < 40)


def _among_other_corpora(suite: list[Task]) -> Iterator[Task]:
    """As in a general inbox, the texts that are like the matches are a sixth of the pile."""
    for number, task in enumerate(suite):
        rows = np.append(np.flatnonzero(task.truth)[:30], np.flatnonzero(~task.truth)[:170])
        others = suite[(number + len(suite) // 2) % len(suite)].pile[:1_000]
        pile, truth = [task.pile[row] for row in rows], np.pad(task.truth[rows], (0, len(others)))
        yield Task(f"{task.corpus}, mixed", task.interest, task.examples, pile + others, truth)


def text_tasks() -> list[Task]:
    """The suite's "dev" tasks, more classes of their corpora, and the paper's development rows."""
    found = tasks("dev")
    mixed = list(_among_other_corpora(found))
    taken = {task.interest for task in found}
    for name in dict.fromkeys(task.corpus for task in found):
        found += _other_classes(name, taken)
    found += [*_narrow_intents(), *mixed]
    for name, count in _PAPER_TASKS.items():
        for number, fold in enumerate(islice(TASKS[name](True), count)):
            pile, examples = fold.rest.head(800), list(fold.interest["text"][:40])
            truth = pile["label"].to_numpy() == 1
            found.append(Task(name, str(number), examples, list(pile["text"]), truth))
    return found


def review_tasks() -> list[Task]:
    """The "dev" reviews, cut to 1,700 records, with one of their matches as the example."""
    found = []
    for review in reviews("dev", 1_700):
        texts = list(review.records["title"] + " " + review.records["abstract"])
        found.append(Task(review.name, "", [texts[review.priors(0)[0]]], texts, review.truth))
    return found


@cached
def _blocks(task: Task) -> tuple[dict[str, np.ndarray], np.ndarray]:
    ones = {name: 1.0 for name in CONSTANTS if name.startswith("pile/")}
    with mock.patch.dict(CONSTANTS, ones), mock.patch.object(search, "SAMPLE", len(task.pile)):
        model = first_fit(task.examples, task.pile)[1]
    features = model._learner.features
    return {name: gram(rows) for name, rows in features.items()}, task.truth[model._sample]


@dataclass(frozen=True)
class Kernels:
    """Of each block of features at a weight of 1. Rows are the pile's, then the examples'."""

    blocks: dict[str, np.ndarray]
    truth: np.ndarray

    @classmethod
    def of(cls, task: Task) -> Self:
        return cls(*_blocks(task))

    def without_matches(self) -> Self:
        kept = np.delete(np.arange(len(self.blocks["latent"])), np.flatnonzero(self.truth))
        blocks = {name: block[np.ix_(kept, kept)] for name, block in self.blocks.items()}
        return replace(self, blocks=blocks, truth=self.truth[~self.truth])

    def learner(self) -> "KernelLearner":
        weighted = [np.float32(constant("pile", n)) * block for n, block in self.blocks.items()]
        return KernelLearner(np.sum(weighted, axis=0), self.truth)


class KernelLearner:
    """The finder's learner, on the fewest features that have this kernel."""

    def __init__(self, kernel: np.ndarray, truth: np.ndarray) -> None:
        factor = np.linalg.cholesky(kernel + 1e-4 * np.eye(len(kernel))).astype(np.float32)
        self.size, self._learner = len(truth), Learner({"all": factor}, len(truth))
        self.labels = np.append(truth, np.ones(len(kernel) - self.size, bool))
        self.examples = np.arange(self.size, len(kernel))
        self._damped = cache(lambda examples: self._learner.gains_by_damping(np.array(examples)))

    def held_out(self, rows: np.ndarray) -> np.ndarray:
        """Every row's score, once `rows` are labelled."""
        damped = self._damped(tuple(rows[rows >= self.size]))
        return self._learner.fit(rows, self.labels[rows], np.ones(len(rows)), damped).held_out
