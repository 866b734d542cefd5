"""Fitted estimators as plain data, and back."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from keras_zoo_core.saving import ModelFileError

Estimator = TypeVar("Estimator")


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def fitted_attributes(estimator: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(estimator).items() if _is_fitted_name(name)}


def restore_attributes(estimator: Estimator, attributes: dict[str, Any]) -> Estimator:
    vars(estimator).update({name: attributes[name] for name in attributes if _is_fitted_name(name)})
    return estimator


@contextmanager
def reading_model(path: Any) -> Iterator[None]:
    """Blame the file when its state does not fit together."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise ModelFileError(
            f"{path} is damaged ({error!r}). Copy it again, or train it anew."
        ) from error
