"""The accurate preset: the default, plus an expert on a large transformer that is fine-tuned."""

from functools import cached_property
from typing import Any, ClassVar

import keras
import numpy as np

from keras_sal.data.schema import is_present
from keras_sal.data.speakers import Split
from keras_sal.estimators.base import Training, for_present_texts
from keras_sal.estimators.default import DefaultPreset
from keras_sal.estimators.fine_tuning import LowerBlocks, UpperBlocks, fine_tune, summarise
from keras_sal.estimators.trials import rescaled_errors
from keras_zoo_core.encoders import TransformerEncoder, load_encoder, restore_encoder
from keras_zoo_core.huggingface import ROBERTA_LARGE

_EXPERT = "transformer"
_TEXTS_AT_ONCE = 1024


class AccuratePreset(DefaultPreset):
    """The new expert reads the frozen blocks. The fine-tuned ones get half of its vote, if that
    does better on a fold of speakers that they were not trained on.
    """

    lower_blocks: ClassVar[type[LowerBlocks]] = LowerBlocks

    @cached_property
    def _lower(self) -> LowerBlocks:
        if "transformer" in self.state:
            encoder = restore_encoder(self.state["transformer"], self.sources.fine_tune)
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
        model = UpperBlocks(self._lower, self.task.outputs)
        model.set_weights(self.state["fine_tuned"]["weights"])
        return model

    def inputs(self, values: dict[str, Any], verbose: int = 0) -> dict[str, np.ndarray]:
        inputs = super().inputs(values, verbose)
        if "text" not in values:
            return inputs
        tuned = self.state.get("fine_tuned")

        def compute(texts: list[str]) -> np.ndarray:
            parts = []
            for start in range(0, len(texts), _TEXTS_AT_ONCE):
                states = self._lower.states(texts[start : start + _TEXTS_AT_ONCE], verbose=verbose)
                votes = self._upper.logits(states) - tuned["centre"] if tuned else None
                parts.append(np.hstack([summarise(states), *([votes] if tuned else ())]))
            return np.concatenate(parts)

        width = 2 * self._lower.checkpoint.width
        both = for_present_texts(values["text"], width + bool(tuned) * self.task.outputs, compute)
        votes = {"fine_tuned": np.nan_to_num(both[:, width:])} if tuned else {}
        return inputs | {_EXPERT: both[:, :width], **votes}

    def _fit_experts(
        self, values: dict[str, Any], folds: list[Split], training: Training
    ) -> tuple[dict[str, dict[str, Any]], dict[str, np.ndarray]]:
        if "text" not in values:
            return super()._fit_experts(values, folds, training)
        self.state["transformer"] = self._lower.encoder.reference()
        rows = np.flatnonzero(is_present(values["text"]))
        texts = [values["text"][row] for row in rows]
        states = self._lower.states(texts, keep=True, verbose=training.verbose)
        experts, scores = super()._fit_experts(values, folds, training)
        setting = experts[_EXPERT]["setting"]
        setting["fine_tuned"] = False
        kept, held_out = (np.flatnonzero(np.isin(rows, side)) for side in folds[0])
        if not len(kept) or len(held_out) < 2:
            return experts, scores
        frozen, judged = scores[_EXPERT][rows[held_out]], training.of_rows(rows[held_out])
        model = fine_tune(
            self._lower, [states[i] for i in kept], self.task, training.of_rows(rows[kept])
        )
        logits = model.logits([states[i] for i in held_out])
        if logits.std(0).max() < 1e-3:  # collapsed: scaling it up would only magnify rounding
            return experts, scores
        # The mixture is calibrated on the frozen expert's scores, so these take their scale.
        scale = np.sqrt(frozen.var(0).sum() / logits.var(0).sum())
        centre = logits.mean(0) - frozen.mean(0) / max(scale, 1e-30)
        before, after = (
            float(np.average(rescaled_errors(vote, judged.targets), weights=judged.weights))
            for vote in (frozen, frozen + scale * logits)
        )
        setting |= {"fine_tuned": after < before, "error_frozen": before, "error_both": after}
        if after < before:
            self.state["fine_tuned"] = {
                "weights": model.get_weights(),
                "centre": centre.astype(np.float32),
                "scale": float(scale),
            }
        return experts, scores

    def _score(self, name: str, inputs: dict[str, Any]) -> Any:
        frozen = super()._score(name, inputs)
        if name != _EXPERT or "fine_tuned" not in self.state:
            return frozen
        inputs["fine_tuned"] = keras.Input((self.task.outputs,), name="fine_tuned")
        return (frozen + inputs["fine_tuned"] * self.state["fine_tuned"]["scale"]) / 2
