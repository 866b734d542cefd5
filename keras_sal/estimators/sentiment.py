"""Sentiment from a table of utterances, learned so that it carries over to new speakers."""

import os
import warnings
from collections.abc import Mapping, Sequence, Sized
from dataclasses import asdict
from types import MappingProxyType
from typing import ClassVar, Self

import keras
import numpy as np
import pandas as pd
import tensorflow as tf
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from keras_sal import migrations
from keras_sal.data import labels
from keras_sal.data.features import sentiment_encoder
from keras_sal.data.labels import Column
from keras_sal.data.schema import Schema, Table, Values, as_table, is_present
from keras_sal.data.word_vectors import TOKEN_TABLE
from keras_sal.estimators.adaptation import Adaptation
from keras_sal.estimators.presets.accurate.preset import AccuratePreset
from keras_sal.estimators.presets.base import Inputs, Preset, Setting, TextSources
from keras_sal.estimators.presets.default.preset import DefaultPreset
from keras_sal.estimators.presets.paper import PaperPreset
from keras_sal.estimators.pretrained import MODEL_KIND, PRETRAINED, pretrained_file
from keras_sal.estimators.task import SentimentTraining, Task
from keras_zoo_core.checks import require_choice, require_same_length
from keras_zoo_core.encoders import TextEncoder, restore_encoder, share_encoding
from keras_zoo_core.encoders.loading import EncoderSpec
from keras_zoo_core.estimator import StrategyEstimator
from keras_zoo_core.saving import (
    ModelFileError,
    format_version,
    load_state,
    reading_model,
    save_state,
)
from keras_zoo_core.training import from_chief, resolve_strategy

FilePath = str | os.PathLike[str]
PRESETS: Mapping[str, type[Preset]] = {
    "default": DefaultPreset,
    "paper": PaperPreset,
    "accurate": AccuratePreset,
}
CONTROLS = ("uniform", "shuffled")


class SentimentEstimator(StrategyEstimator):
    """`SentimentClassifier` describes the parameters and attributes."""

    __metadata_request__fit: ClassVar = {"groups": True}
    presets: ClassVar[Mapping[str, str]] = MappingProxyType(PRETRAINED)

    def __init__(
        self,
        preset: str = "default",
        *,
        modalities: Sequence[str] | None = None,
        encoder: EncoderSpec | None = None,
        encoder_prefix: str | None = None,
        pretrained: bool = True,
        word_vectors: FilePath | None = None,
        fine_tune: FilePath | None = None,
        sal: bool | str = True,
        reweight: bool = True,
        random_state: int | None = 0,
        strategy: tf.distribute.Strategy | str | None = None,
        callbacks: list[keras.callbacks.Callback] | None = None,
        verbose: int = 0,
    ) -> None:
        self.preset = preset
        self.modalities = modalities
        self.encoder = encoder
        self.encoder_prefix = encoder_prefix
        self.pretrained = pretrained
        self.word_vectors = word_vectors
        self.fine_tune = fine_tune
        self.sal = sal
        self.reweight = reweight
        self.random_state = random_state
        self.strategy = strategy
        self.callbacks = callbacks
        self.verbose = verbose

    def _task(self, y: np.ndarray) -> tuple[Task, np.ndarray, np.ndarray | None]:
        """What is predicted, `y` as numbers, and the classes, if there are any."""
        raise NotImplementedError

    def fit(
        self, X: Table, y: Column = None, groups: Column = None, sample_weight: Column = None
    ) -> Self:
        """Learn from labelled utterances.

        Parameters
        ----------
        X : DataFrame, or list of str
            The column `text`, and columns such as `acoustic_*`, `visual_*` or `eeg_*`, whose
            cells hold a number or a sequence of frames. A row may lack any modality whole.
            At least 10 rows and 2 speakers, and at most 8 modalities.
        y, groups : array-like or str, optional
            Each row's label and speaker, or the columns that hold them. By default the columns
            `label` and `speaker`. No label may be missing, or "-" unless another is "+".
        sample_weight : array-like or str, optional
            How much each row counts beside the others. A row of weight 0 is left out.
        """
        self._check_settings()
        kind, strategy = PRESETS[self.preset], resolve_strategy(self.strategy)
        table = as_table(X)
        answers, speakers, speaker_ids = labels.labelled_rows(table, y, groups)
        weights = labels.row_weights(table, sample_weight)
        if not (counted := weights > 0).all():
            return self.fit(table[counted], *_kept(counted, y, groups, sample_weight))
        labels.require_enough(speakers, speaker_ids)
        task, numbers, classes = self._task(answers)
        named = [name for name in (y, groups, sample_weight) if isinstance(name, str)]
        schema = Schema.of(table, self.modalities, exclude=named)
        values = schema.read(table, kind.pooling)
        encoder = self._encoder(has_text="text" in values)
        seed = int(from_chief(check_random_state(self.random_state).randint(2**30), strategy))
        preset = kind(
            task, TextSources(encoder, self.word_vectors, self.fine_tune, self.pretrained)
        )
        how = self.sal, self.reweight, seed, strategy, self.callbacks or (), self.verbose
        with share_encoding(strategy):
            preset.fit(
                values, SentimentTraining(task, task.targets(numbers), speakers, weights, *how)
            )
        if classes is not None:
            self.classes_ = classes
        self.schema_, self.preset_, self.extractor_ = schema, preset, table.attrs.get("extractor")
        return self

    def _check_settings(self) -> None:
        require_choice(self.preset, PRESETS, "preset")
        require_choice(
            self.sal, (True, False, *(() if self.preset == "paper" else CONTROLS)), "sal"
        )
        for name in "pretrained", "reweight":
            require_choice(getattr(self, name), (True, False), name)
        for name, needed in ("word_vectors", "paper"), ("fine_tune", "accurate"):
            if getattr(self, name) is not None and self.preset != needed:
                raise ValueError(
                    f"`{name}` needs preset={needed!r}. Received: preset={self.preset!r}. "
                    f"Change the preset, or leave `{name}` out."
                )

    def _encoder(self, has_text: bool) -> TextEncoder | None:
        """The text encoder, if one is needed. If not, a setting for it is warned of."""
        if has_text and self.word_vectors in (None, TOKEN_TABLE):
            return sentiment_encoder(self.encoder, self.encoder_prefix)
        why = "the words come from `word_vectors`" if has_text else "there is no text to learn from"
        for name in (
            "encoder",
            "encoder_prefix",
            *(() if has_text else ("word_vectors", "fine_tune")),
        ):
            if getattr(self, name) is not None:
                warnings.warn(f"`{name}` is not used, as {why}.", stacklevel=3)
        return None

    @property
    def columns_(self) -> dict[str, list[str]]:
        return {modality: list(widths) for modality, widths in self.schema_.widths.items()}

    @property
    def required_columns_(self) -> dict[str, list[str]]:
        return self.schema_.only(self.preset_.required_modalities).needed_columns()

    @property
    def optional_columns_(self) -> dict[str, list[str]]:
        optional = set(self.preset_.modalities) - set(self.preset_.required_modalities)
        return self.schema_.only(optional).needed_columns()

    @property
    def settings_(self) -> dict[str, Setting]:
        return self.preset_.settings

    @property
    def uses_sal_(self) -> bool:
        in_use = [setting for setting in self.settings_.values() if setting.get("used", True)]
        return self.sal not in CONTROLS and any(one.get("noise_scale") for one in in_use)

    @property
    def adaptation_(self) -> float | None:
        return self.preset_.adaptation.strength if self.preset_.adaptation else None

    @property
    def network_(self) -> keras.Model:
        return self.preset_.network

    def _read(self, X: Table) -> dict[str, Values]:
        check_is_fitted(self)
        schema = self.schema_.only(self.preset_.modalities)
        return schema.read(as_table(X), self.preset_.pooling, self.optional_columns_)

    def network_inputs(self, X: Table) -> Inputs:
        """What `network_` takes for these rows: the encoded text and the pooled features."""
        return self.preset_.inputs(self._read(X), self.verbose)

    def has_input(self, X: Table) -> np.ndarray:
        """Which rows have a modality that the model uses. The others get the prior."""
        return _has_input(self._read(X))

    def decision_scores(self, X: Table) -> np.ndarray:
        """Each row's raw scores (rows, outputs), or NaN if it has no input.

        With `from_scores`, this adapts to the speakers of a table that is read part by part.
        """
        values = self._read(X)
        scores = self.preset_.scores(values, self.verbose)
        return np.where(_has_input(values)[:, None], scores, np.nan)

    def from_scores(self, scores: np.ndarray, groups: ArrayLike | None = None) -> np.ndarray:
        """The probabilities or intensities for `decision_scores`, adapted if `groups` is given."""
        check_is_fitted(self)
        lacks_input = np.isnan(scores[:, 0])
        if groups is not None:
            adapt, speakers = self._adaptation_to(groups, scores)
            scores = adapt(scores, np.where(lacks_input, -1, speakers))
        if lacks_input.any():
            columns = [name for names in self.required_columns_.values() for name in names]
            prior = self.preset_.scores(self._read(pd.DataFrame(np.nan, [0], columns)))
            scores = np.where(lacks_input[:, None], prior, scores)
        return self.preset_.task.predictions(scores)

    def _adaptation_to(self, groups: ArrayLike, rows: Sized) -> tuple[Adaptation, np.ndarray]:
        if self.preset_.adaptation is None:
            raise ValueError(
                "This model cannot adapt to new speakers: it has the paper preset, or was saved "
                "by version 0.1. Train it again with the default preset, or leave `groups` out."
            )
        speakers = labels.known_speakers(groups)
        require_same_length(table=rows, groups=speakers)
        return self.preset_.adaptation, speakers

    def _predictions(self, X: Table, groups: Column) -> np.ndarray:
        check_is_fitted(self)
        table = as_table(X)
        if groups is not None:  # checked before the slow part
            groups = labels.column_or_values(table, groups, "speaker", "groups")
            self._adaptation_to(groups, table)
        return self.from_scores(self.decision_scores(table), groups)

    def save(self, path: FilePath) -> None:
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
                "reweight": self.reweight,
                "random_state": seed,
            },
            "task": asdict(preset.task),
            "classes": getattr(self, "classes_", None),
            "schema": self.schema_.widths,
            "constant_columns": self.schema_.constant,
            "extractor": self.extractor_,
            "encoder": sources.encoder and sources.encoder.reference(),
            "word_vectors": words if sources.encoder else words and os.path.abspath(words),
            "learned": preset.stored(),
        }
        save_state(path, MODEL_KIND, state)

    @classmethod
    def load(cls, path: FilePath, encoder: EncoderSpec | None = None, **moved: FilePath) -> Self:
        """Read a model, as `load_model` does."""
        model = load_model(_file(path, is_classifier(cls())), encoder, **moved)
        if not isinstance(model, cls):
            raise ModelFileError(
                f"{path} holds a {type(model).__name__}, not a {cls.__name__}. "
                "Load it with keras_sal.load_model."
            )
        return model

    @classmethod
    def from_preset(cls, name: str, encoder: EncoderSpec | None = None) -> Self:
        """A model that is trained already and ships with the package. `presets` lists them.

        `encoder` is a local copy of its text encoder, for a machine that cannot download it.
        """
        return cls.load(pretrained_file(name, is_classifier(cls())), encoder)


def _file(path: FilePath, classifier: bool) -> FilePath:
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
        on held-out speakers. "paper" never does.
    word_vectors : path or "token_table", optional
        For "paper": a word2vec or GloVe file (text or .bin, also .gz), or the encoder's token
        table. By default the encoder reads each word alone.
    fine_tune : str or path, optional
        For "accurate", another transformer to fine-tune, such as "FacebookAI/xlm-roberta-base".
    sal : bool, "uniform" or "shuffled", default=True
        Train under SAL's noise, if that does better on held-out speakers. The two names are
        controls, and not for "paper": the same noise in every dimension, and shuffled speakers.
    reweight : bool, default=True
        Weigh the rows so that every speaker has the same mix of labels, if that does better on
        held-out speakers. "paper" never does. With `sal=False` too, False gives the plain model.
    random_state : int or None, default=0
        Decides the folds, initial weights, noise and row order.
    strategy : tf.distribute.Strategy, "mirrored" or "multi_worker", optional
    callbacks : list of keras.callbacks.Callback, optional
        For the phases that are trained by gradient descent, of which "default" has none.
    verbose : int, default=0
        Anything but 0 shows progress bars.

    Attributes
    ----------
    presets : mapping
        On the class: the names that `from_preset` takes, each with a description.
    classes_ : ndarray
    columns_ : dict
        The columns of each modality that `fit` read.
    required_columns_, optional_columns_ : dict
        Those that prediction asks for, and those that count only where a row lacks the former.
    settings_ : dict
        For each modality: the chosen weighting, noise and penalty, and whether it is used.
    uses_sal_ : bool
        Whether any part of the model that counts was trained under SAL's noise.
    adaptation_ : float or None
        How much of a new speaker's imprint `groups` takes off, from 0 to 1. None if the model
        cannot adapt.
    network_ : keras.Model
        From `network_inputs(X)` to probabilities (of the second class, if there are two). It
        computes in float32 under any policy, and `network_.export(path)` writes a SavedModel.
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

    def _task(self, y: np.ndarray) -> tuple[Task, np.ndarray, np.ndarray | None]:
        classes, codes = labels.as_classes(y)
        return Task(len(classes)), codes, classes

    def predict_proba(self, X: Table, groups: Column = None) -> np.ndarray:
        """Probabilities (rows, classes), in the order of `classes_`.

        `groups` holds each row's speaker, or names the column that does. With it, the model
        adapts to each speaker from all their rows in `X`; without it, each row stands alone.
        """
        return self._predictions(X, groups)

    def predict(self, X: Table, groups: Column = None) -> np.ndarray:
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

    def _task(self, y: np.ndarray) -> tuple[Task, np.ndarray, np.ndarray | None]:
        scores = labels.as_scores(y)
        if scores.min() == scores.max():
            raise ValueError(
                f"`y` must vary. Received: {scores[0]:g} in every row. Check the label column."
            )
        return Task(0, float(scores.mean()), float(scores.std())), scores, None

    def predict(self, X: Table, groups: Column = None) -> np.ndarray:
        """Each row's intensity, on the scale of the labels. `groups` adapts to each speaker."""
        return self._predictions(X, groups)


def load_model(
    path: FilePath,
    encoder: EncoderSpec | None = None,
    *,
    word_vectors: FilePath | None = None,
    fine_tune: FilePath | None = None,
) -> SentimentClassifier | SentimentRegressor:
    """Read a file that either estimator saved, or the pretrained classifier of this name.

    Pass `encoder` again if it was a function or a Hub module, and any of the three if it was a
    local file or folder that has moved.
    """
    path = _file(path, classifier=True)
    state, version = load_state(path, MODEL_KIND), format_version(path, MODEL_KIND)
    with reading_model(path):
        state = migrations.upgraded(state, version)
        task, parameters, learned = Task(**state["task"]), state["parameters"], state["learned"]
        reference, words = state["encoder"], state["word_vectors"]
        kind = SentimentClassifier if task.classes else SentimentRegressor
        model = kind(
            **parameters,
            encoder_prefix=(reference or {}).get("prefix") or None,
            word_vectors=words and (word_vectors or words),
            fine_tune=fine_tune or (learned.get("transformer") or {}).get("name"),
        )
        model.schema_ = Schema(state["schema"], state["constant_columns"])
        model.extractor_ = state["extractor"]
        if task.classes:
            model.classes_ = state["classes"]
        preset = migrations.old_preset(model.preset, learned) or PRESETS[model.preset]
        model.preset_ = preset(task, TextSources())
        model.preset_.restore(learned)
        model.preset_.network  # noqa: B018  (weights that do not fit it show now, not in predict)
    reads_text = reference and "text" in model.preset_.modalities
    model.encoder = restored = restore_encoder(reference, encoder) if reads_text else None
    model.preset_.sources = TextSources(restored, model.word_vectors, fine_tune)
    return model


def _has_input(values: dict[str, Values]) -> np.ndarray:
    return np.any([is_present(value) for value in values.values()], axis=0)


def _kept(rows: np.ndarray, *arguments: Column) -> list[Column]:
    """These rows of each argument that holds values, and not a column's name."""
    return [
        one if one is None or isinstance(one, str) else np.asarray(one)[rows] for one in arguments
    ]
