"""The accurate preset: the default, plus an expert on a large transformer that is fine-tuned."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import compress
from typing import ClassVar

import keras
import numpy as np
from keras import KerasTensor

from keras_sal.data.features import for_present_texts
from keras_sal.data.schema import Values, is_present
from keras_sal.data.speakers import Split
from keras_sal.estimators.presets.accurate.fine_tuning import (
    LowerBlocks,
    TokenIds,
    UpperBlocks,
    fine_tune,
    summarise,
)
from keras_sal.estimators.presets.base import Inputs, Stored
from keras_sal.estimators.presets.default.calibration import calibrate
from keras_sal.estimators.presets.default.preset import DefaultPreset
from keras_sal.estimators.task import SentimentTraining
from keras_zoo_core.encoders import TransformerEncoder, load_encoder, restore_encoder
from keras_zoo_core.huggingface import ROBERTA_LARGE

_EXPERT = "transformer"
_PASSAGES_AT_ONCE = 1024


@dataclass(frozen=True)
class FineTuned:
    """The weights of the upper blocks, and what puts their logits on the frozen expert's scale."""

    weights: list[np.ndarray]
    centre: np.ndarray
    scale: float


class AccuratePreset(DefaultPreset):
    """The new expert reads the frozen blocks. The fine-tuned ones get half of its vote, if that
    does better on a fold of speakers that they were not trained on.
    """

    lower_blocks: ClassVar[type[LowerBlocks]] = LowerBlocks
    transformer: Stored | None = None  # the reference to its checkpoint
    fine_tuned: FineTuned | None = None

    @cached_property
    def _lower(self) -> LowerBlocks:
        if self.transformer:
            encoder = restore_encoder(self.transformer, self.sources.fine_tune)
        else:
            encoder = load_encoder(self.sources.fine_tune or ROBERTA_LARGE, precision="fast")
        if not isinstance(encoder, TransformerEncoder):
            raise ValueError(
                "`fine_tune` must be a BERT, DistilBERT, RoBERTa or XLM-R checkpoint. Received: "
                f"{self.sources.fine_tune!r}. Pass its Hugging Face name or its folder."
            )
        return self.lower_blocks(encoder)

    @cached_property
    def _upper(self) -> UpperBlocks:
        assert self.fine_tuned is not None
        model = UpperBlocks(self._lower, self.task.outputs)
        model.set_weights(self.fine_tuned.weights)
        return model

    def _passages(self, texts: list[str]) -> tuple[list[TokenIds], np.ndarray]:
        """The passages of all texts in a row, and how many each text has."""
        by_text = self._lower.passages(texts)
        return [ids for own in by_text for ids in own], np.array([len(own) for own in by_text])

    def inputs(self, values: dict[str, Values], verbose: int = 0) -> Inputs:
        inputs, tuned = super().inputs(values, verbose), self.fine_tuned
        if "text" not in values:
            return inputs

        def compute(texts: list[str]) -> np.ndarray:
            (passages, counts), parts = self._passages(texts), []
            for start in range(0, len(passages), _PASSAGES_AT_ONCE):
                states = self._lower.states(
                    passages[start : start + _PASSAGES_AT_ONCE], False, verbose
                )
                votes = [self._upper.logits(states) - tuned.centre] if tuned else []
                parts.append(np.hstack([summarise(states), *votes]))
            return _mean_by_text(np.concatenate(parts), counts)

        width = 2 * self._lower.checkpoint.width
        both = for_present_texts(values["text"], width + bool(tuned) * self.task.outputs, compute)
        votes = {"fine_tuned": np.nan_to_num(both[:, width:])} if tuned else {}
        return inputs | {_EXPERT: both[:, :width], **votes}

    def _fit_experts(
        self, values: dict[str, Values], folds: list[Split], training: SentimentTraining
    ) -> Inputs:
        if "text" not in values:
            return super()._fit_experts(values, folds, training)
        self.transformer = self._lower.encoder.reference()
        rows = np.flatnonzero(is_present(values["text"]))
        passages, counts = self._passages([values["text"][row] for row in rows])
        states = self._lower.states(passages, keep=True, verbose=training.verbose)
        scores = super()._fit_experts(values, folds, training)
        self.settings[_EXPERT]["fine_tuned"] = False
        held_out = np.isin(rows, folds[0][1])
        if held_out.all() or held_out.sum() < 2:
            return scores
        # Each passage takes its text's label, and its share of the text's weight.
        by_passage, kept = training.of_rows(rows.repeat(counts)), ~held_out.repeat(counts)
        by_passage = replace(by_passage, weights=by_passage.weights / counts.repeat(counts))
        model = fine_tune(self._lower, list(compress(states, kept)), by_passage.of_rows(kept))
        logits = _mean_by_text(model.logits(list(compress(states, ~kept))), counts[held_out])
        if logits.std(0).max() < 1e-3:  # collapsed: scaling it up would only magnify rounding
            return scores
        # The mixture is calibrated on the frozen expert's scores, so these take their scale.
        frozen, judged = scores[_EXPERT][rows[held_out]], training.of_rows(rows[held_out])
        scale = float(np.sqrt(frozen.var(0).sum() / logits.var(0).sum()))
        centre = logits.mean(0) - frozen.mean(0) / max(scale, 1e-30)
        before, after = (
            float(calibrate(vote[None], judged).errors.mean())
            for vote in (frozen, frozen + scale * (logits - centre))
        )
        self.settings[_EXPERT] |= {
            "fine_tuned": after < before,
            "error_frozen": before,
            "error_both": after,
        }
        if after < before:
            self.fine_tuned = FineTuned(model.get_weights(), centre.astype(np.float32), scale)
        return scores

    def _expert_scores(self, inputs: dict[str, KerasTensor]) -> dict[str, KerasTensor]:
        scores = super()._expert_scores(inputs)
        if self.fine_tuned and _EXPERT in scores:
            inputs["fine_tuned"] = keras.Input((self.task.outputs,), name="fine_tuned")
            scores[_EXPERT] = (scores[_EXPERT] + inputs["fine_tuned"] * self.fine_tuned.scale) / 2
        return scores

    def stored(self) -> Stored:
        tuned = self.fine_tuned and asdict(self.fine_tuned)
        return super().stored() | {"transformer": self.transformer, "fine_tuned": tuned}

    def restore(self, stored: Stored) -> None:
        super().restore(stored)
        self.transformer, tuned = stored.get("transformer"), stored.get("fine_tuned")
        self.fine_tuned = FineTuned(**tuned) if tuned else None


def _mean_by_text(rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return np.add.reduceat(rows, np.cumsum(counts) - counts) / counts[:, None]
