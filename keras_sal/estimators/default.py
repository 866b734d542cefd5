"""The default preset: a SAL expert for each modality, mixed and calibrated."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from itertools import combinations
from typing import Any

import keras
import numpy as np
from keras import ops
from tqdm.auto import tqdm

from keras_sal.data.schema import is_present, mean_and_spread
from keras_sal.data.speakers import Split, speaker_folds
from keras_sal.estimators.adaptation import fit_adaptation
from keras_sal.estimators.base import (
    Preset,
    Training,
    as_vectors,
    full_precision,
    traced,
    with_weights,
)
from keras_sal.estimators.calibration import (
    ExpertMixture,
    choose_experts,
    fit_mixture,
    mixed,
    subsets_of,
    unexplained,
)
from keras_sal.estimators.experts import fit_expert, representation
from keras_sal.estimators.pairs import fit_pair, main_axes, pair_score
from keras_sal.estimators.pretrained import text_kernel
from keras_zoo_core.standardizing import standardize

Experts = dict[str, dict[str, Any]]
Scores = dict[str, np.ndarray]


class DefaultPreset(Preset):
    """`state` holds the "experts" of single modalities, those of "pairs", and their "mixture"."""

    pooling = staticmethod(mean_and_spread)

    def inputs(self, values: dict[str, Any], verbose: int = 0) -> dict[str, np.ndarray]:
        return {
            name: as_vectors(value, self.sources.encoder, self._width(name), verbose)
            for name, value in values.items()
        }

    def fit(self, values: dict[str, Any], training: Training) -> None:
        folds = speaker_folds(training.speakers, seed=training.seed)
        experts, scores = self._fit_experts(values, folds, training)
        pairs = self._fit_pairs(experts, scores, folds, training)
        everyone = experts | pairs
        stacked = np.stack([scores[name] for name in everyone], axis=1)
        present = np.stack([is_present(value) for value in values.values()], axis=1)
        reads = np.array([[name in _read_by(one) for name in values] for one in everyone.values()])
        gate = choose_experts(stacked, present, reads, training)

        # A modality that no subset uses leaves the model, with its experts.
        used = reads[gate.any(0)].any(0)
        stay = ~reads[:, ~used].any(1)
        gate = gate[~subsets_of(len(values))[:, ~used].any(1)][:, stay]
        stacked, present = stacked[:, stay], present[:, used]
        mixture = fit_mixture(stacked, present, gate, self.task, training)
        weights = dict(zip(np.array(list(everyone))[stay], mixture[0][-1], strict=True))
        if not any(weights.values()):
            warnings.warn(
                "No modality predicted the labels of held-out speakers, so the model gives every "
                "row the same answer. Add speakers, or other features.",
                stacklevel=4,
            )
        rows = np.flatnonzero(present.any(1))
        held_out = mixed(stacked, present, mixture)[rows]
        self.state |= {
            "settings": {
                name: one.pop("setting") | {"used": bool(weights.get(name))}
                for name, one in everyone.items()
            },
            "experts": {name: one for name, one in experts.items() if name in weights},
            "pairs": {name: one for name, one in pairs.items() if name in weights},
            "mixture": mixture,
            "adaptation": fit_adaptation(held_out, self.task, training.of_rows(rows)),
        }

    def _fit_experts(
        self, values: dict[str, Any], folds: list[Split], training: Training
    ) -> tuple[Experts, Scores]:
        """An expert for each of `inputs`, and its score for each row while that was held out."""
        experts, scores = {}, {}
        inputs = self.inputs(values, training.verbose)
        quiet = None if training.verbose else True
        for name in tqdm(inputs, "Tuning", unit="modality", disable=quiet):
            may_start = name == "text" and self.sources.pretrained
            start = text_kernel(self.sources.encoder) if may_start else None
            present = is_present(inputs[name])
            expert, scores[name] = fit_expert(inputs[name], present, folds, training, start)
            modality = name if name in values else "text"
            experts[name] = expert | {"modality": modality, "vectors": inputs[name]}
        return experts, scores

    def _fit_pairs(
        self, experts: Experts, scores: Scores, folds: list[Split], training: Training
    ) -> Experts:
        """An expert for each pair of modalities that has more to say. `scores` gains theirs."""
        inputs = {name: one.pop("vectors", None) for name, one in experts.items()}
        vectors = {name: rows for name, rows in inputs.items() if experts[name]["modality"] == name}
        if len(vectors) < 2:
            return {}
        left = unexplained(np.stack(list(scores.values()), axis=1), training)
        axes, components, pairs = {}, {}, {}
        for name, rows in vectors.items():
            standard = standardize(rows, experts[name]["scaling"])
            axes[name] = main_axes(standard, training.seed)
            components[name] = standard @ axes[name]
        for first, second in combinations(vectors, 2):
            found = fit_pair(
                [components[first], components[second]],
                [axes[first], axes[second]],
                is_present(vectors[first]) & is_present(vectors[second]),
                folds,
                replace(training, targets=left),
            )
            if found:
                name = f"{first}-{second}"
                pairs[name] = found[0] | {"modalities": [first, second], "setting": {"cut": None}}
                scores[name] = found[1]
        return pairs

    @property
    def modalities(self) -> list[str]:
        return list(dict.fromkeys(one["modality"] for one in self.state["experts"].values()))

    @property
    def required_modalities(self) -> list[str]:
        everyone = [*self.state["experts"].values(), *self.state["pairs"].values()]
        weights = self.state["mixture"][0][-1]
        read = {
            name for one, w in zip(everyone, weights, strict=True) if w for name in _read_by(one)
        }
        return [name for name in self.modalities if name in read] or self.modalities[:1]

    def _width(self, name: str) -> int:
        expert = self.state.get("experts", {}).get(name)
        return len(expert["scaling"][0]) if expert else 0

    def _score(self, name: str, inputs: dict[str, Any]) -> Any:
        """One expert's symbolic score. What it reads is added to `inputs`."""
        expert = self.state["experts"][name]
        inputs[name] = keras.Input((self._width(name),), name=name)
        features = representation(inputs[name], expert, self.ignore_wild)
        head = keras.layers.Dense(self.task.outputs, name=f"{name}_head")
        return with_weights(head, features, expert["head"])

    def build_network(self) -> keras.Model:
        inputs: dict[str, Any] = {}
        experts = self.state["experts"]
        scores = [self._score(name, inputs) for name in experts]
        for name, pair in self.state["pairs"].items():
            sides = [(inputs[side], experts[side]["scaling"]) for side in pair["modalities"]]
            scores.append(pair_score(sides, pair, name))
        present = [ops.logical_not(ops.isnan(inputs[name][:, 0])) for name in self.modalities]
        mixture = ExpertMixture(name="expert_mixture")
        logits = mixture(ops.stack(scores, 1), ops.stack(present, 1))
        mixture.set_weights(self.state["mixture"])
        outputs = keras.layers.Activation(self.task.activation, name="output_activation")(logits)
        return keras.Model(inputs, self.task.in_label_units(outputs), name="sentiment")

    @cached_property
    def _logits(self) -> Callable[[dict[str, np.ndarray]], np.ndarray]:
        logits = self.network.get_layer("expert_mixture").output
        with full_precision():
            return traced(keras.Model(self.network.input, logits))

    def scores(self, values: dict[str, Any], verbose: int = 0) -> np.ndarray:
        return self._logits(self.inputs(values, verbose))


def _read_by(expert: dict[str, Any]) -> list[str]:
    return expert.get("modalities") or [expert["modality"]]
