"""Sentiment from a table of utterances, learned so that it carries over to new speakers."""

import os
from dataclasses import asdict
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils.validation import check_is_fitted

from keras_sal import migrations
from keras_sal.data.labels import as_classes, as_scores
from keras_sal.data.schema import Schema
from keras_sal.estimators.base import MODEL_KIND, Task, TextSources
from keras_sal.estimators.estimator import PRESETS, FittingEstimator
from keras_sal.estimators.pretrained import PRETRAINED, pretrained_file
from keras_zoo_core.encoders import restore_encoder
from keras_zoo_core.saving import (
    ModelFileError,
    format_version,
    load_state,
    reading_model,
    save_state,
)


class SentimentEstimator(FittingEstimator):
    """Adds the model file to what both estimators share."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one `.keras` file. It names the encoder, and holds no text or speaker id."""
        check_is_fitted(self)
        preset, sources = self.preset_, self.preset_.sources
        seed = self.random_state if isinstance(self.random_state, int | np.integer) else None
        words = sources.word_vectors
        name = [name for name, kind in PRESETS.items() if isinstance(preset, kind)][-1]
        state = {
            "parameters": {
                "preset": name,
                "modalities": None if self.modalities is None else list(self.modalities),
                "pretrained": self.pretrained,
                "sal": self.sal,
                "random_state": seed,
            },
            "task": asdict(preset.task),
            "classes": getattr(self, "classes_", None),
            "schema": self.schema_.widths,
            "constant_columns": self.schema_.constant,
            "extractor": self.extractor_,
            "encoder": sources.encoder and sources.encoder.reference(),
            "word_vectors": words if sources.encoder else words and os.path.abspath(words),
            "learned": preset.state,
        }
        save_state(path, MODEL_KIND, state)

    @classmethod
    def load(cls, path: str | os.PathLike[str], encoder: Any = None, **moved: Any) -> Self:
        """Read a model, as `load_model` does."""
        model = load_model(_file(path, is_classifier(cls())), encoder, **moved)
        if not isinstance(model, cls):
            raise ModelFileError(
                f"{path} holds a {type(model).__name__}, not a {cls.__name__}. "
                "Load it with keras_sal.load_model."
            )
        return model

    @classmethod
    def from_preset(cls, name: str, encoder: Any = None) -> Self:
        """A model that is trained already and ships with the package: "sentiment_text".

        `encoder` is a local copy of its text encoder, for a machine that cannot download it.
        """
        return cls.load(pretrained_file(name, is_classifier(cls())), encoder)


def _file(path: str | os.PathLike[str], classifier: bool) -> str | os.PathLike[str]:
    """`path`, unless it is no file but the name of a pretrained model."""
    is_name = os.fspath(path) in PRETRAINED and not os.path.isfile(path)
    return pretrained_file(os.fspath(path), classifier) if is_name else path


class SentimentClassifier(ClassifierMixin, SentimentEstimator):
    """Classifies utterances by their words, sound and face, without leaning on who is speaking.

    Parameters
    ----------
    preset : {"default", "paper", "accurate"}, default="default"
        "default" fits a SAL model for each modality, tuned and calibrated on held-out speakers.
        "paper" is the CNN of Wang et al. (2017). "accurate" adds a fine-tuned RoBERTa-large,
        which is English, to the default.
    modalities : list of str, optional
        Exactly which to learn from: "text", and any NAME for the columns `NAME_*`. By default
        `text`, `acoustic_*`, `visual_*`, `verbal_*`, and every other group of two or more
        measurements whose names begin alike.
    encoder : str, path or callable, optional
        Anything that `keras_zoo_core.encoders.load_encoder` takes. By default a multilingual
        sentence encoder.
    encoder_prefix : str, optional
        Put before every text, such as "query: " for the e5 encoders.
    pretrained : bool, default=True
        With the default encoder, start from the pretrained "sentiment_text" if that does better
        on held-out speakers.
    word_vectors : path or "token_table", optional
        For "paper": a word2vec or GloVe file, or the encoder's token table. By default the
        encoder reads each word alone.
    fine_tune : str or path, optional
        For "accurate", another transformer to fine-tune, such as "FacebookAI/xlm-roberta-base".
    sal : bool, "uniform" or "shuffled", default=True
        False gives the plain model to compare with. The two others are controls: noise that is
        the same in every dimension, and SAL on shuffled speakers.
    random_state : int or None, default=0
    strategy : tf.distribute.Strategy, "mirrored" or "multi_worker", optional
    callbacks : list of keras.callbacks.Callback, optional
        Passed to every phase that is trained by gradient.
    verbose : int, default=0
        Anything but 0 shows progress bars.

    Attributes
    ----------
    classes_ : ndarray
    columns_ : dict
        The columns of each modality that `fit` read.
    required_columns_, optional_columns_ : dict
        Those that prediction asks for, and those that count only where a row lacks the former.
    settings_ : dict
        The cut, noise and penalties that were chosen.
    uses_sal_ : bool
        Whether any part of the model that counts was trained under SAL's noise.
    adaptation_ : float or None
        How much of a new speaker's imprint `groups` takes off, from 0 to 1. None if the model
        cannot adapt.
    network_ : keras.Model
        From `network_inputs(X)` to probabilities (of the second class, if there are two).
    extractor_ : dict or None
        The media extractor's settings, from the table's `attrs["extractor"]`.

    Examples
    --------
    >>> import pandas as pd
    >>> loudness = np.random.default_rng(0).normal(size=60)
    >>> table = pd.DataFrame({"acoustic_loudness": loudness, "speaker": list("abcdef") * 10})
    >>> model = SentimentClassifier().fit(table, np.where(loudness > 0, "angry", "calm"))
    >>> model.predict({"acoustic_loudness": [2.0, -2.0]}).tolist()
    ['angry', 'calm']
    """

    def _task(self, y: Any) -> tuple[Task, np.ndarray, np.ndarray | None]:
        classes, codes = as_classes(y)
        return Task(len(classes)), codes, classes

    def predict_proba(self, X: Any, groups: Any = None) -> np.ndarray:
        """Probabilities (rows, classes), in the order of `classes_`.

        `groups` holds each row's speaker, or names the column that does. With it, the model
        adapts to each speaker from all their rows in `X`; without it, each row stands alone.
        """
        return self._predictions(X, groups)

    def predict(self, X: Any, groups: Any = None) -> np.ndarray:
        """The likeliest class of each row. `groups` is as in `predict_proba`."""
        likeliest = self.predict_proba(X, groups).argmax(1)
        return self.classes_[likeliest]


class SentimentRegressor(RegressorMixin, SentimentEstimator):
    """Predicts the intensity of sentiment. Its parameters are those of `SentimentClassifier`.

    Examples
    --------
    >>> import pandas as pd
    >>> smile = np.random.default_rng(0).normal(size=60)
    >>> table = pd.DataFrame({"visual_smile": smile, "speaker": list("abcdef") * 10})
    >>> model = SentimentRegressor().fit(table, 2 * smile)
    >>> model.predict({"visual_smile": [1.0, -1.0]}).round().tolist()
    [2.0, -2.0]
    """

    def _task(self, y: Any) -> tuple[Task, np.ndarray, np.ndarray | None]:
        scores = as_scores(y)
        if scores.min() == scores.max():
            raise ValueError(
                f"`y` must vary. Received: {scores[0]:g} in every row. Check the label column."
            )
        return Task(0, float(scores.mean()), float(scores.std())), scores, None

    def predict(self, X: Any, groups: Any = None) -> np.ndarray:
        """Each row's intensity, on the scale of the labels. `groups` adapts to each speaker."""
        return self._predictions(X, groups)


def load_model(
    path: str | os.PathLike[str],
    encoder: Any = None,
    *,
    word_vectors: Any = None,
    fine_tune: Any = None,
) -> SentimentClassifier | SentimentRegressor:
    """Read a file that either estimator saved, or the pretrained classifier of this name.

    Pass `encoder` again if it was a function or a Hub module, and any of the three if it was a
    local file or folder that has moved.
    """
    path = _file(path, classifier=True)
    state, version = load_state(path, MODEL_KIND), format_version(path, MODEL_KIND)
    with reading_model(path):
        state = migrations.upgraded(state) if version == 1 else state
        task, parameters, learned = Task(**state["task"]), state["parameters"], state["learned"]
        reference, words = state["encoder"], state["word_vectors"]
        kind = SentimentClassifier if task.classes else SentimentRegressor
        model = kind(
            **parameters,
            encoder_prefix=(reference or {}).get("prefix") or None,
            word_vectors=words and (word_vectors or words),
            fine_tune=fine_tune or learned.get("transformer", {}).get("name"),
        )
        model.schema_ = Schema(state["schema"], state["constant_columns"])
        model.extractor_ = state["extractor"]
        if task.classes:
            model.classes_ = state["classes"]
        presets = migrations.FORMAT_1_PRESETS if learned.get("format_1") else PRESETS
        model.preset_ = presets[model.preset](task, TextSources())
        model.preset_.state = learned
        model.preset_.network  # noqa: B018  (weights that do not fit it show now, not in predict)
    if "text" in model.preset_.modalities:
        model.encoder = reference and restore_encoder(reference, encoder)
    model.preset_.sources = TextSources(model.encoder, model.word_vectors, fine_tune)
    return model
