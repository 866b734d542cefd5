"""How well does a model do on speakers it has never heard, and does SAL help?"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from tqdm.auto import tqdm

from keras_sal.analysis import permutation_test
from keras_sal.data.labels import as_classes, as_scores, labelled_rows, require_enough
from keras_sal.data.schema import as_table
from keras_sal.data.speakers import speaker_folds
from keras_sal.estimators.sentiment import SentimentEstimator
from keras_sal.metrics import Scores, classification_metrics, intensity_metrics, speaker_intervals

BASELINE, PLAIN, WITH_SAL = "constant guess", "without SAL", "with SAL"


@dataclass(frozen=True, repr=False)
class Evaluation:
    """What `evaluate` found. Printing it gives the verdict and the scores.

    Attributes
    ----------
    verdict : str
    scores : DataFrame
        Indexed by model and metric: the `value`, and `low` and `high` of its 95% interval.
    p_value : float or None
        Permutation test of SAL's gain, where both models were run.
    predictions : DataFrame
        Each row's speaker, label and prediction by each model.
    outputs : dict of ndarray
        Each model's probabilities, in the order of `classes`, or its intensities.
    classes : ndarray or None
    """

    verdict: str
    scores: pd.DataFrame
    p_value: float | None
    predictions: pd.DataFrame
    outputs: dict[str, np.ndarray]
    classes: np.ndarray | None

    @property
    def readable_scores(self) -> pd.DataFrame:
        """`scores` as text, with a column for each model."""
        cells = self.scores.apply("{0[value]:.3f} ({0[low]:.3f} to {0[high]:.3f})".format, axis=1)
        return cells.unstack("model", sort=False)

    def __repr__(self) -> str:
        return f"{self.verdict}\n\n{self.readable_scores.to_string()}"


def _outputs(model: Any, table: pd.DataFrame, classes: np.ndarray | None) -> np.ndarray:
    if classes is None:
        return model.predict(table)
    # A fold may have lacked a class.
    probabilities = pd.DataFrame(model.predict_proba(table), columns=model.classes_)
    return probabilities.reindex(columns=classes, fill_value=0.0).to_numpy()


def _verdict(scores: pd.DataFrame, p_value: float | None, speakers: int) -> str:
    models, metrics = (scores.index.unique(level) for level in ("model", "metric"))
    metric, name = ("accuracy", "Accuracy") if "accuracy" in metrics else ("mae", "Mean error")
    result = scores.xs(metric, level="metric")
    final, baseline = result.loc[models[-1]], result.value[BASELINE]
    where = f"{speakers} speakers" if p_value is None else f"new speakers ({speakers} in turn)"
    interval = f" (95% interval {final.low:.3f} to {final.high:.3f})" if speakers > 1 else ""
    text = (
        f"{name} on {where} is {final.value:.3f}{interval}, "
        f"against {baseline:.3f} for always giving the same answer."
    )
    if final.low <= baseline if metric == "accuracy" else final.high >= baseline:
        text += " That is not clearly better than guessing."
    if p_value is None:
        return text + " This holds for new speakers only if the model was not trained on these."
    effect = "SAL clearly helps" if p_value < 0.05 else "SAL gives no clear gain"
    return (
        f"{text} {effect}: without it the figure is {result.value[PLAIN]:.3f} (p = {p_value:.2g})."
    )


def evaluate(
    estimator: SentimentEstimator,
    table: Any,
    y: Any = None,
    groups: Any = None,
    *,
    folds: int = 5,
    random_state: int = 0,
) -> Evaluation:
    """Score an estimator, with intervals from resampling speakers.

    An unfitted one is cross-validated with no speaker on both sides, with and without SAL.
    A fitted one is scored on `table` as it is. `table`, `y` and `groups` are as in `fit`.
    """
    table = as_table(table)
    labels, codes, speakers = labelled_rows(table, y, groups)
    is_fitted = hasattr(estimator, "preset_")
    classes = None
    if is_classifier(estimator):
        classes = estimator.classes_ if is_fitted else as_classes(labels)[0]
        if unknown := set(labels.tolist()) - set(classes.tolist()):
            raise ValueError(
                f"`y` must hold the model's classes, {classes.tolist()}. Received: "
                f"{sorted(unknown)[:3]}. Spell the labels as in training."
            )
        constant = (labels[:, None] == classes).mean(0)
    else:
        labels = as_scores(labels)
        constant = np.median(labels)
    outputs = {BASELINE: np.stack([constant] * len(labels))}
    if is_fitted:
        outputs[WITH_SAL if estimator.sal else PLAIN] = _outputs(estimator, table, classes)
    else:
        require_enough(codes, speakers, fewest_speakers=4)
        if folds < 2:
            raise ValueError(f"`folds` must be at least 2. Received: {folds}.")
        outputs |= {name: np.zeros_like(outputs[BASELINE]) for name in (PLAIN, WITH_SAL)}
        splits = speaker_folds(codes, folds, random_state)
        for kept, held_out in tqdm(
            splits, "Evaluating", unit="fold", disable=not estimator.verbose
        ):
            for name in PLAIN, WITH_SAL:
                model = clone(estimator).set_params(sal=name == WITH_SAL)
                model.fit(table.iloc[kept], labels[kept], codes[kept])
                outputs[name][held_out] = _outputs(model, table.iloc[held_out], classes)

    def score(output: np.ndarray, rows: np.ndarray) -> Scores:
        if classes is None:
            return intensity_metrics(labels[rows], output[rows])
        return classification_metrics(labels[rows], output[rows], classes)

    intervals = {
        name: speaker_intervals(partial(score, output), codes, random_state=random_state)
        for name, output in outputs.items()
    }
    predicted = {k: v if classes is None else classes[v.argmax(1)] for k, v in outputs.items()}
    p_value = None
    if not is_fitted:
        before, after = (
            -abs(predicted[name] - labels) if classes is None else predicted[name] == labels
            for name in (PLAIN, WITH_SAL)
        )
        p_value = permutation_test(before, after, codes, random_state=random_state)
    scores = pd.concat(intervals, names=["model", "metric"])
    predictions = pd.DataFrame(
        {"speaker": speakers[codes], "label": labels, **predicted}, index=table.index
    )
    verdict = _verdict(scores, p_value, len(speakers))
    return Evaluation(verdict, scores, p_value, predictions, outputs, classes)
