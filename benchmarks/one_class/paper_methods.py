"""The representations that the MVAE paper compares. Each goes to the same SVDD."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import keras
import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

from keras_mvae.documents.reading import choose_columns, read_documents
from keras_mvae.modalities.featurizer import Featurizer, Reading
from keras_mvae.modalities.protocol import Views
from keras_mvae.modalities.scaling import Scaling
from keras_mvae.presets import PRESETS
from keras_mvae.scoring.latent import LatentModel
from keras_mvae.scoring.sphere import fit_as_in_paper
from keras_zoo_core.encoders import load_encoder
from keras_zoo_core.huggingface import DISTILUSE

PAPER = PRESETS["paper"]
EPOCHS = (5, 10, 50)
NUS = (0.001, 0.01, 0.05, *np.arange(1, 10) / 10)
Pair = tuple[np.ndarray, np.ndarray]
Method = Callable[[Views, Views], Pair]


def views_of(table: pd.DataFrame, model: str = DISTILUSE) -> Views:
    """The paper's modalities, the text itself, and Maalej's features where the table has them."""
    maalej = [name for name in table if name.startswith("maalej_")]
    columns = choose_columns(table, ["geolocation"], {"maalej": maalej} if maalej else None)
    encoder, names = load_encoder(model, precision="fast"), ["semantic", "density"]
    featurizer = Featurizer.of(
        [*names, "linguistic"], encoder, list(columns), reading=Reading(opening_only=True)
    )
    views = featurizer.views(read_documents(table, "table", columns))
    return views | {"text": table["text"].to_numpy()}


def only(views: Views, names: tuple[str, ...]) -> Views:
    return {name: views[name] for name in names}


def bag_of_words(vectorizer: Any, train: Views, test: Views, binary: bool = False) -> Pair:
    """Lower case, no accents, no tokens with digits or under three letters. No stemming."""
    words = vectorizer(strip_accents="unicode", token_pattern=r"\b[^\W\d]{3,}\b", binary=binary)
    return words.fit_transform(train["text"]).toarray(), words.transform(test["text"]).toarray()


def side_by_side(names: tuple[str, ...], train: Views, test: Views) -> Pair:
    """One modality alone, or several concatenated."""
    scaling = Scaling.as_in_paper(only(train, names), PAPER.n_clusters)
    return np.hstack(list(scaling(train).values())), np.hstack(list(scaling(test).values()))


def multimodal(names: tuple[str, ...], **settings: Any) -> Method:
    latent = LatentModel(replace(PAPER, modalities=names, **settings))

    def represent(train: Views, test: Views) -> Pair:
        fit_as_in_paper(latent, only(train, names))
        return latent.encode(train), latent.encode(test)

    return represent


def unimodal(names: tuple[str, ...], variational: bool) -> Method:
    """An AE or VAE on the concatenated modalities."""
    network = multimodal(("semantic",), projection_dim=0, variational=variational)

    def represent(train: Views, test: Views) -> Pair:
        pairs = zip((train, test), side_by_side(names, train, test), strict=True)
        return network(*(views | {"semantic": rows} for views, rows in pairs))

    return represent


def at_epochs(
    latent: LatentModel, train: Views, epochs: Sequence[int], inputs: Callable[[], list[Views]]
) -> list[tuple[int, np.ndarray, list[np.ndarray]]]:
    """One training for several lengths: the codes of `train` and of each of `inputs()` at each.

    `inputs` is called once the density is fitted.
    """
    snapshots, inputs = [], cache(inputs)

    def keep(epoch: int, logs: Any) -> None:
        if epoch + 1 in epochs:
            codes = [latent.network.encode(values) for values in inputs()]
            snapshots.append((epoch + 1, latent.encode(train), codes))

    fit_as_in_paper(latent, train, [keras.callbacks.LambdaCallback(on_epoch_end=keep)])
    return snapshots


def methods(has_location: bool, has_maalej: bool) -> dict[str, Method]:
    """Named as in the paper's tables, except that our style measures stand in for LIWC."""
    two = ("semantic", "density")
    three = (*two, "geolocation")
    chosen: dict[str, Method] = {
        "DBERTML": partial(side_by_side, ("semantic",)),
        "Density": partial(side_by_side, ("density",)),
        "Concatenate": partial(side_by_side, three if has_location else two),
        "AE": unimodal(three if has_location else ("semantic",), variational=False),
        "VAE": unimodal(three if has_location else ("semantic",), variational=True),
    }
    if has_location:
        return chosen | {
            "Lat-Long": partial(side_by_side, ("geolocation",)),
            "BiVAE": multimodal(("semantic", "geolocation")),
            "TripleVAE": multimodal(three),
        }
    if has_maalej:
        chosen["Maalej"] = partial(side_by_side, ("maalej",))
    return {
        "TF-IDF": partial(bag_of_words, TfidfVectorizer),
        "TF": partial(bag_of_words, CountVectorizer),
        "Binary": partial(bag_of_words, CountVectorizer, binary=True),
        "Linguistic": partial(side_by_side, ("linguistic",)),
        **chosen,
        "MAE": multimodal(two, variational=False),
        "MVAE-linguistic": multimodal(("semantic", "linguistic")),
        "MVAE": multimodal(two),
    }
