"""What only model files of formats 1 and 2 need to keep their scores.

They read just the opening of a long text. Their default presets may hold a projection, random
hidden units and experts for pairs of modalities, and may adapt as if to a scripted corpus.
"""

import re
from dataclasses import dataclass
from functools import partial
from itertools import compress

import keras
import numpy as np
from keras import KerasTensor, ops

from keras_sal.data.features import for_present_texts
from keras_sal.data.schema import Values
from keras_sal.estimators.adaptation import Adaptation, ScoreModel
from keras_sal.estimators.presets.accurate.fine_tuning import LowerBlocks, TokenIds, as_sentences
from keras_sal.estimators.presets.accurate.preset import AccuratePreset
from keras_sal.estimators.presets.base import Inputs, Preset, Stored
from keras_sal.estimators.presets.default.experts import Expert
from keras_sal.estimators.presets.default.preset import DefaultPreset, with_weights
from keras_sal.estimators.presets.paper import PaperPreset
from keras_sal.networks.standardizing import Standardize

_MAX_CHARACTERS = 600
# Chinese and Japanese are written without spaces, so each of their characters is a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+")
_PUNCTUATION = ".,;:!?\"'()[]{}¿¡«»“”‘’…、。，！？"


@dataclass(frozen=True)
class Format2ScoreModel(ScoreModel):
    exact_mix: bool  # whether a speaker with about the usual mix of classes has exactly that

    def estimates(self, rows: np.ndarray, speakers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        estimates, evidence = super().estimates(rows, speakers)
        if self.exact_mix:
            totals = [np.bincount(speakers, axis) for axis in (rows - self.shares @ self.means).T]
            estimates[0] = (totals / (np.bincount(speakers) + 1 / self.variance)).T
        return estimates, evidence


def _dense(
    features: KerasTensor, weights: list[np.ndarray], activation: str | None = None
) -> KerasTensor:
    layer = keras.layers.Dense(weights[0].shape[1], activation, len(weights) > 1, dtype="float32")
    return with_weights(layer, weights, features)


class Format2Default(DefaultPreset):
    def stored(self) -> Stored:
        return self.old

    def restore(self, stored: Stored) -> None:
        self.old, self.settings, self.mixture = stored, stored["settings"], stored["mixture"][:2]
        self.experts = {
            name: Expert(expert["modality"], expert["scaling"], expert["head"])
            for name, expert in stored["experts"].items()
        }
        if model := dict(stored.get("adaptation", {})):
            strength = model.pop("strength")
            self.adaptation = Adaptation(strength, Format2ScoreModel(**model) if model else None)

    def inputs(self, values: dict[str, Values], verbose: int = 0) -> Inputs:
        if "text" in values and (encoder := self.sources.encoder):
            encode = partial(encoder.encode, verbose=bool(verbose))
            values = values | {
                "text": for_present_texts(values["text"], self._width("text"), encode)
            }
        return super().inputs(values, verbose)

    @property
    def required_modalities(self) -> list[str]:
        reads = [[one.modality] for one in self.experts.values()]
        reads += [pair["modalities"] for pair in self.old["pairs"].values()]
        used = set().union(*compress(reads, self.mixture[0][-1]))
        return [name for name in self.modalities if name in used] or self.modalities[:1]

    def _expert_scores(self, inputs: dict[str, KerasTensor]) -> dict[str, KerasTensor]:
        standard, scores = {}, {}
        for name, expert in self.old["experts"].items():
            layer = Standardize(not self.old.get("format_1"), dtype="float32")
            features = standard[name] = with_weights(layer, expert["scaling"], inputs[name])
            if "projection" in expert:
                features = _dense(features, [expert["projection"]])
            if "hidden" in expert:
                features = ops.concatenate(
                    [features, _dense(features, expert["hidden"], "tanh")], 1
                )
            scores[name] = _dense(features, expert["head"])
        for name, pair in self.old["pairs"].items():
            sides = zip(pair["modalities"], pair["factors"], strict=True)
            left, right = (_dense(standard[side], factor, "tanh") for side, factor in sides)
            scores[name] = _dense(left * right, pair["head"])
        return scores


class Opening(LowerBlocks):
    def passages(self, texts: list[str]) -> list[list[TokenIds]]:
        return super().passages([text[:_MAX_CHARACTERS] for text in texts])

    def split(self, ids: TokenIds, room: int) -> list[TokenIds]:
        return [ids[:room]]


class WrittenPrompt(LowerBlocks):
    def passages(self, texts: list[str]) -> list[list[TokenIds]]:
        prompt = f" It was {'<mask>' if self.checkpoint.is_roberta else '[MASK]'}."
        sentences = as_sentences([text[:_MAX_CHARACTERS] for text in texts])
        return [[ids] for ids in self.encoder.tokenize([one + prompt for one in sentences])]


class Format2Accurate(AccuratePreset, Format2Default):
    lower_blocks = Opening


class Format1Accurate(AccuratePreset, Format2Default):
    lower_blocks = WrittenPrompt


class Format1Paper(PaperPreset):
    def stored(self) -> Stored:
        return super().stored() | {"format_1": True}

    def build_network(self) -> keras.Model:
        network = super().build_network()
        for name in self.shapes.keys() - {"text"}:
            network.get_layer(f"{name}_scaling").drop_outliers = False
        return network

    def split_words(self, texts: list[str]) -> list[list[str]]:
        return [
            [word for piece in _WORD.findall(text) if (word := piece.strip(_PUNCTUATION))]
            for text in texts
        ]


def upgraded(state: Stored, version: int) -> Stored:
    """The state with the entries that its format lacks."""
    parameters = {"modalities": None, "pretrained": False, "reweight": False} | state["parameters"]
    learned = state["learned"] | ({"format_1": True, "pairs": {}} if version == 1 else {})
    return {"constant_columns": []} | state | {"parameters": parameters, "learned": learned}


def old_preset(name: str, learned: Stored) -> type[Preset] | None:
    """The class for what an earlier release learned. Its keys tell, also once it is saved again."""
    if learned.get("format_1"):
        return {"default": Format2Default, "accurate": Format1Accurate, "paper": Format1Paper}[name]
    if "pairs" in learned:
        return {"default": Format2Default, "accurate": Format2Accurate}[name]
    return None
