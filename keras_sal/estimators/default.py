"""The default preset: a SAL expert for each modality, mixed and calibrated."""

import warnings
from typing import Any

import keras
import numpy as np
from keras import ops
from tqdm.auto import tqdm

from keras_sal.data.schema import is_present, mean_and_spread
from keras_sal.data.speakers import Split, speaker_folds
from keras_sal.estimators.base import Preset, Training, as_vectors, with_weights
from keras_sal.estimators.calibration import ExpertMixture, fit_mixture
from keras_sal.estimators.experts import fit_expert, representation


class DefaultPreset(Preset):
    pooling = staticmethod(mean_and_spread)

    def inputs(self, values: dict[str, Any], verbose: int = 0) -> dict[str, np.ndarray]:
        return {
            name: as_vectors(value, self.sources.encoder, self._width(name), verbose)
            for name, value in values.items()
        }

    def fit(self, values: dict[str, Any], training: Training) -> None:
        folds = speaker_folds(training.speakers, seed=training.seed)
        experts, scores = self._fit_experts(values, folds, training)
        present = np.stack([is_present(value) for value in values.values()], axis=1)
        modality_of = [list(values).index(expert["modality"]) for expert in experts.values()]
        stacked = np.stack(list(scores.values()), axis=1)
        mixture = fit_mixture(stacked, present, modality_of, self.task, training)
        weights = mixture[0][-1]
        if not weights.any():
            warnings.warn(
                "No modality predicted the labels of held-out speakers, so the model gives every "
                "row the same answer. Add speakers, or other features.",
                stacklevel=3,
            )
        settings = {
            name: expert.pop("setting") | {"used": bool(weight > 0)}
            for (name, expert), weight in zip(experts.items(), weights, strict=True)
        }
        self.state |= {"experts": experts, "mixture": mixture, "settings": settings}

    def _fit_experts(
        self, values: dict[str, Any], folds: list[Split], training: Training
    ) -> tuple[dict[str, dict[str, Any]], dict[str, np.ndarray]]:
        experts, scores = {}, {}
        inputs = self.inputs(values, training.verbose)
        for name in tqdm(inputs, "Tuning", unit="modality", disable=not training.verbose):
            expert, scores[name] = fit_expert(
                inputs[name], is_present(inputs[name]), folds, training
            )
            experts[name] = expert | {"modality": name if name in values else "text"}
        return experts, scores

    def _width(self, name: str) -> int:
        expert = self.state.get("experts", {}).get(name)
        return len(expert["scaling"][0]) if expert else 0

    def _score(self, name: str, inputs: dict[str, Any]) -> Any:
        """One expert's symbolic score. What it reads is added to `inputs`."""
        expert = self.state["experts"][name]
        inputs[name] = keras.Input((self._width(name),), name=name)
        head = keras.layers.Dense(self.task.outputs, name=f"{name}_head")
        return with_weights(head, representation(inputs[name], expert), expert["head"])

    def build_network(self) -> keras.Model:
        inputs: dict[str, Any] = {}
        experts = self.state["experts"]
        scores = [self._score(name, inputs) for name in experts]
        modalities = dict.fromkeys(expert["modality"] for expert in experts.values())
        present = [ops.logical_not(ops.isnan(inputs[name][:, 0])) for name in modalities]
        mixture = ExpertMixture()
        logits = mixture(ops.stack(scores, 1), ops.stack(present, 1))
        mixture.set_weights(self.state["mixture"])
        outputs = keras.layers.Activation(self.task.activation)(logits)
        return keras.Model(inputs, self.task.in_label_units(outputs))
