"""The one-class features beside their alternatives."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.one_class import data
from benchmarks.speed.inputs import vectors
from benchmarks.speed.timing import Work

ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_CORPORA = {"SMS": data.sms, "GossipCop": data.gossipcop, "Fake.br": data.fake_br}


def _labelled(corpus: str, rows: int) -> pd.DataFrame:
    if corpus == "headlines":
        events = data.gdelt(False)
        table = events.assign(label=(events["topic"] == "police").astype(int))
    else:
        table = _CORPORA[corpus](False)
    return data.sample(table[["text", "label"]], rows, seed=1)


def _split(corpus: str, examples: int, rows: int) -> tuple[list[str], pd.DataFrame]:
    table = _labelled(corpus, 10**6)
    interest = table.query("label == 1").head(examples)
    return list(interest["text"]), data.sample(table.drop(interest.index), rows, seed=2)


def texts_to_scores(preset: str, corpus: str, examples: int, rows: int, ours: bool) -> Work:
    """Loading the encoder, fitting and scoring."""
    interest, test = _split(corpus, examples, rows)
    if ours:
        from keras_mvae import OneClassTextClassifier

        model, sign = OneClassTextClassifier(preset), 1
    else:
        import sentence_transformers  # noqa: F401  (imports are not timed on either side)
        from pyod.models.embedding import EmbeddingOD

        model, sign = EmbeddingOD.for_text("fast" if preset == "fast" else "balanced"), -1
    texts = list(test["text"])
    return lambda: roc_auc_score(test["label"], sign * model.fit(interest).decision_function(texts))


def _mixed_texts() -> list[str]:
    return [*_labelled("SMS", 700)["text"], *_labelled("GossipCop", 200)["text"]]


def encoding(ours: bool) -> Work:
    texts = _mixed_texts()
    if ours:
        # Imports are not timed on either side, and ours are lazy.
        from huggingface_hub import try_to_load_from_cache  # noqa: F401

        import keras_zoo_core.encoders.network  # noqa: F401
        from keras_zoo_core.encoders import load_encoder

        return lambda: load_encoder(ENCODER).encode(texts)
    from sentence_transformers import SentenceTransformer

    return lambda: SentenceTransformer(ENCODER, device="cpu").encode(texts)


def second_run(ours: bool) -> Work:
    from keras_zoo_core.encoders import load_encoder

    texts = list(_labelled("SMS", 400)["text"])
    encoder = load_encoder(ENCODER)
    encoder.encode(texts if ours else ["Loads the weights."])
    return partial(encoder.encode, texts)


def paper_protocol(ours: bool) -> Work:
    """Fake.br's sizes at 3%: ten folds, three training lengths and twelve values of nu."""
    from benchmarks.one_class.paper_methods import EPOCHS, NUS, PAPER, at_epochs
    from benchmarks.speed.usual import paper_grid
    from keras_mvae import SVDD
    from keras_mvae.scoring.latent import LatentModel

    folds, test = [vectors(108, seed=fold + 1) for fold in range(10)], vectors(6800)
    if not ours:
        return lambda: [paper_grid(train, test, EPOCHS, NUS) for train in folds]

    def work() -> list[np.ndarray]:
        latent = LatentModel(replace(PAPER, epochs=max(EPOCHS)))
        scores: list[np.ndarray] = []
        for train in folds:
            views = {"semantic": train, "length": np.zeros(len(train))}
            for _, known, (new,) in at_epochs(
                latent, views, EPOCHS, lambda: [latent.inputs({"semantic": test})]
            ):
                scores.extend(SVDD().decision_path(known, new, NUS))
        return scores

    return work


def density(ours: bool) -> Work:
    from sklearn.cluster import KMeans

    from benchmarks.speed.usual import silhouettes
    from keras_mvae import DensityFeatures

    train, test = vectors(108, seed=1), vectors(6800)
    if ours:
        return partial(DensityFeatures(range(2, 11)).fit(train).transform, test)
    return partial(silhouettes, [KMeans(k, random_state=0).fit(train) for k in range(2, 11)], test)


def svdd(step: str, ours: bool) -> Work:
    from sklearn.svm import OneClassSVM

    from keras_mvae import SVDD

    model, rows = (SVDD if ours else OneClassSVM)(nu=0.05), vectors(10_000, 256)
    if step == "fit":
        return partial(model.fit, rows)
    return partial(model.fit(rows).decision_function, vectors(10_000, 256, seed=1))


def one_at_a_time(ours: bool) -> Work:
    """200 texts, each in a call of its own."""
    from keras_mvae import OneClassTextClassifier

    interest, test = _split("SMS", 100, 201)
    OneClassTextClassifier().fit(interest).save("model.keras")
    model = OneClassTextClassifier.load("model.keras")
    call: Callable[[list[str]], Any] = model.decision_function if ours else model.encoder.encode
    first, *texts = test["text"]
    call([first])
    return lambda: [call([text]) for text in texts]
