"""What each preset stands for."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from keras_mvae.estimators.svdd import SVDD
from keras_mvae.modalities.featurizer import BUILT_IN
from keras_mvae.modalities.protocol import Modality
from keras_zoo_core.checks import require_choice
from keras_zoo_core.huggingface import DEBERTA_ZERO_SHOT, DISTILUSE, GRANITE
from keras_zoo_core.layers.fusion import OPERATORS

OVERRIDES = (
    *("modalities", "hidden_dims", "latent_dim", "fusion", "beta", "epochs"),
    *("n_clusters", "kernel", "nu", "gamma"),
)


@dataclass(frozen=True)
class FinderSettings:
    """`OneClassTextClassifier` documents the fields that a user can set."""

    encoder: str | None = GRANITE
    reader: str | None = DEBERTA_ZERO_SHOT
    modalities: tuple[str | Modality, ...] = tuple(name for name in BUILT_IN if name != "density")
    opening_only: bool = False
    scorer: str = "familiarity"  # without a pile
    hidden_dims: tuple[int, ...] = ()
    latent_dim: int = 96
    projection_dim: int | None = 0
    fusion: str = "concatenate"
    activation: str | None = None
    beta: float | None = 1.0  # None: 1 / latent_dim
    variational: bool = True
    variance: float = 0.07
    modality_dropout: float = 0.4
    epochs: int | None = None  # None: as many as make a fixed number of steps
    batch_size: int = 128
    learning_rate: float = 0.004
    n_clusters: tuple[int, ...] = (3, 5, 7, 9)
    kernel: str = "rbf"
    nu: float = 0.05
    gamma: str | float = "scale"

    def svdd(self) -> SVDD:
        return SVDD(self.kernel, nu=self.nu, gamma=self.gamma)


PRESETS = {
    "default": FinderSettings(),
    "fast": FinderSettings(encoder=None, reader=None),
    "paper": FinderSettings(
        encoder=DISTILUSE,
        reader=None,
        modalities=("semantic", "density", "geolocation"),
        opening_only=True,
        scorer="sphere",
        hidden_dims=(384,),
        latent_dim=256,
        projection_dim=None,
        fusion="average",
        beta=None,
        variance=0.5,
        modality_dropout=0.0,
        epochs=10,
        batch_size=32,
        learning_rate=0.001,
    ),
}


def _whole_numbers(name: str, value: Any, several: bool) -> Any:
    counts = tuple(value) if several and np.iterable(value) else (value,)
    is_whole = all(isinstance(count, Integral) and int(count) >= 1 for count in counts)
    if not is_whole or (name == "n_clusters" and not counts):
        raise ValueError(f"`{name}` must be whole and at least 1. Received: {value!r}.")
    return tuple(map(int, counts)) if several else int(value)


def _modalities(value: Any) -> tuple[Any, ...]:
    if isinstance(value, str) or not np.iterable(value):
        raise ValueError(f"`modalities` must be a list. Received: {value!r}.")
    for modality in value:
        if not isinstance(modality, Modality):
            require_choice(modality, BUILT_IN, "modalities")
    return tuple(value)


def choose_settings(preset: str, given: Mapping[str, Any], has_pile: bool) -> FinderSettings:
    """The preset with the user's overrides. One that would have no effect is refused."""
    require_choice(preset, PRESETS, "preset")
    changes = dict(given)
    for name in changes.keys() & {"latent_dim", "epochs", "hidden_dims", "n_clusters"}:
        changes[name] = _whole_numbers(name, given[name], name in ("hidden_dims", "n_clusters"))
    if "modalities" in given:
        changes["modalities"] = _modalities(given["modalities"])
    beta = given.get("beta", 0)
    if not (isinstance(beta, Real) and 0 <= float(beta) < np.inf):
        raise ValueError(f"`beta` must be 0 or more. Received: {beta!r}.")
    settings = replace(PRESETS[preset], **changes)
    require_choice(settings.fusion, (*OPERATORS, "product_of_experts"), "fusion")
    if settings.fusion in OPERATORS and settings.fusion != "concatenate":
        settings = replace(settings, projection_dim=None)  # these need inputs of one width
    settings.svdd().check_settings()
    unused = given.keys() & {"kernel", "nu", "gamma"}
    if unused and (has_pile or settings.scorer != "sphere"):
        raise ValueError(
            f"`{min(unused)}` sets the SVDD, which only the paper preset uses, and only without a "
            "pile. Leave it out; `recall` moves the threshold."
        )
    if "gamma" in given and settings.kernel == "linear":
        raise ValueError("`gamma` has no effect on the linear kernel. Leave it out.")
    if "n_clusters" in given and "density" not in settings.modalities:
        raise ValueError("`n_clusters` sets the modality 'density'. Add that to `modalities`.")
    return settings
