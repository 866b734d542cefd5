"""Checks of the MVAE's arguments."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from numbers import Integral
from typing import Any

from keras_mvae.networks.inputs import Shape
from keras_zoo_core.checks import require_choice
from keras_zoo_core.layers.fusion import OPERATORS

PRODUCT = "product_of_experts"


def as_sizes(values: Any, name: str) -> Shape:
    sizes = tuple(values) if isinstance(values, Sequence) else (values,)
    if not all(isinstance(size, Integral) and int(size) >= 1 for size in sizes):
        raise ValueError(f"`{name}` must hold whole numbers from 1 up. Received: {values!r}.")
    return tuple(map(int, sizes))


def as_shapes(modalities: Any) -> dict[str, Shape]:
    if not isinstance(modalities, Mapping) or not modalities:
        raise ValueError(
            f"`modalities` must map each name to its width or shape. Received: {modalities!r}. "
            'Pass, for example, {"text": 384, "image": (8, 8)}.'
        )
    return {name: as_sizes(shape, f"modalities[{name!r}]") for name, shape in modalities.items()}


def require_known_keys(names: Collection[str], **arguments: Mapping[str, Any]) -> None:
    for argument, given in arguments.items():
        for name in given:
            require_choice(name, names, f"Each key of {argument}")


def require_consistent(
    names: Collection[str],
    fusion: str,
    projection_dim: int | None,
    variational: bool,
    beta: float,
    modality_dropout: float,
) -> None:
    require_choice(fusion, (*OPERATORS, PRODUCT), "fusion")
    if projection_dim:
        as_sizes([projection_dim], "projection_dim")
    if fusion == PRODUCT and (projection_dim or not variational):
        raise ValueError(
            f'fusion="{PRODUCT}" needs `variational=True`, and has no projections. Leave '
            "`variational` and `projection_dim` out."
        )
    if not 0 <= modality_dropout <= 1 or (modality_dropout and len(names) < 2):
        raise ValueError(
            "`modality_dropout` must lie between 0 and 1, and needs two modalities or more. "
            f"Received: {modality_dropout} for {list(names)}."
        )
    if not variational and beta not in (0, 1):
        warnings.warn("With `variational=False` there is no KL term for `beta`.", stacklevel=4)
