"""What each preset stands for."""

from dataclasses import dataclass, replace

from keras_mvae.estimators.svdd import SVDD
from keras_zoo_core.checks import require_choice
from keras_zoo_core.fusion import OPERATORS

_DENSE = ("semantic", "phrasing", "linguistic", "density")
MODALITIES = (*_DENSE, "vocabulary", "characters", "geolocation")


@dataclass(frozen=True)
class Settings:
    """`OneClassTextClassifier` documents the fields that a user can set."""

    encoder: str | None = "ibm-granite/granite-embedding-107m-multilingual"
    modalities: tuple[str, ...] = tuple(name for name in MODALITIES if name != "density")
    # The paper's pipeline: a text's opening, unscaled inputs, and SVDD on the latent mean.
    sphere: bool = False
    hidden_dims: tuple[int, ...] = ()
    latent_dim: int = 16
    projection_dim: int | None = 32
    fusion: str = "concatenate"
    beta: float | None = 1.0  # None: 1 / latent_dim
    variational: bool = True
    epochs: int | None = None  # None: as many as make a fixed number of steps
    learning_rate: float = 0.005
    n_clusters: tuple[int, ...] = (3, 5, 7, 9)
    kernel: str = "rbf"
    nu: float = 0.05
    gamma: str | float = "scale"

    def __post_init__(self) -> None:
        require_choice(self.fusion, OPERATORS, "fusion")
        self.svdd().check_settings()
        if isinstance(self.modalities, str) or not set(self.modalities) & set(_DENSE):
            raise ValueError(
                f"`modalities` must be a list with at least one of {_DENSE}, for the MVAE. "
                f"Received: {self.modalities!r}."
            )
        for name in self.modalities:
            require_choice(name, MODALITIES, "modalities")
        for name in ("latent_dim", "epochs", "hidden_dims", "n_clusters"):
            value = getattr(self, name)
            counts = value if isinstance(value, list | tuple) else [value]
            if value is not None and not all(count == int(count) >= 1 for count in counts):
                raise ValueError(f"`{name}` must be whole and at least 1. Received: {value!r}.")

    def svdd(self) -> SVDD:
        return SVDD(self.kernel, nu=self.nu, gamma=self.gamma)


PRESETS = {
    "default": Settings(),
    "fast": replace(Settings(), encoder=None),
    "paper": Settings(
        encoder="sentence-transformers/distiluse-base-multilingual-cased-v1",
        modalities=("semantic", "density", "geolocation"),
        sphere=True,
        hidden_dims=(384,),
        latent_dim=256,
        projection_dim=None,
        fusion="average",
        beta=None,
        epochs=10,
        learning_rate=0.001,
    ),
}
