"""Setups for the one-class features. None of their inputs was used to tune for speed."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.one_class import data
from benchmarks.speed.timing import Work, command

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


def _vectors(rows: int, width: int = 512, seed: int = 0) -> np.ndarray:
    """Made-up embeddings in a dozen loose clusters."""
    centres, rng = (
        np.random.default_rng(0).normal(size=(12, width)),
        np.random.default_rng(seed + 1),
    )
    return ((rng.choice(centres, rows) + 2 * rng.normal(size=(rows, width))) / 50).astype("float32")


def paper_protocol(ours: bool) -> Work:
    """Fake.br's sizes at 3%: ten folds, three training lengths and twelve values of nu."""
    from benchmarks.one_class.paper_methods import EPOCHS, NUS, PAPER, at_epochs
    from benchmarks.speed.usual import paper_grid
    from keras_mvae import SVDD
    from keras_mvae.latent import LatentModel

    folds, test = [_vectors(108, seed=fold + 1) for fold in range(10)], _vectors(6800)
    if not ours:
        return lambda: [paper_grid(train, test, EPOCHS, NUS) for train in folds]

    def work() -> list[np.ndarray]:
        latent, scores = LatentModel(replace(PAPER, epochs=max(EPOCHS))), []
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

    train, test = _vectors(108, seed=1), _vectors(6800)
    if ours:
        return partial(DensityFeatures(range(2, 11)).fit(train).transform, test)
    return partial(silhouettes, [KMeans(k, random_state=0).fit(train) for k in range(2, 11)], test)


def svdd(step: str, ours: bool) -> Work:
    from sklearn.svm import OneClassSVM

    from keras_mvae import SVDD

    model, rows = (SVDD if ours else OneClassSVM)(nu=0.05), _vectors(10_000, 256)
    if step == "fit":
        return partial(model.fit, rows)
    return partial(model.fit(rows).decision_function, _vectors(10_000, 256, seed=1))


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


def many_headlines(rows: int, topics: tuple[str, ...] = data.GDELT_TOPICS) -> list[str]:
    """Any number of different texts: the start of one headline and the end of another."""
    titles = data.gdelt(False).query("topic in @topics")["text"].to_numpy()
    pairs = np.random.default_rng(rows).choice(titles, (rows, 2))
    return [first[: len(first) // 2] + second[len(second) // 2 :] for first, second in pairs]


def _fit_fast(examples: int, pile: int) -> Work:
    from keras_mvae import OneClassTextClassifier

    interest, unlabeled = many_headlines(examples, ("war",)), many_headlines(pile) if pile else None
    return partial(OneClassTextClassifier("fast").fit, interest, unlabeled=unlabeled)


def fit_on_examples(rows: int) -> Work:
    return _fit_fast(rows, 0)


def fit_on_pile(rows: int) -> Work:
    return _fit_fast(100, rows)


def _write(path: str, texts: list[str]) -> None:
    pd.DataFrame({"text": texts}).to_csv(Path(path), index=False)


def find_command(preset: str, rows: int) -> Work:
    _write("interest.csv", many_headlines(100, ("war",)))
    _write("pile.csv", many_headlines(rows))
    options = "--preset", preset, "-o", "ranked.csv", "--quiet"
    return partial(command, "keras-mvae", "find", "interest.csv", "pile.csv", *options)


def predict_command(rows: int) -> Work:
    _fit_fast(100, 1000)().save("model.keras")
    _write("pile.csv", many_headlines(rows))
    return partial(
        command, "keras-mvae", "predict", "model.keras", "pile.csv", "-o", "out.csv", "--quiet"
    )


def help_command(rows: int) -> Work:
    return partial(command, "keras-mvae", "find", "--help")


def score_many(rows: int) -> Work:
    return partial(_fit_fast(100, 1000)().decision_function, many_headlines(rows))
