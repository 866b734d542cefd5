"""A fitted classifier as the state of a model file, and back."""

import os
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from keras_mvae.decision.quirks import without_words
from keras_mvae.modalities.featurizer import BUILT_IN, EncoderSpec, Featurizer
from keras_mvae.modalities.protocol import Modality
from keras_mvae.modalities.reader import Reader, ReaderSpec
from keras_mvae.scoring.familiarity import FamiliarityScorer
from keras_mvae.scoring.pile import PileScorer
from keras_mvae.scoring.sphere import SphereScorer
from keras_zoo_core.saving import load_state, reading_model, save_state

_KIND = "OneClassTextClassifier"
_SCORERS: dict[str, Any] = {
    scorer.__name__: scorer for scorer in (FamiliarityScorer, PileScorer, SphereScorer)
}
_FITTED = (
    *("columns", "example_rows", "offset", "trust", "verdict"),
    *("pile_share", "pile_share_interval"),
)


def write(path: str | os.PathLike[str], model: Any) -> None:
    seed = model.random_state if isinstance(model.random_state, int) else None
    parameters = {"preset": model.preset, "recall": model.recall, "random_state": seed}
    if model.reader is False:
        parameters["reader"] = False
    for name, value in model.overrides().items():
        is_list = np.iterable(value) and not isinstance(value, str)
        parameters[name] = [getattr(item, "name", item) for item in value] if is_list else value
    state = {
        "parameters": parameters,
        "featurizer": model.featurizer_.get_state(),
        "scorer": [type(model.scorer_).__name__, model.scorer_.get_state()],
    }
    state |= {name: getattr(model, f"{name}_") for name in _FITTED}
    save_state(path, _KIND, state | {"verdict": without_words(model.verdict_)})


def read(
    path: str | os.PathLike[str],
    cls: Any,
    encoder: EncoderSpec,
    modalities: Sequence[Modality],
    reader: ReaderSpec | None,
) -> Any:
    state, scorers, featurizer = load_state(path, _KIND), _SCORERS, Featurizer
    with reading_model(path):
        if "reading" not in state["featurizer"]:
            from keras_mvae import migrations

            state = migrations.upgraded(state)
            if state["scorer"][0] in migrations.SCORERS:
                scorers, featurizer = migrations.SCORERS, migrations.Format1Featurizer
        model = cls(**state["parameters"])
        kind, scorer = state["scorer"]
        model.scorer_, model.pile_scores_ = scorers[kind].from_state(scorer), None
        for name in _FITTED:
            setattr(model, f"{name}_", state[name])
        model.pile_share_interval_ = model.pile_share_interval_ and (*model.pile_share_interval_,)
        features = state["featurizer"]
        if encoder is not None and not features["encoder"]:
            warnings.warn("`encoder` has no effect, since this model uses none.", stacklevel=3)
    model.featurizer_ = featurizer.from_state(features, encoder, modalities)
    if features.get("reader"):
        model.featurizer_.reader = Reader.from_state(features["reader"], reader)
        model.reader = model.featurizer_.reader.model.reference()["name"]
    # So that a clone fits the same kind of model.
    model.encoder = model.featurizer_.encoder
    model.numeric_columns = {n: c for n, c in model.columns_.items() if n != "geolocation"} or None
    if model.modalities:
        own = {m.name: m for m in model.featurizer_.modalities if m.name not in BUILT_IN}
        model.modalities = [own.get(name, name) for name in model.modalities]
    return model
