"""Sentence and token vectors from a BERT-family checkpoint."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Self

import numpy as np
from tokenizers import Tokenizer

from keras_zoo_core.checks import as_texts, require_choice
from keras_zoo_core.encoders.base import Reference, TextEncoder
from keras_zoo_core.encoders.batching import mean_of_each, split_windows
from keras_zoo_core.encoders.checkpoint import TextCheckpoint
from keras_zoo_core.encoders.devices import number_format
from keras_zoo_core.encoders.pooling import SentenceHead
from keras_zoo_core.encoders.settings import EncodingSettings

if TYPE_CHECKING:
    from keras_zoo_core.encoders.network import Network

# A long text is cut before tokenising if that leaves a margin of tokens, which the cut may change.
_CHARACTERS_PER_TOKEN, _MARGIN = 6, 128


class TransformerEncoder(TextEncoder):
    """A frozen BERT, DistilBERT, RoBERTa, XLM-R or DeBERTa-v3 model. Get one from `load_encoder`.

    The tokenizer and weights load on first use, so texts that are all cached need neither.
    """

    head_type = SentenceHead

    def __init__(self, checkpoint: TextCheckpoint, settings: EncodingSettings) -> None:
        self.checkpoint = checkpoint
        self.settings = settings
        self.max_length = settings.max_length
        self._head = self.head_type(checkpoint, settings.truncate_dim)
        stated = checkpoint.files.read_json("sentence_bert_config.json", {})
        self._lower_case = stated.get("do_lower_case", False)

    def __reduce__(self) -> tuple[type[Self], tuple[TextCheckpoint, EncodingSettings]]:
        return type(self), (self.checkpoint, self.settings)

    def reference(self) -> Reference:
        name, revision = self.checkpoint.files.name, self.checkpoint.revision
        settings = asdict(self.settings) | {"dense_options": True}  # `restore_encoder` reads it
        return {"kind": "transformer", "name": name, "revision": revision} | settings

    def _identity(self, variant: str) -> str:
        return super()._identity(f"{variant} in {number_format(self.settings.precision)}")

    @cached_property
    def _network(self) -> "Network":
        from keras_zoo_core.encoders.network import load_network

        return load_network(self.checkpoint, number_format(self.settings.precision))

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        tokenizer = Tokenizer.from_file(str(self.checkpoint.files.path("tokenizer.json")))
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return tokenizer

    @cached_property
    def special_ids(self) -> tuple[int, int]:
        """The ids that open and close every sequence."""
        opening, closing = self._tokenizer.encode("").ids
        return opening, closing

    @property
    def mask_id(self) -> int:
        """The id of the blank that the model learned to fill in."""
        for token in "<mask>", "[MASK]":
            if (found := self._tokenizer.token_to_id(token)) is not None:
                return found
        raise ValueError(
            f"`encoder` must have a mask token. Received: {self.checkpoint.files.name!r}, whose "
            "tokenizer has neither <mask> nor [MASK]."
        )

    def pieces(self, texts: Iterable[str]) -> list[list[int]]:
        """Each text's token ids, whole, without the prefix or special tokens."""
        texts = [text.strip() for text in as_texts(texts, "texts")]
        if self._lower_case:
            texts = [text.lower() for text in texts]
        encodings = self._tokenizer.encode_batch_fast(texts, add_special_tokens=False)
        return [encoding.ids for encoding in encodings]

    def _openings(self, texts: list[str]) -> list[list[int]]:
        """At least `max_length` pieces of each text, without tokenising all of a long one."""
        cut = _CHARACTERS_PER_TOKEN * (self.max_length + _MARGIN)
        pieces = self.pieces([text[:cut] for text in texts])
        for row, text in enumerate(texts):
            if len(text) > cut and len(pieces[row]) < self.max_length + _MARGIN:
                pieces[row] = self.pieces([text])[0]
        return pieces

    @cached_property
    def _prefix_length(self) -> int:
        return len(self.pieces([self.settings.prefix])[0])

    def _windows(
        self, texts: Iterable[str], length: int, max_windows: int
    ) -> list[list[list[int]]]:
        """Each text's windows of token ids, each with the prefix and the special tokens."""
        opening, closing = self.special_ids
        length, lead = min(length, self.max_length), self._prefix_length
        if length <= lead + 2 or max_windows < 1:
            raise ValueError(
                f"No text fits in {max_windows} windows of {length} tokens, of which the prefix "
                f"and the special tokens take {lead + 2}."
            )
        texts = [self.settings.prefix + text for text in as_texts(texts, "texts")]
        return [
            [
                [opening, *pieces[:lead], *ids, closing]
                for ids in split_windows(pieces[lead:], length - lead - 2, max_windows)
            ]
            for pieces in (self._openings(texts) if max_windows == 1 else self.pieces(texts))
        ]

    def _pooled(self, sequences: list[list[int]], with_middle: bool) -> np.ndarray:
        """Each sequence's pooled top states, after the mean of its middle ones if asked for."""
        leaves_out = self._prefix_length and not self._head.pools_prefix
        skipped = 1 + self._prefix_length if leaves_out else 0

        def pool(middle: np.ndarray, top: np.ndarray) -> np.ndarray:
            pooled = self._head.pool(top[skipped:])
            return np.concatenate([middle.mean(0), pooled]) if with_middle else pooled

        depth, first_only = self.checkpoint.depth, self._head.reads_first_only and not skipped
        return np.stack(self._network.run(sequences, (depth // 2, depth), pool, first_only))

    def layer_states(
        self,
        sequences: Sequence[Sequence[int]],
        layer: int,
        keep: bool = False,
        verbose: bool = False,
    ) -> list[np.ndarray]:
        """For each sequence of token ids, its states after `layer` blocks: (tokens, width).

        They are large, so they go into the cache only with `keep`.
        """
        require_choice(layer, range(self.checkpoint.depth + 1), "layer")

        def compute(keys: list[str]) -> list[np.ndarray]:
            return self._network.run(
                [json.loads(key) for key in keys], (layer,), np.ndarray.flatten
            )

        keys = [json.dumps([int(token) for token in ids]) for ids in sequences]
        states = self._once(keys, compute, f"layer {layer}", verbose, keep)
        return [flat.reshape(-1, self.checkpoint.width) for flat in states]

    def _compute(self, texts: list[str]) -> np.ndarray:
        return self._head.finish(self._pooled(self.tokenize(texts), with_middle=False))

    def encode_documents(
        self, texts: Iterable[str], window: int = 128, max_windows: int = 3, verbose: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return sentence vectors, and the mean token state halfway up the network.

        Where `encode` reads a long text's opening, this averages up to `max_windows` windows of
        `window` tokens, spread evenly from the first token to the last.
        """
        width = self.checkpoint.width

        def compute(texts: list[str]) -> np.ndarray:
            windows = self._windows(texts, window, max_windows)
            pooled = self._pooled([ids for text in windows for ids in text], with_middle=True)
            means = mean_of_each(pooled, windows)
            return np.hstack([means[:, :width], self._head.finish(means[:, width:])])

        both = self._encode_once(texts, compute, f"{max_windows} x {window}", verbose)
        return both[:, width:], both[:, :width]

    def tokenize(self, texts: Iterable[str]) -> list[list[int]]:
        """Each text's token ids, special tokens included, cut at `max_length`."""
        return [windows[0] for windows in self._windows(texts, self.max_length, 1)]

    def token_vectors(self, texts: Iterable[str]) -> list[np.ndarray]:
        """For each text, the last layer's states: (tokens, width), special tokens included."""
        texts = as_texts(texts, "texts")
        distinct = list(dict.fromkeys(texts))
        computed = self._network.run(self.tokenize(distinct), (self.checkpoint.depth,), np.copy)
        states = dict(zip(distinct, computed, strict=True))
        return [states[text] for text in texts]

    def random_texts(self, lengths: Sequence[int]) -> list[str]:
        """Meaningless texts of so many random pieces, the common ones more often. Fixed."""
        size = self._tokenizer.get_vocab_size()
        odds = 1 / (np.arange(size) + 1000.0)
        ids = np.random.RandomState(0).choice(size, 4 * sum(lengths), p=odds / odds.sum())
        decoded = (self._tokenizer.decode([piece]).strip("# ") for piece in ids)
        pieces = (piece for piece in decoded if len(piece) > 2 and not piece.startswith("["))
        return [" ".join(islice(pieces, length)) for length in lengths]

    def word_vectors(self, words: Iterable[str]) -> np.ndarray:
        """For each word, the mean of its pieces' rows in the token table: (words, width)."""
        rows_of = self.checkpoint.weights().token_rows
        vectors = [rows_of(ids).sum(0) / max(len(ids), 1) for ids in self.pieces(words)]
        return np.array(vectors, np.float32).reshape(-1, self.checkpoint.width)
