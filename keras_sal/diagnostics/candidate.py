"""Fits and queries any scikit-learn estimator in the one way that `evaluate` needs."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from keras_sal.data.schema import as_table
from keras_sal.estimators.sentiment import SentimentEstimator

PLAIN, WITH_SAL, OTHER = "without SAL", "with SAL", "model"
CONTROLS = {"uniform": "with uniform noise", "shuffled": "with shuffled speakers"}


def is_fitted(estimator: BaseEstimator) -> bool:
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True


def _ours_within(estimator: BaseEstimator) -> dict[str, SentimentEstimator]:
    """Our estimators in a pipeline or a search, by the prefix of their parameters."""
    parts = {"": estimator} | {f"{k}__": part for k, part in estimator.get_params().items()}
    return {prefix: part for prefix, part in parts.items() if isinstance(part, SentimentEstimator)}


def training_of(model: BaseEstimator) -> str:
    """The name of a fitted model in the results, which says how it was trained."""
    parts = _ours_within(getattr(model, "best_estimator_", model)).values()
    if not all(map(is_fitted, parts)):  # An ensemble fits copies, which cannot be found.
        return OTHER
    names = {CONTROLS.get(str(one.sal), WITH_SAL if one.uses_sal_ else PLAIN) for one in parts}
    return common_training(names)


def common_training(names: set[str]) -> str:
    """One name for several parts or folds. SAL counts as used if any of them used it."""
    distinct = names - {PLAIN} or names
    return distinct.pop() if len(distinct) == 1 else OTHER


def _takes_groups(estimator: BaseEstimator) -> bool:
    splitter: BaseEstimator = getattr(estimator, "cv", None)
    if hasattr(splitter, "get_metadata_routing"):
        return bool(splitter.get_metadata_routing().consumes("split", ["groups"]))
    return has_fit_parameter(estimator, "groups")


@dataclass(frozen=True)
class Candidate:
    """An estimator, with the features that it may see."""

    estimator: BaseEstimator
    features: pd.DataFrame | np.ndarray
    classes: np.ndarray | None
    sal_switches: list[str]
    adapt: bool

    @classmethod
    def of(
        cls,
        estimator: BaseEstimator,
        table: pd.DataFrame | ArrayLike,
        classes: np.ndarray | None,
        answers: tuple[ArrayLike | None, ...],
        codes: np.ndarray,
        adapt: bool,
    ) -> Self:
        """`answers` are the labels and speakers as the user gave them, perhaps as column names."""
        switches = [f"{prefix}sal" for prefix in _ours_within(estimator)]
        if isinstance(estimator, SentimentEstimator):
            table = as_table(table)
        elif adapt:
            raise ValueError(
                "`adapt` needs a SentimentClassifier or a SentimentRegressor. Received: "
                f"{type(estimator).__name__}."
            )
        if not isinstance(table, pd.DataFrame):
            return cls(estimator, np.asarray(table), classes, switches, adapt)
        hidden = ["label", "speaker", *(name for name in answers if isinstance(name, str))]
        table = table.drop(columns=hidden, errors="ignore")
        if switches:  # Inside a pipeline, ours find the speakers in the table.
            table = table.assign(speaker=codes)
        return cls(estimator, table, classes, switches, adapt)

    @property
    def asks_for_sal(self) -> bool:
        return any(self.estimator.get_params()[switch] for switch in self.sal_switches)

    def without_sal(self) -> Self:
        plain = clone(self.estimator).set_params(**dict.fromkeys(self.sal_switches, False))
        return replace(self, estimator=plain)

    def fit(self, rows: np.ndarray, labels: np.ndarray, codes: np.ndarray) -> BaseEstimator:
        model = clone(self.estimator)
        groups = {"groups": codes} if _takes_groups(model) else {}
        return model.fit(self.features.take(rows, axis=0), labels, **groups)

    def outputs(self, model: BaseEstimator, rows: np.ndarray) -> np.ndarray:
        """Intensities, or a column for each class that ranks the rows as the model does."""
        features = self.features.take(rows, axis=0)
        groups = {"groups": "speaker"} if self.adapt else {}
        if self.classes is None:
            return np.ravel(model.predict(features, **groups))
        if hasattr(model, "predict_proba"):
            columns = model.predict_proba(features, **groups)
        elif hasattr(model, "decision_function"):
            margins = model.decision_function(features)
            columns = softmax(np.c_[0 * margins, margins] if margins.ndim == 1 else margins, axis=1)
        else:
            columns = model.predict(features)[:, None] == model.classes_
        # A fold may have lacked a class.
        named = pd.DataFrame(columns, columns=model.classes_, dtype=float)
        return named.reindex(columns=self.classes, fill_value=0.0).to_numpy()
