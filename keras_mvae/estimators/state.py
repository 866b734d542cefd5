"""Fitted estimators as plain data, and back."""

from typing import Any, TypeVar

Estimator = TypeVar("Estimator")


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def fitted_attributes(estimator: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(estimator).items() if _is_fitted_name(name)}


def restore_attributes(estimator: Estimator, attributes: dict[str, Any]) -> Estimator:
    vars(estimator).update({name: attributes[name] for name in attributes if _is_fitted_name(name)})
    return estimator
