"""An entailment cross-encoder, which reads a text together with a statement about it."""

import json
from collections.abc import Iterable
from functools import cached_property

import numpy as np
from scipy.special import logsumexp, ndtr

from keras_zoo_core.encoders.batching import mean_of_each, split_windows
from keras_zoo_core.encoders.checkpoint import TextCheckpoint
from keras_zoo_core.encoders.settings import EncodingSettings
from keras_zoo_core.encoders.transformer import TransformerEncoder


class EntailmentReader(TransformerEncoder):
    """A frozen DeBERTa-v3 model of natural language inference. Get one from `load_reader`."""

    def __init__(self, checkpoint: TextCheckpoint, settings: EncodingSettings) -> None:
        super().__init__(checkpoint, settings)
        labels = {name.lower(): n for n, name in checkpoint.config.get("id2label", {}).items()}
        if "entailment" not in labels or not checkpoint.has_relative_positions:
            raise ValueError(
                "`reader` must be a DeBERTa-v3 model with the label 'entailment'. Received: "
                f"{checkpoint.files.name!r}."
            )
        self._entailment = int(labels["entailment"])

    @cached_property
    def _head_weights(self) -> list[np.ndarray]:
        weights, layers = self.checkpoint.weights(), ("pooler.dense", "classifier")
        return [weights[f"{layer}.{part}"].T for layer in layers for part in ("weight", "bias")]

    def _judge(self, states: np.ndarray) -> np.ndarray:
        """The log-odds of entailment, followed by the first token's state."""
        pooler, pooler_bias, classifier, classifier_bias = self._head_weights
        pooled = states[0] @ pooler + pooler_bias
        logits = pooled * ndtr(pooled) @ classifier + classifier_bias  # GELU
        log_odds = logits[self._entailment] - logsumexp(np.delete(logits, self._entailment))
        return np.append(log_odds, states[0])

    def read(
        self,
        texts: Iterable[str],
        statement: str,
        window: int = 128,
        max_windows: int = 3,
        verbose: bool = False,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the log-odds that each text bears out `statement`, and the state behind them.

        A long text is read in up to `max_windows` passages of `window` tokens, from its first
        token to its last, and the results are averaged. So are those for the parts of a statement
        that is too long for the model.
        """
        window = min(window, self.max_length * 4 // 5)

        def compute(texts: list[str]) -> np.ndarray:
            opening, closing = self.special_ids
            (stated,) = self.pieces([statement])
            parts = split_windows(stated, self.max_length - window - 3, len(stated) + 1)
            pairs = [
                [[opening, *ids, closing, *part, closing] for ids in passages for part in parts]
                for passages in (
                    split_windows(ids, window, max_windows) for ids in self.pieces(texts)
                )
            ]
            every = [pair for text in pairs for pair in text]
            judged = self._network.run(every, [self.checkpoint.depth], self._judge, first_only=True)
            return mean_of_each(np.stack(judged), pairs)

        variant = json.dumps(["reading", statement, max_windows, window])
        both = self._encode_once(texts, compute, variant, verbose)
        return both[:, 0], both[:, 1:]
