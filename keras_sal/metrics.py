"""Scores for sentiment, with intervals that treat the speaker as the unit of evidence."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import rankdata

from keras_sal.data.labels import as_labels, as_scores
from keras_sal.data.speakers import speaker_codes
from keras_zoo_core.checks import require_same_length

Scores = dict[str, float]
FEWEST_SPEAKERS = 4


class Measure(NamedTuple):
    name: str
    meaning: str


_F1 = "Like accuracy, but lower when one label is often missed or often given wrongly. 1 is best."
MEASURES = {
    "accuracy": Measure("Accuracy", "The share of utterances that get the right label."),
    "f1": Measure("F1", _F1),
    "auroc": Measure(
        "Ranking (AUROC)",
        "How often an utterance with a label is ranked above one without it. Guessing gives 0.5.",
    ),
    "brier": Measure(
        "Error of the probabilities",
        "How far they lie from the truth (the Brier score). 0 is best, and 1 is sure and wrong.",
    ),
    "mae": Measure("Mean error", "The mean distance from the true score. 0 is best."),
    "correlation": Measure(
        "Correlation", "1 if predicted and true scores rise together, and 0 if they are unrelated."
    ),
    "acc2_without_zeros": Measure(
        "Right sign", "The share on the right side of 0. True scores of 0 are left out."
    ),
    "f1_without_zeros": Measure("F1 of the sign", _F1),
    "acc2_with_zeros": Measure(
        "Right sign, with zeros", "As the right sign, but a score of 0 counts as positive."
    ),
    "f1_with_zeros": Measure("F1 of the sign, with zeros", _F1),
    "acc5": Measure(
        "Right step of 5", "The share that is right when scores are rounded to -2, -1, 0, 1 or 2."
    ),
    "acc7": Measure("Right step of 7", "The same with whole numbers from -3 to 3."),
}


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else np.nan


def _weighted_f1(truth: np.ndarray, predicted: np.ndarray) -> float:
    """Each class's F1, weighted by its share of the truth."""
    if not len(truth):
        return np.nan
    total = 0.0
    for label in np.unique(truth):
        actual, claimed = truth == label, predicted == label
        total += actual.mean() * 2 * (actual & claimed).sum() / (actual.sum() + claimed.sum())
    return float(total)


def _auroc(positive: np.ndarray, scores: np.ndarray) -> float:
    count = int(positive.sum())
    pairs = count * (len(positive) - count)
    return (rankdata(scores)[positive].sum() - count * (count + 1) / 2) / pairs if pairs else np.nan


def classification_metrics(y: ArrayLike, probabilities: ArrayLike, classes: ArrayLike) -> Scores:
    """Accuracy, weighted F1, AUROC (mean over classes against the rest) and the Brier score.

    `probabilities` has one column for each of `classes`.
    """
    truth, classes = as_labels(y), np.asarray(classes)
    probabilities = np.asarray(probabilities, float)
    if probabilities.shape != (len(truth), len(classes)):
        raise ValueError(
            f"`probabilities` must have shape {(len(truth), len(classes))}. Received: "
            f"{probabilities.shape}. Pass the result of `predict_proba`."
        )
    predicted, is_class = classes[probabilities.argmax(1)], truth[:, None] == classes
    areas = np.array([_auroc(*pair) for pair in zip(is_class.T, probabilities.T, strict=True)])
    return {
        "accuracy": _mean(predicted == truth),
        "f1": _weighted_f1(truth, predicted),
        "auroc": _mean(areas[~np.isnan(areas)]),
        "brier": _mean(((probabilities - is_class) ** 2).sum(1) / 2),
    }


def intensity_metrics(y: ArrayLike, predicted: ArrayLike) -> Scores:
    """The usual measures for scores from -3 to 3, as on CMU-MOSI.

    Two-class accuracy and weighted F1 come under both rules in use. "without_zeros" leaves out
    rows whose true score is 0 and compares positive with negative. "with_zeros" keeps them, and
    compares non-negative with negative. `acc7` rounds both to whole numbers from -3 to 3, and
    `acc5` to whole numbers from -2 to 2.
    """
    truth, predicted = as_scores(y), as_scores(predicted)
    require_same_length(y=truth, predicted=predicted)
    signed = truth != 0
    both_vary = np.ptp(truth) > 0 and np.ptp(predicted) > 0
    return {
        "acc2_without_zeros": _mean(((truth > 0) == (predicted > 0))[signed]),
        "f1_without_zeros": _weighted_f1(truth[signed] > 0, predicted[signed] > 0),
        "n_without_zeros": int(signed.sum()),
        "acc2_with_zeros": _mean((truth >= 0) == (predicted >= 0)),
        "f1_with_zeros": _weighted_f1(truth >= 0, predicted >= 0),
        "n_with_zeros": len(truth),
        "acc5": _mean(truth.clip(-2, 2).round() == predicted.clip(-2, 2).round()),
        "acc7": _mean(truth.clip(-3, 3).round() == predicted.clip(-3, 3).round()),
        "mae": _mean(np.abs(truth - predicted)),
        "correlation": float(np.corrcoef(truth, predicted)[0, 1]) if both_vary else np.nan,
    }


def speaker_intervals(
    score: Callable[[np.ndarray], Scores],
    groups: ArrayLike,
    resamples: int = 1000,
    random_state: int | None = 0,
) -> pd.DataFrame:
    """Each score with its 95% interval, from resampling whole speakers.

    `score` maps row numbers to named values. Rows of one speaker are alike, so resampling rows
    would give too narrow an interval. Fewer than four speakers give none.
    """
    codes, speakers = speaker_codes(groups)
    rows_of = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    rng = np.random.default_rng(random_state)
    values = pd.Series(score(np.arange(len(codes))), dtype=float)
    samples = pd.DataFrame(
        [
            score(np.concatenate([rows_of[s] for s in rng.choice(len(speakers), len(speakers))]))
            for _ in range(resamples if len(speakers) >= FEWEST_SPEAKERS else 0)
        ],
        columns=values.index,
        dtype=float,
    )
    bounds = {"low": samples.quantile(0.025), "high": samples.quantile(0.975)}
    return pd.DataFrame({"value": values, **bounds})
