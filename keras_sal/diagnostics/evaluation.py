"""How well does a model do on speakers it has never heard, and does SAL help?"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from tqdm.auto import tqdm

from keras_sal.analysis import permutation_test
from keras_sal.data.labels import as_classes, as_scores, labelled_rows, require_enough
from keras_sal.data.speakers import Split, speaker_folds
from keras_sal.diagnostics.candidate import (
    PLAIN,
    WITH_SAL,
    Candidate,
    common_training,
    is_fitted,
    training_of,
)
from keras_sal.metrics import (
    FEWEST_SPEAKERS,
    MEASURES,
    Scores,
    classification_metrics,
    intensity_metrics,
    speaker_intervals,
)

BASELINE = "constant guess"
_FOLDS = 5
_SAL = "SAL (training that makes the model ignore who is speaking)"


def _with_interval(score: pd.Series, lead: str = "") -> str:
    """Speakers who all score alike, as a few may by luck, do not show that a figure is certain."""
    if np.isnan(score.value):
        return "does not apply"
    interval = f" ({lead}{score.low:.3f} to {score.high:.3f})" if score.low < score.high else ""
    return f"{score.value:.3f}{interval}"


@dataclass(frozen=True, repr=False)
class Evaluation:
    """What `evaluate` found. Printing it gives the verdict and the scores.

    Attributes
    ----------
    verdict : str
    scores : DataFrame
        Indexed by model and metric: the `value`, and `low` and `high` of its 95% interval. The
        models are "constant guess" and, last, the one that was given. One of ours is named by
        its training: "with SAL", "without SAL", "with uniform noise" or "with shuffled speakers".
    p_value : float or None
        Permutation test of the gain over the model without SAL, where both were fitted.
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
        """`scores` as text, with a row for each measure and a column for each model."""
        cells = self.scores.apply(_with_interval, axis=1).unstack("model", sort=False)
        names = {key: measure.name for key, measure in MEASURES.items() if key in cells.index}
        return cells.loc[list(names)].rename(names).rename_axis(index=None, columns=None)

    @property
    def by_speaker(self) -> pd.DataFrame:
        """Each model's accuracy, or its mean error, on each speaker."""
        table = self.predictions
        predicted, labels = table[list(self.outputs)[1:]], table.label
        if self.classes is None:
            return predicted.sub(labels, axis=0).abs().groupby(table.speaker).mean()
        return predicted.eq(labels, axis=0).groupby(table.speaker).mean()

    def __repr__(self) -> str:
        return f"{self.verdict}\n\n{self.readable_scores.to_string()}"


def _verdict(scores: pd.DataFrame, p_value: float | None, where: str) -> str:
    models, metrics = (scores.index.unique(level) for level in ("model", "metric"))
    metric = "accuracy" if "accuracy" in metrics else "mae"
    result = scores.xs(metric, level="metric")
    final, baseline = result.loc[models[-1]], result.value[BASELINE]
    text = (
        f"{MEASURES[metric].name} on {where} is {_with_interval(final, '95% interval ')}, "
        f"against {baseline:.3f} for always giving the same answer."
    )
    if np.isnan(final.low):
        text += " There are too few speakers to say how sure that is."
    elif final.low <= baseline if metric == "accuracy" else final.high >= baseline:
        text += " That is not clearly better than guessing."
    if p_value is None:
        return text
    subject = _SAL if models[-1] == WITH_SAL else f"The control, training {models[-1]},"
    effect = "clearly helps" if p_value < 0.05 else "gives no clear gain"
    chance = f"{p_value:.0%}" if p_value >= 0.01 else "under 1%"
    return (
        f"{text} {subject} {effect}: without it the figure is {result.value[PLAIN]:.3f}, and luck "
        f"alone gives a gain as large in {chance} of such tests."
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
) -> tuple[str, np.ndarray]:
    """How the folds were trained, and every row's output while its speaker is held out."""
    outputs, trainings = [], set()
    quiet = None if getattr(candidate.estimator, "verbose", 0) else True
    for kept, held_out in tqdm(splits, "Evaluating", unit="fold", disable=quiet):
        model = candidate.fit(kept, labels[kept], codes[kept])
        outputs.append(candidate.outputs(model, held_out))
        trainings.add(training_of(model))
    order = np.argsort(np.concatenate([held_out for _, held_out in splits]))
    return common_training(trainings), np.concatenate(outputs)[order]


def evaluate(
    estimator: BaseEstimator,
    table: pd.DataFrame | Sequence[str] | np.ndarray,
    y: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    *,
    folds: int = _FOLDS,
    adapt: bool = False,
    random_state: int = 0,
) -> Evaluation:
    """Score any scikit-learn classifier or regressor, with intervals from resampling speakers.

    A fitted one is scored as it is. An unfitted one is cross-validated with the settings that it
    has, and with no speaker on both sides. If it is or holds one of our sentiment estimators, and
    that used SAL or one of its controls, it is also cross-validated with `sal=False`.

    Parameters
    ----------
    estimator : scikit-learn estimator
        It never sees the label's column, nor the speaker's unless it is ours or holds ours.
    table : DataFrame, list of str or array
    y, groups
        As in `SentimentClassifier.fit`.
    folds : int, default=5
        For an unfitted estimator. With fewer speakers than that, each is a fold.
    adapt : bool, default=False
        Have one of our estimators adapt to each speaker that it is scored on.
    random_state : int, default=0
        Decides the folds and the resampling. The estimator keeps its own seed.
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
        if folds != _FOLDS:
            warnings.warn("`folds` is not used, as the estimator is fitted already.", stacklevel=2)
        name = training_of(estimator)
        outputs[name] = candidate.outputs(estimator, np.arange(len(labels)))
    else:
        require_enough(codes, speakers, fewest_speakers=FEWEST_SPEAKERS)
        if folds < 2:
            raise ValueError(f"`folds` must be at least 2. Received: {folds}.")
        splits = speaker_folds(codes, folds, random_state)
        if classes is not None:
            _require_classes_in_every_fold(labels, splits)
        name, given = _cross_validate(candidate, labels, codes, splits)
        if name != PLAIN and candidate.asks_for_sal:
            training, plain = _cross_validate(candidate.without_sal(), labels, codes, splits)
            if training == PLAIN:  # A search over `sal` switches it on again.
                outputs[PLAIN] = plain
        outputs[name] = given

    def score(output: np.ndarray, rows: np.ndarray) -> Scores:
        if classes is None:
            return intensity_metrics(labels[rows], output[rows])
        found = classification_metrics(labels[rows], output[rows], classes)
        if not hasattr(estimator, "predict_proba"):
            del found["brier"]
        return found

    intervals = {
        model: speaker_intervals(partial(score, output), codes, random_state=random_state)
        for model, output in outputs.items()
    }
    predicted = {k: v if classes is None else classes[v.argmax(1)] for k, v in outputs.items()}
    p_value = None
    if PLAIN in outputs and name != PLAIN:
        before, after = (
            -abs(predicted[model] - labels) if classes is None else predicted[model] == labels
            for model in (PLAIN, name)
        )
        p_value = permutation_test(before, after, codes, random_state=random_state)
    scores = pd.concat(intervals, names=["model", "metric"])
    predictions = pd.DataFrame(
        {"speaker": speakers[codes], "label": labels, **predicted}, index=frame.index
    )
    count = len(speakers)
    where = f"{count} speaker{'s' * (count > 1)}" if fitted else f"new speakers ({count} in turn)"
    verdict = _verdict(scores, p_value, where + ", adapting to each," * adapt)
    if fitted:
        verdict += " This holds for new speakers only if the model was not trained on these."
    elif name == PLAIN and candidate.asks_for_sal:
        verdict += f" {_SAL} did not help on the training speakers, so it was never used."
    return Evaluation(verdict, scores, p_value, predictions, outputs, classes)
