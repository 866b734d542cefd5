"""How well does a model do on speakers it has never heard, and does SAL help?"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor
from tqdm.auto import tqdm

from keras_sal.analysis import permutation_test
from keras_sal.data.labels import as_classes, as_scores, labelled_rows, require_enough
from keras_sal.data.speakers import Split, speaker_folds
from keras_sal.diagnostics.candidate import Candidate, is_fitted, uses_sal
from keras_sal.metrics import (
    FEWEST_SPEAKERS,
    Scores,
    classification_metrics,
    intensity_metrics,
    speaker_intervals,
)

BASELINE, PLAIN, WITH_SAL, OTHER = "constant guess", "without SAL", "with SAL", "model"


def _with_interval(score: pd.Series, lead: str = "") -> str:
    """Speakers who all score alike, as a few may by luck, do not show that a figure is certain."""
    interval = f" ({lead}{score.low:.3f} to {score.high:.3f})" if score.low < score.high else ""
    return f"{score.value:.3f}{interval}"


@dataclass(frozen=True, repr=False)
class Evaluation:
    """What `evaluate` found. Printing it gives the verdict and the scores.

    Attributes
    ----------
    verdict : str
    scores : DataFrame
        Indexed by model and metric: the `value`, and `low` and `high` of its 95% interval.
    p_value : float or None
        Permutation test of SAL's gain, where there is a model with SAL and one without.
    predictions : DataFrame
        Each row's speaker, label and prediction by each model.
    outputs : dict of ndarray
        Each model's probabilities, in the order of `classes`, or its intensities.
    classes : ndarray or None

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> x = np.tile([[-1.0], [1.0]], (20, 1))
    >>> found = evaluate(LogisticRegression(), x, x[:, 0] > 0, groups=np.arange(40) // 10)
    >>> found.scores.xs("accuracy", level="metric").value.to_dict()
    {'constant guess': 0.5, 'model': 1.0}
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
        cells = self.scores.apply(_with_interval, axis=1)
        return cells.unstack("model", sort=False)

    def __repr__(self) -> str:
        return f"{self.verdict}\n\n{self.readable_scores.to_string()}"


def _verdict(scores: pd.DataFrame, p_value: float | None, where: str) -> str:
    models, metrics = (scores.index.unique(level) for level in ("model", "metric"))
    metric, name = ("accuracy", "Accuracy") if "accuracy" in metrics else ("mae", "Mean error")
    result = scores.xs(metric, level="metric")
    final, baseline = result.loc[models[-1]], result.value[BASELINE]
    text = (
        f"{name} on {where} is {_with_interval(final, '95% interval ')}, "
        f"against {baseline:.3f} for always giving the same answer."
    )
    if np.isnan(final.low):
        text += " There are too few speakers to say how sure that is."
    elif final.low <= baseline if metric == "accuracy" else final.high >= baseline:
        text += " That is not clearly better than guessing."
    if p_value is None:
        return text
    effect = "SAL clearly helps" if p_value < 0.05 else "SAL gives no clear gain"
    return (
        f"{text} {effect}: without it the figure is {result.value[PLAIN]:.3f} (p = {p_value:.2g})."
    )


def _require_classes_in_every_fold(labels: np.ndarray, splits: list[Split]) -> None:
    for kept, held_out in splits:
        if len(left := np.unique(labels[kept])) < 2:
            rare = labels[held_out][labels[held_out] != left[0]]
            count = (labels == rare[0]).sum()
            raise ValueError(
                f"The class {rare[0].item()!r} has {count} row{'s' * int(count > 1)}, from too few "
                "speakers: while they are held out, there is nothing to learn it from. Add rows "
                "of that class from other speakers."
            )


def _cross_validate(
    candidate: Candidate, labels: np.ndarray, codes: np.ndarray, splits: list[Split]
) -> dict[str, np.ndarray]:
    """Every row's output while its speaker is held out, with SAL too wherever it was used."""
    order = np.argsort(np.concatenate([held_out for _, held_out in splits]))

    def run(sal: bool) -> tuple[np.ndarray, bool]:
        outputs, used_sal = [], False
        quiet = None if getattr(candidate.estimator, "verbose", 0) else True
        for kept, held_out in tqdm(splits, "Evaluating", unit="fold", disable=quiet):
            model = candidate.fit(kept, labels[kept], codes[kept], sal)
            outputs.append(candidate.outputs(model, held_out))
            used_sal |= uses_sal(model)
        return np.concatenate(outputs)[order], used_sal

    outputs, used_sal = run(sal=True)
    if used_sal:
        return {PLAIN: run(sal=False)[0], WITH_SAL: outputs}
    return {PLAIN if candidate.sal_switches else OTHER: outputs}


def evaluate(
    estimator: Any,
    table: Any,
    y: Any = None,
    groups: Any = None,
    *,
    folds: int = 5,
    adapt: bool = False,
    random_state: int = 0,
) -> Evaluation:
    """Score any scikit-learn classifier or regressor, with intervals from resampling speakers.

    An unfitted one is cross-validated with no speaker on both sides. If it is or holds one of our
    sentiment estimators, that is done with and without SAL. A fitted one is scored as it is.

    Parameters
    ----------
    estimator : scikit-learn estimator
        It never sees the label's column, nor the speaker's unless it is ours or holds ours.
    table : DataFrame, list of str or array
    y, groups
        As in `SentimentClassifier.fit`.
    adapt : bool, default=False
        Have one of our estimators adapt to each speaker that it is scored on.
    """
    if not (hasattr(estimator, "fit") and (is_classifier(estimator) or is_regressor(estimator))):
        raise TypeError(
            "`estimator` must be a scikit-learn classifier or regressor. Received: "
            f"{type(estimator).__name__}. Wrap a Keras model in keras.wrappers.SKLearnClassifier."
        )
    frame = table if isinstance(table, pd.DataFrame) else pd.DataFrame(index=range(len(table)))
    labels, codes, speakers = labelled_rows(frame, y, groups)
    fitted, classes = is_fitted(estimator), None
    if is_classifier(estimator):
        classes = estimator.classes_ if fitted else as_classes(labels)[0]
        if unknown := set(labels.tolist()) - set(classes.tolist()):
            raise ValueError(
                f"`y` must hold the model's classes, {classes.tolist()}. Received: "
                f"{sorted(unknown)[:3]}. Spell the labels as in training."
            )
        constant = (labels[:, None] == classes).mean(0)
    else:
        labels = as_scores(labels)
        constant = np.median(labels)
    candidate = Candidate.of(estimator, table, classes, (y, groups), codes, adapt)
    outputs = {BASELINE: np.stack([constant] * len(labels))}
    if fitted:
        name = WITH_SAL if uses_sal(estimator) else PLAIN if candidate.sal_switches else OTHER
        outputs[name] = candidate.outputs(estimator, np.arange(len(labels)))
    else:
        require_enough(codes, speakers, fewest_speakers=FEWEST_SPEAKERS)
        if folds < 2:
            raise ValueError(f"`folds` must be at least 2. Received: {folds}.")
        splits = speaker_folds(codes, folds, random_state)
        if classes is not None:
            _require_classes_in_every_fold(labels, splits)
        outputs |= _cross_validate(candidate, labels, codes, splits)

    def score(output: np.ndarray, rows: np.ndarray) -> Scores:
        if classes is None:
            return intensity_metrics(labels[rows], output[rows])
        found = classification_metrics(labels[rows], output[rows], classes)
        if not hasattr(estimator, "predict_proba"):
            del found["brier"]
        return found

    intervals = {
        name: speaker_intervals(partial(score, output), codes, random_state=random_state)
        for name, output in outputs.items()
    }
    predicted = {k: v if classes is None else classes[v.argmax(1)] for k, v in outputs.items()}
    p_value = None
    if PLAIN in outputs and WITH_SAL in outputs:
        before, after = (
            -abs(predicted[name] - labels) if classes is None else predicted[name] == labels
            for name in (PLAIN, WITH_SAL)
        )
        p_value = permutation_test(before, after, codes, random_state=random_state)
    scores = pd.concat(intervals, names=["model", "metric"])
    predictions = pd.DataFrame(
        {"speaker": speakers[codes], "label": labels, **predicted}, index=frame.index
    )
    count = len(speakers)
    where = f"{count} speaker{'s' * (count > 1)}" if fitted else f"new speakers ({count} in turn)"
    verdict = _verdict(scores, p_value, where)
    if fitted:
        verdict += " This holds for new speakers only if the model was not trained on these."
    elif PLAIN in outputs and WITH_SAL not in outputs:
        verdict += " SAL did not help on the training speakers, so no fold used it."
    return Evaluation(verdict, scores, p_value, predictions, outputs, classes)
