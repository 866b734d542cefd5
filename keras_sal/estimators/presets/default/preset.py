"""The default preset: a SAL expert for each modality, mixed and calibrated."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import cached_property
from itertools import compress

import keras
import numpy as np
from keras import KerasTensor, ops
from tqdm.auto import tqdm

from keras_sal.data.features import as_vectors
from keras_sal.data.schema import Values, is_present, mean_and_spread
from keras_sal.data.speakers import Split, speaker_folds
from keras_sal.estimators.adaptation import Adaptation, ScoreModel, fit_adaptation
from keras_sal.estimators.presets.base import Inputs, Preset, Stored, traced
from keras_sal.estimators.presets.default.experts import Expert, fit_expert
from keras_sal.estimators.presets.default.mixture import (
    ExpertMixture,
    fit_mixture,
    place_values,
    subsets_of,
)
from keras_sal.estimators.pretrained import text_kernel
from keras_sal.estimators.task import SentimentTraining
from keras_sal.networks.standardizing import Standardize


class DefaultPreset(Preset):
    pooling = staticmethod(mean_and_spread)
    adaptation: Adaptation
    experts: dict[str, Expert]
    mixture: list[np.ndarray]  # the kernel and the bias of an `ExpertMixture`

    def inputs(self, values: dict[str, Values], verbose: int = 0) -> Inputs:
        return {
            name: as_vectors(value, self.sources.encoder, self._width(name), verbose)
            for name, value in values.items()
        }

    def fit(self, values: dict[str, Values], training: SentimentTraining) -> None:
        self.experts, modalities = {}, list(values)
        folds = speaker_folds(training.speakers, seed=training.seed)
        scores = np.stack(list(self._fit_experts(values, folds, training).values()))
        present = np.stack([is_present(value) for value in values.values()], axis=1)
        modality_of = np.array([modalities.index(one.modality) for one in self.experts.values()])
        kernel, bias = fit_mixture(scores, modality_of, present, training)
        if not kernel[-1].any():
            warnings.warn(
                "No modality predicted the labels of held-out speakers, so the model gives every "
                "row the same answer. Add speakers, or other features.",
                stacklevel=3,
            )
        subsets, rows = present @ place_values(len(modalities)), np.flatnonzero(present.any(1))
        held_out = np.einsum("re,ero->ro", kernel[subsets], scores) + bias[subsets]
        self.adaptation = fit_adaptation(held_out[rows], training.of_rows(rows))
        for name, weight in zip(self.experts, kernel[-1], strict=True):
            self.settings[name]["used"] = bool(weight)

        # A modality that no subset uses leaves the model, unless it is the last.
        used = modality_of[kernel.any(0)] if kernel.any() else [0]
        stays = np.isin(modality_of, used)
        possible = ~np.delete(subsets_of(len(modalities)), used, axis=1).any(1)
        self.experts = dict(compress(self.experts.items(), stays))
        self.mixture = [kernel[possible][:, stays], bias[possible]]

    def _fit_experts(
        self, values: dict[str, Values], folds: list[Split], training: SentimentTraining
    ) -> Inputs:
        """Add an expert for each of `inputs`, and return its scores of the held-out rows."""
        inputs, scores = self.inputs(values, training.verbose), {}
        quiet = None if training.verbose else True
        for name in tqdm(inputs, "Tuning", unit="modality", disable=quiet):
            may_start = name == "text" and self.sources.pretrained
            start = text_kernel(self.sources.encoder) if may_start else None
            self.experts[name], self.settings[name], scores[name] = fit_expert(
                name if name in values else "text", inputs[name], folds, training, start
            )
        return scores

    @property
    def modalities(self) -> list[str]:
        return list(dict.fromkeys(expert.modality for expert in self.experts.values()))

    @property
    def required_modalities(self) -> list[str]:
        read = {one.modality for name, one in self.experts.items() if self.settings[name]["used"]}
        return [name for name in self.modalities if name in read] or self.modalities[:1]

    def _width(self, name: str) -> int:
        return len(self.experts[name].scaling[0]) if name in self.experts else 0

    def _expert_scores(self, inputs: dict[str, KerasTensor]) -> dict[str, KerasTensor]:
        scores = {}
        for name, expert in self.experts.items():
            features = with_weights(Standardize(dtype="float32"), expert.scaling, inputs[name])
            head = keras.layers.Dense(self.task.outputs, name=f"{name}_head", dtype="float32")
            scores[name] = with_weights(head, expert.head, features)
        return scores

    def build_network(self) -> keras.Model:
        inputs = {name: keras.Input((self._width(name),), name=name) for name in self.experts}
        scores = ops.stack(list(self._expert_scores(inputs).values()), 1)
        present = ops.stack([~ops.isnan(inputs[name][:, 0]) for name in self.modalities], 1)
        mixture = ExpertMixture(name="expert_mixture", dtype="float32")
        logits = with_weights(mixture, [*self.mixture, self.mixture[0] > 0], scores, present)
        output = keras.layers.Activation(
            self.task.activation, name="output_activation", dtype="float32"
        )
        return keras.Model(inputs, self.task.in_label_units(output(logits)), name="sentiment")

    @cached_property
    def _logits(self) -> Callable[[Inputs], np.ndarray]:
        logits = self.network.get_layer("expert_mixture").output
        return traced(keras.Model(self.network.input, logits))

    def scores(self, values: dict[str, Values], verbose: int = 0) -> np.ndarray:
        return self._logits(self.inputs(values, verbose))

    def stored(self) -> Stored:
        return {
            "settings": self.settings,
            "experts": {name: asdict(expert) for name, expert in self.experts.items()},
            "mixture": self.mixture,
            "adaptation": asdict(self.adaptation),
        }

    def restore(self, stored: Stored) -> None:
        self.settings, self.mixture = stored["settings"], stored["mixture"]
        self.experts = {name: Expert(**expert) for name, expert in stored["experts"].items()}
        strength, model = stored["adaptation"]["strength"], stored["adaptation"]["model"]
        self.adaptation = Adaptation(strength, model and ScoreModel(**model))


def with_weights(
    layer: keras.Layer, weights: Sequence[np.ndarray], *inputs: KerasTensor
) -> KerasTensor:
    """Apply a new layer to symbolic `inputs`, and give it these weights."""
    outputs = layer(*inputs)
    layer.set_weights(weights)
    return outputs
