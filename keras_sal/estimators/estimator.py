"""What `SentimentClassifier` and `SentimentRegressor` share: fitting and scoring."""

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import keras
import numpy as np
import pandas as pd
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from keras_sal.data.labels import (
    column_or_values,
    known_speakers,
    labelled_rows,
    require_enough,
    row_weights,
)
from keras_sal.data.schema import Schema, as_table, is_present
from keras_sal.data.word_vectors import TOKEN_TABLE
from keras_sal.estimators.accurate import AccuratePreset
from keras_sal.estimators.adaptation import adapted
from keras_sal.estimators.base import (
    SENTIMENT_ENCODER,
    Preset,
    Task,
    TextSources,
    Training,
    full_precision,
)
from keras_sal.estimators.default import DefaultPreset
from keras_sal.estimators.paper import PaperPreset
from keras_zoo_core.checks import require_choice, require_same_length
from keras_zoo_core.encoders import TextEncoder, load_encoder, share_encoding
from keras_zoo_core.estimator import StrategyEstimator
from keras_zoo_core.training import from_chief, resolve_strategy

PRESETS: Mapping[str, type[Preset]] = {
    "default": DefaultPreset,
    "paper": PaperPreset,
    "accurate": AccuratePreset,
}
CONTROLS = ("uniform", "shuffled")


class FittingEstimator(StrategyEstimator):
    """`SentimentClassifier` describes the parameters and attributes."""

    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        preset: str = "default",
        *,
        modalities: Sequence[str] | None = None,
        encoder: Any = None,
        encoder_prefix: str | None = None,
        pretrained: bool = True,
        word_vectors: str | os.PathLike[str] | None = None,
        fine_tune: str | os.PathLike[str] | None = None,
        sal: bool | str = True,
        random_state: int | None = 0,
        strategy: Any = None,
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
        self.random_state = random_state
        self.strategy = strategy
        self.callbacks = callbacks
        self.verbose = verbose

    def _task(self, y: Any) -> tuple[Task, np.ndarray, np.ndarray | None]:
        """What is predicted, `y` as numbers, and the classes, if there are any."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None, groups: Any = None, sample_weight: Any = None) -> Self:
        """Learn from labelled utterances.

        Parameters
        ----------
        X : DataFrame, or list of str
            The column `text`, and columns such as `acoustic_*`, `visual_*` or `eeg_*`, whose
            cells hold a number or a sequence of frames. A row may lack any modality whole.
        y, groups : array-like or str, optional
            Each row's label and speaker, or the columns that hold them. By default the columns
            `label` and `speaker`.
        sample_weight : array-like or str, optional
            How much each row counts beside the others. A row of weight 0 is left out.
        """
        self._check_settings()
        kind, strategy = PRESETS[self.preset], resolve_strategy(self.strategy)
        table = as_table(X)
        labels, speakers, speaker_ids = labelled_rows(table, y, groups)
        weights = row_weights(table, sample_weight)
        if not (counted := weights > 0).all():
            return self.fit(table[counted], *_kept(counted, y, groups, sample_weight))
        require_enough(speakers, speaker_ids)
        task, numbers, classes = self._task(labels)
        named = [name for name in (y, groups, sample_weight) if isinstance(name, str)]
        schema = Schema.of(table, self.modalities, exclude=named)
        values = schema.read(table, kind.pooling)
        encoder = self._encoder(has_text="text" in values)
        seed = int(from_chief(check_random_state(self.random_state).randint(2**30), strategy))
        preset = kind(
            task, TextSources(encoder, self.word_vectors, self.fine_tune, self.pretrained)
        )
        how = self.sal, seed, strategy, self.callbacks or (), self.verbose
        with full_precision(), share_encoding(strategy):
            preset.fit(values, Training(task.targets(numbers), speakers, weights, *how))
        if classes is not None:
            self.classes_ = classes
        self.schema_, self.preset_, self.extractor_ = schema, preset, table.attrs.get("extractor")
        return self

    def _check_settings(self) -> None:
        require_choice(self.preset, PRESETS, "preset")
        require_choice(
            self.sal, (True, False, *(() if self.preset == "paper" else CONTROLS)), "sal"
        )
        require_choice(self.pretrained, (True, False), "pretrained")
        for name, needed in ("word_vectors", "paper"), ("fine_tune", "accurate"):
            if getattr(self, name) is not None and self.preset != needed:
                raise ValueError(
                    f"`{name}` needs preset={needed!r}. Received: preset={self.preset!r}. "
                    f"Change the preset, or leave `{name}` out."
                )

    def _encoder(self, has_text: bool) -> TextEncoder | None:
        """The text encoder, if one is needed. If not, a setting for it is warned of."""
        if has_text and self.word_vectors in (None, TOKEN_TABLE):
            name = SENTIMENT_ENCODER if self.encoder is None else self.encoder
            return load_encoder(name, precision="fast", prefix=self.encoder_prefix)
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
    def settings_(self) -> dict[str, Any]:
        return self.preset_.state["settings"]

    @property
    def uses_sal_(self) -> bool:
        in_use = [setting for setting in self.settings_.values() if setting.get("used", True)]
        return self.sal not in CONTROLS and any(one.get("noise_scale") for one in in_use)

    @property
    def adaptation_(self) -> float | None:
        return self.preset_.state.get("adaptation", {}).get("strength")

    @property
    def network_(self) -> keras.Model:
        return self.preset_.network

    def _read(self, X: Any) -> dict[str, Any]:
        check_is_fitted(self)
        schema = self.schema_.only(self.preset_.modalities)
        return schema.read(as_table(X), self.preset_.pooling, self.optional_columns_)

    def network_inputs(self, X: Any) -> dict[str, np.ndarray]:
        """What `network_` takes for these rows: the encoded text and the pooled features."""
        return self.preset_.inputs(self._read(X), self.verbose)

    def has_input(self, X: Any) -> np.ndarray:
        """Which rows have a modality that the model uses. The others get the prior."""
        return _has_input(self._read(X))

    def decision_scores(self, X: Any) -> np.ndarray:
        """Each row's raw scores (rows, outputs), or NaN if it has no input.

        With `from_scores`, this adapts to the speakers of a table that is read part by part.
        """
        values = self._read(X)
        scores = self.preset_.scores(values, self.verbose)
        return np.where(_has_input(values)[:, None], scores, np.nan)

    def from_scores(self, scores: np.ndarray, groups: Any = None) -> np.ndarray:
        """The probabilities or intensities for `decision_scores`, adapted if `groups` is given."""
        check_is_fitted(self)
        lacks_input = np.isnan(scores[:, 0])
        if groups is not None:
            speakers = self._speakers_to_adapt_to(groups, scores)
            speakers[lacks_input] = -1
            scores = adapted(scores, speakers, self.preset_.state["adaptation"])
        if lacks_input.any():
            columns = [name for names in self.required_columns_.values() for name in names]
            prior = self.preset_.scores(self._read(pd.DataFrame(np.nan, [0], columns)))
            scores = np.where(lacks_input[:, None], prior, scores)
        return self.preset_.task.predictions(scores)

    def _speakers_to_adapt_to(self, groups: Any, rows: Any) -> np.ndarray:
        if self.adaptation_ is None:
            raise ValueError(
                "This model cannot adapt to new speakers: it has the paper preset, or was saved "
                "by version 0.1. Train it again with the default preset, or leave `groups` out."
            )
        speakers = known_speakers(groups)
        require_same_length(table=rows, groups=speakers)
        return speakers

    def _predictions(self, X: Any, groups: Any) -> np.ndarray:
        check_is_fitted(self)
        table = as_table(X)
        if groups is not None:  # checked before the slow part
            groups = column_or_values(table, groups, "speaker", "groups")
            self._speakers_to_adapt_to(groups, table)
        return self.from_scores(self.decision_scores(table), groups)


def _has_input(values: dict[str, Any]) -> np.ndarray:
    return np.any([is_present(value) for value in values.values()], axis=0)


def _kept(rows: np.ndarray, *arguments: Any) -> list[Any]:
    """These rows of each argument that holds values, and not a column's name."""
    return [
        one if one is None or isinstance(one, str) else np.asarray(one)[rows] for one in arguments
    ]
