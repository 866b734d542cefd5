"""One fit on one task of the suite, the simple baselines, and how their scores are judged."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

from benchmarks.common import cached, mean_sd
from benchmarks.one_class.suite import Task
from keras_mvae import OneClassTextClassifier
from keras_zoo_core.encoders import load_encoder
from keras_zoo_core.encoders.pooling import unit_rows
from keras_zoo_core.huggingface import GRANITE
from keras_zoo_core.words import clean


@dataclass
class Run:
    """`scores` are of the task's pile."""

    scores: np.ndarray
    share: float | None
    interval: tuple[float, float] | None
    trust: str


def fit(task: Task, with_pile: bool = True, **settings: Any) -> Run:
    pile = task.pile if with_pile else None
    model = OneClassTextClassifier(**settings)
    model.fit(task.examples, unlabeled=pile)
    scores = model.pile_scores_ if with_pile else model.decision_function(task.pile)
    assert scores is not None
    return Run(scores, model.pile_share_, model.pile_share_interval_, model.trust_)


run = cached(fit)


def sentence_vectors(texts: list[str]) -> np.ndarray:
    """From up to three passages of a long text."""
    encoder: Any = load_encoder(GRANITE, precision="fast")
    return unit_rows(encoder.encode_documents([clean(text) for text in texts])[0])


def nearest_examples(examples: np.ndarray, texts: np.ndarray) -> np.ndarray:
    """The mean cosine to the five nearest examples."""
    return np.sort(texts @ examples.T)[:, -5:].mean(1)


def logistic_regression(examples: np.ndarray, pile: np.ndarray) -> np.ndarray:
    """Of the examples against the pile, with both weighted equally."""
    labels = np.arange(len(examples) + len(pile)) < len(examples)
    model = LogisticRegression(class_weight="balanced").fit(np.vstack([examples, pile]), labels)
    return model.decision_function(pile)


def judged(task: Task, scores: np.ndarray, has_threshold: bool = True) -> dict[str, float]:
    return {
        "AUROC": roc_auc_score(task.truth, scores),
        "Average precision": average_precision_score(task.truth, scores),
        "F1": f1_score(task.truth, scores > 0) if has_threshold else np.nan,
    }


def summary(results: dict[str, list[dict[str, float]]]) -> pd.DataFrame:
    """Each method's mean and standard deviation over the tasks."""
    cells = {
        name: pd.DataFrame(rows).dropna(axis=1).apply(mean_sd) for name, rows in results.items()
    }
    return pd.DataFrame(cells).T[list(next(iter(results.values()))[0])]
