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
        token to its last, and the results are averaged.
        """

        def compute(texts: list[str]) -> np.ndarray:
            opening, closing = self.special_ids
            (stated,) = self.pieces([statement])
            if window + len(stated) + 3 > self.max_length:
                raise ValueError(
                    f"`statement` must have at most {self.max_length - window - 3} tokens. "
                    f"Received: {len(stated)}."
                )
            passages = [split_windows(ids, window, max_windows) for ids in self.pieces(texts)]
            pairs = [[opening, *ids, closing, *stated, closing] for one in passages for ids in one]
            judged = self._network.run(pairs, [self.checkpoint.depth], self._judge, first_only=True)
            return mean_of_each(np.stack(judged), passages)

        variant = json.dumps(["reading", statement, max_windows, window])
        both = self._encode_once(texts, compute, variant, verbose)
        return both[:, 0], both[:, 1:]
