"""Sentiment from a table of utterances, learned so that it carries over to new speakers."""

import os
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, ClassVar, Self

import keras
import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from keras_sal.data.labels import as_classes, as_scores, labelled_rows, require_enough
from keras_sal.data.schema import Schema, as_table, is_present
from keras_sal.data.word_vectors import TOKEN_TABLE
from keras_sal.estimators.accurate import AccuratePreset
from keras_sal.estimators.base import SENTIMENT_ENCODER, Preset, Task, TextSources, Training
from keras_sal.estimators.default import DefaultPreset
from keras_sal.estimators.paper import PaperPreset
from keras_zoo_core.checks import require_choice
from keras_zoo_core.encoders import load_encoder, restore_encoder
from keras_zoo_core.estimator import StrategyEstimator
from keras_zoo_core.saving import ModelFileError, load_state, reading_model, save_state
from keras_zoo_core.training import from_chief, resolve_strategy

PRESETS: Mapping[str, type[Preset]] = {
    "default": DefaultPreset,
    "paper": PaperPreset,
    "accurate": AccuratePreset,
}
MODEL_KIND = "sentiment model"


class SentimentEstimator(StrategyEstimator):
    """What `SentimentClassifier` and `SentimentRegressor` share."""

    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        preset: str = "default",
        *,
        encoder: Any = None,
        word_vectors: str | os.PathLike[str] | None = None,
        fine_tune: str | os.PathLike[str] | None = None,
        sal: bool = True,
        random_state: int | None = 0,
        strategy: Any = None,
        callbacks: list[keras.callbacks.Callback] | None = None,
        verbose: int = 0,
    ) -> None:
        self.preset = preset
        self.encoder = encoder
        self.word_vectors = word_vectors
        self.fine_tune = fine_tune
        self.sal = sal
        self.random_state = random_state
        self.strategy = strategy
        self.callbacks = callbacks
        self.verbose = verbose

    def _task(self, y: Any) -> tuple[Task, np.ndarray, np.ndarray | None]:
        """What is predicted, `y` as numbers, and the classes, if there are any."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Learn from labelled utterances.

        Parameters
        ----------
        X : DataFrame, or list of str
            Uses the columns `text`, `acoustic_*` and `visual_*`. A cell of the last two holds a
            number or a sequence of frames. A row may lack any modality whole.
        y, groups : array-like or str, optional
            Each row's label and speaker, or the columns that hold them. By default the columns
            `label` and `speaker`.
        """
        require_choice(self.preset, PRESETS, "preset")
        for name, needed in ("word_vectors", "paper"), ("fine_tune", "accurate"):
            if getattr(self, name) is not None and self.preset != needed:
                raise ValueError(
                    f"`{name}` needs preset={needed!r}. Received: preset={self.preset!r}. "
                    f"Change the preset, or leave `{name}` out."
                )
        kind, strategy = PRESETS[self.preset], resolve_strategy(self.strategy)
        table = as_table(X)
        labels, speakers, speaker_ids = labelled_rows(table, y, groups)
        require_enough(speakers, speaker_ids)
        task, numbers, classes = self._task(labels)
        schema = Schema.of(table)
        values = schema.read(table, kind.pooling)
        encoder = None
        if "text" in values and self.word_vectors in (None, TOKEN_TABLE):
            encoder = load_encoder(SENTIMENT_ENCODER if self.encoder is None else self.encoder)
        seed = from_chief(check_random_state(self.random_state).randint(2**30), strategy)
        preset = kind(task, TextSources(encoder, self.word_vectors, self.fine_tune))
        targets, callbacks = task.targets(numbers), self.callbacks or ()
        preset.fit(
            values,
            Training(targets, speakers, self.sal, int(seed), strategy, callbacks, self.verbose),
        )
        if classes is not None:
            self.classes_ = classes
        self.schema_, self.preset_, self.extractor_ = schema, preset, table.attrs.get("extractor")
        return self

    @property
    def columns_(self) -> dict[str, list[str]]:
        return {modality: list(widths) for modality, widths in self.schema_.widths.items()}

    @property
    def settings_(self) -> dict[str, Any]:
        return self.preset_.state["settings"]

    @property
    def network_(self) -> keras.Model:
        return self.preset_.network

    def _read(self, X: Any) -> dict[str, Any]:
        check_is_fitted(self)
        return self.schema_.read(as_table(X), self.preset_.pooling)

    def network_inputs(self, X: Any) -> dict[str, np.ndarray]:
        """What `network_` takes for these rows: the encoded text and the pooled features."""
        values = self._read(X)
        return self.preset_.inputs(values, self.verbose)

    def has_input(self, X: Any) -> np.ndarray:
        """Which rows have at least one modality. The others get the prior as their prediction."""
        return np.any([is_present(values) for values in self._read(X).values()], axis=0)

    def _outputs(self, X: Any) -> np.ndarray:
        values = self._read(X)
        return self.preset_.predict(values, self.verbose).astype(float)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one `.keras` file. It names the encoder, and holds no text or speaker id."""
        check_is_fitted(self)
        preset, sources = self.preset_, self.preset_.sources
        seed = self.random_state if isinstance(self.random_state, int | np.integer) else None
        file = sources.word_vectors
        name = next(name for name, kind in PRESETS.items() if type(preset) is kind)
        state = {
            "parameters": {"preset": name, "sal": self.sal, "random_state": seed},
            "task": asdict(preset.task),
            "classes": getattr(self, "classes_", None),
            "schema": self.schema_.widths,
            "extractor": self.extractor_,
            "encoder": sources.encoder and sources.encoder.reference(),
            "word_vectors": sources.word_vectors
            if sources.encoder
            else file and os.path.abspath(file),
            "learned": preset.state,
        }
        save_state(path, MODEL_KIND, state)

    @classmethod
    def load(cls, path: str | os.PathLike[str], encoder: Any = None, **moved: Any) -> Self:
        """Read a model, as `load_model` does."""
        model = load_model(path, encoder, **moved)
        if not isinstance(model, cls):
            raise ModelFileError(
                f"{path} holds a {type(model).__name__}, not a {cls.__name__}. "
                "Load it with keras_sal.load_model."
            )
        return model


class SentimentClassifier(ClassifierMixin, SentimentEstimator):
    """Classifies utterances by their words, sound and face, without leaning on who is speaking.

    Parameters
    ----------
    preset : {"default", "paper", "accurate"}, default="default"
        "default" fits a SAL model for each modality, tuned and calibrated on held-out speakers.
        "paper" is the CNN of Wang et al. (2017). "accurate" adds a fine-tuned RoBERTa-large,
        which is English, to the default.
    encoder : str, path or callable, optional
        Anything that `keras_zoo_core.encoders.load_encoder` takes. By default a multilingual
        sentence encoder.
    word_vectors : path or "token_table", optional
        For "paper": a word2vec or GloVe file, or the encoder's token table. By default the
        encoder reads each word alone.
    fine_tune : str or path, optional
        For "accurate", another transformer to fine-tune, such as "FacebookAI/xlm-roberta-base".
    sal : bool, default=True
        False gives the plain model to compare with.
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
        The columns of each modality.
    settings_ : dict
        The cut, noise and penalties that were chosen.
    network_ : keras.Model
        From `network_inputs(X)` to probabilities (of the second class, if there are two).
    extractor_ : dict or None
        The media extractor's settings, from the table's `attrs["extractor"]`.
    """

    def _task(self, y: Any) -> tuple[Task, np.ndarray, np.ndarray | None]:
        classes, codes = as_classes(y)
        return Task(len(classes)), codes, classes

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities (rows, classes), in the order of `classes_`."""
        outputs = self._outputs(X)
        if outputs.shape[1] == 1:
            return np.hstack([1 - outputs, outputs])
        return outputs / outputs.sum(1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row."""
        likeliest = self.predict_proba(X).argmax(1)
        return self.classes_[likeliest]


class SentimentRegressor(RegressorMixin, SentimentEstimator):
    """Predicts the intensity of sentiment. Its parameters are those of `SentimentClassifier`."""

    def _task(self, y: Any) -> tuple[Task, np.ndarray, np.ndarray | None]:
        scores = as_scores(y)
        if scores.min() == scores.max():
            raise ValueError(
                f"`y` must vary. Received: {scores[0]:g} in every row. Check the label column."
            )
        return Task(0, float(scores.mean()), float(scores.std())), scores, None

    def predict(self, X: Any) -> np.ndarray:
        """Each row's intensity, on the scale of the labels."""
        return self._outputs(X)[:, 0]


def load_model(
    path: str | os.PathLike[str],
    encoder: Any = None,
    *,
    word_vectors: Any = None,
    fine_tune: Any = None,
) -> SentimentClassifier | SentimentRegressor:
    """Read a file that either estimator saved.

    Pass `encoder` again if it was a function or a Hub module, and any of the three if it was a
    local file or folder that has moved.
    """
    state = load_state(path, MODEL_KIND)
    with reading_model(path):
        task, parameters, learned = Task(**state["task"]), state["parameters"], state["learned"]
        reference, words = state["encoder"], state["word_vectors"]
        kind = SentimentClassifier if task.classes else SentimentRegressor
        model = kind(
            parameters["preset"],
            word_vectors=words and (word_vectors or words),
            fine_tune=fine_tune or learned.get("transformer", {}).get("name"),
            sal=parameters["sal"],
            random_state=parameters["random_state"],
        )
        model.schema_, model.extractor_ = Schema(state["schema"]), state["extractor"]
        if task.classes:
            model.classes_ = state["classes"]
        model.preset_ = PRESETS[model.preset](task, TextSources())
        model.preset_.state = learned
        model.preset_.network  # noqa: B018  (weights that do not fit it show now, not in predict)
    model.encoder = reference and restore_encoder(reference, encoder)
    model.preset_.sources = TextSources(model.encoder, model.word_vectors, fine_tune)
    return model
