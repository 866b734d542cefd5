"""What each part of the review is worth on the dev tasks: python -m benchmarks.review.design

Each design starts from typical examples, from examples that are much alike, and from examples of
one class when a second class is wanted too.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from keras_mvae.review.calibration import Prior
from keras_mvae.review.head import Penalties
from keras_mvae.review.learning import Learner
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks.common import print_table
from benchmarks.one_class.suite import Task, corpus, tasks
from benchmarks.review import simulation
from keras_mvae.review import asking

_ALIKE, _SECOND_CLASSES, _LARGEST_SECOND_CLASS = 8, 3, 0.15
_DESIGNS: dict[str, dict[str, Any]] = {
    "as it is": {},
    "half the penalties": {"penalties": Penalties(Penalties.match / 2, Penalties.other / 2)},
    "twice the penalties": {"penalties": Penalties(Penalties.match * 2, Penalties.other * 2)},
    "no background": {"penalties": Penalties(background=1e3)},
    "examples always typical": {"prior": Prior(typical=1)},
    "examples never typical": {"prior": Prior(typical=0)},
    "no error in the curve": {"prior": Prior(curve_error=0)},
    "no spot checks": {},
}


def much_alike(job: Task) -> Task:
    """The most central example and its nearest neighbours."""
    rows = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4)).fit_transform(job.examples)
    likeness = (rows @ rows.T).toarray()
    nearest = np.argsort(-likeness[likeness.sum(1).argmax()])[:_ALIKE]
    return replace(job, examples=[job.examples[row] for row in nearest])


def cases(job: Task) -> Iterator[tuple[str, Learner, np.ndarray]]:
    learner = simulation.first_fit(job, seed=0)
    yield "typical", learner, job.truth
    yield "much alike", simulation.first_fit(much_alike(job), seed=0), job.truth
    labels = corpus(job.corpus).query("role == 'pile'")["label"]
    shares = labels[~job.truth].value_counts() / len(labels)
    for second in shares[shares < _LARGEST_SECOND_CLASS].index[:_SECOND_CLASSES]:
        yield "of one class in two", learner, job.truth | (labels == second).to_numpy()


def main() -> None:
    rows = []
    for job in tasks("dev"):
        for examples, learner, truth in cases(job):
            for name, changes in _DESIGNS.items():
                every = 10**9 if name == "no spot checks" else asking.SPOT_CHECK_EVERY
                with mock.patch.object(asking, "SPOT_CHECK_EVERY", every):
                    review = simulation.SharedStart(learner, "classify", **changes)
                    steps = simulation.classify(review, truth)[1:]
                rows += [{"examples": examples, "design": name, **step} for step in steps]
    for examples, table in pd.DataFrame(rows).groupby("examples", sort=False):
        means = table.pivot_table(["f1", "within", "holds"], "design", "marks", sort=False)
        means.columns = [f"{figure} after {marks}" for figure, marks in means.columns]
        runs = len(table) // len(_DESIGNS) // table["marks"].nunique()
        print_table(f"Examples that are {examples} ({runs} runs)", means)


if __name__ == "__main__":
    main()
