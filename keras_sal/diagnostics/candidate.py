"""Fits and queries any scikit-learn estimator in the one way that `evaluate` needs."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from keras_sal.data.schema import as_table
from keras_sal.estimators.sentiment import SentimentEstimator


def is_fitted(estimator: Any) -> bool:
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True


def _ours_within(estimator: Any) -> dict[str, SentimentEstimator]:
    """Our estimators in a pipeline or a search, by the prefix of their parameters."""
    parts = {"": estimator} | {f"{k}__": part for k, part in estimator.get_params().items()}
    return {prefix: part for prefix, part in parts.items() if isinstance(part, SentimentEstimator)}


def uses_sal(model: Any) -> bool:
    parts = _ours_within(getattr(model, "best_estimator_", model)).values()
    return any(getattr(part, "uses_sal_", False) for part in parts)


def _takes_groups(estimator: Any) -> bool:
    splitter: Any = getattr(estimator, "cv", None)
    if hasattr(splitter, "get_metadata_routing"):
        return bool(splitter.get_metadata_routing().consumes("split", ["groups"]))
    return has_fit_parameter(estimator, "groups")


@dataclass(frozen=True)
class Candidate:
    """An estimator, with the features that it may see."""

    estimator: Any
    features: Any
    classes: np.ndarray | None
    sal_switches: list[str]
    adapt: bool

    @classmethod
    def of(
        cls,
        estimator: Any,
        table: Any,
        classes: np.ndarray | None,
        answers: tuple[Any, Any],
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

    def fit(self, rows: np.ndarray, labels: np.ndarray, codes: np.ndarray, sal: bool) -> Any:
        model = clone(self.estimator).set_params(**dict.fromkeys(self.sal_switches, sal))
        groups = {"groups": codes} if _takes_groups(model) else {}
        return model.fit(self.features.take(rows, axis=0), labels, **groups)

    def outputs(self, model: Any, rows: np.ndarray) -> np.ndarray:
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
