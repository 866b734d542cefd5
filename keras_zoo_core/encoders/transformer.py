"""Sentence and token vectors from a BERT-family checkpoint."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
from tokenizers import Tokenizer

from keras_zoo_core.checks import as_texts
from keras_zoo_core.encoders.base import TextEncoder
from keras_zoo_core.encoders.batching import Batch, pack, split_windows
from keras_zoo_core.encoders.checkpoint import Checkpoint
from keras_zoo_core.encoders.pooling import SentenceHead

if TYPE_CHECKING:
    from keras_zoo_core.encoders.network import TransformerNetwork

# A second batch keeps the cores busy between the first one's matrix products.
_BATCHES_AT_ONCE = 2


class TransformerEncoder(TextEncoder):
    """A frozen BERT, DistilBERT, RoBERTa or XLM-R model. Get one from `load_encoder`.

    The tokenizer and weights load on first use, so texts that are all cached need neither.
    """

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint
        settings = checkpoint.read_json("sentence_bert_config.json", {})
        limit = checkpoint.architecture["max_length"]
        self.max_length = min(settings.get("max_seq_length") or limit, limit)
        self._lower_case = settings.get("do_lower_case", False)
        self._graphs: dict[bool, Callable[..., Any]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.checkpoint,)

    def reference(self) -> dict[str, Any]:
        checkpoint = self.checkpoint
        return {"kind": "transformer", "name": checkpoint.name, "revision": checkpoint.revision}

    def new_network(self) -> "TransformerNetwork":
        """A private copy of the network, to fine-tune."""
        from keras_zoo_core.encoders.network import TransformerNetwork

        return TransformerNetwork.from_checkpoint(self.checkpoint)

    @cached_property
    def network(self) -> "TransformerNetwork":
        """The network that this encoder runs. It is shared: do not train it."""
        return self.new_network()

    def _forward(self, xla: bool) -> Callable[..., Any]:
        from keras_zoo_core.encoders.network import frozen_forward

        if xla not in self._graphs:
            self._graphs[xla] = frozen_forward(self.network, xla)
        return self._graphs[xla]

    @cached_property
    def _head(self) -> SentenceHead:
        return SentenceHead(self.checkpoint)

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        tokenizer = Tokenizer.from_file(str(self.checkpoint.folder / "tokenizer.json"))
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return tokenizer

    def _pieces(self, texts: Any) -> list[list[int]]:
        texts = [text.strip() for text in as_texts(texts, "texts")]
        if self._lower_case:
            texts = [text.lower() for text in texts]
        encodings = self._tokenizer.encode_batch_fast(texts, add_special_tokens=False)
        return [encoding.ids for encoding in encodings]

    def _windows(self, texts: Any, length: int, max_windows: int) -> list[list[list[int]]]:
        opening, closing = self._tokenizer.encode("").ids
        size = min(length, self.max_length) - 2
        return [
            [[opening, *ids, closing] for ids in split_windows(pieces, size, max_windows)]
            for pieces in self._pieces(texts)
        ]

    def _run(self, sequences: list[list[int]], reduce: Callable[..., Any]) -> list[Any]:
        """`reduce(middle_states, top_states)` for each sequence."""
        results: list[Any] = [None] * len(sequences)

        def run(batch: Batch, forward: Callable[..., Any]) -> None:
            depths = [states.numpy() for states in forward(batch.ids, batch.positions, batch.mask)]
            for index, place in batch.places.items():
                results[index] = reduce(*(states[place] for states in depths))

        # XLA is a quarter faster but compiles for each shape, so it takes the full batches only.
        jobs = [(batch, self._forward(xla=batch.is_full)) for batch in pack(sequences)]
        with ThreadPoolExecutor(_BATCHES_AT_ONCE) as pool:
            list(pool.map(lambda job: run(*job), jobs))
        return results

    def _compute(self, texts: list[str]) -> np.ndarray:
        pooled = self._run(self.tokenize(texts), lambda _, top: self._head.pool(top))
        return self._head.finish(np.stack(pooled))

    def encode_documents(
        self, texts: Any, window: int = 128, max_windows: int = 3, verbose: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return sentence vectors, and the mean token state halfway up the network.

        Where `encode` reads a long text's opening, this averages up to `max_windows` windows of
        `window` tokens, spread evenly from the first token to the last.
        """
        width = self.checkpoint.architecture["hidden_dim"]

        def pool(middle: np.ndarray, top: np.ndarray) -> np.ndarray:
            return np.concatenate([middle.mean(0), self._head.pool(top)])

        def compute(texts: list[str]) -> np.ndarray:
            windows = self._windows(texts, window, max_windows)
            pooled = np.stack(self._run([ids for text in windows for ids in text], pool))
            counts = np.array([len(text) for text in windows])
            means = np.add.reduceat(pooled, np.cumsum(counts) - counts) / counts[:, None]
            return np.hstack([means[:, :width], self._head.finish(means[:, width:])])

        both = self._encode_once(texts, compute, f"{max_windows} x {window}", verbose)
        return both[:, width:], both[:, :width]

    def tokenize(self, texts: Any) -> list[list[int]]:
        """Each text's token ids, special tokens included, cut at `max_length`."""
        return [windows[0] for windows in self._windows(texts, self.max_length, 1)]

    def token_vectors(self, texts: Any) -> list[np.ndarray]:
        """For each text, the last layer's states: (tokens, width), special tokens included."""
        texts = as_texts(texts, "texts")
        distinct = list(dict.fromkeys(texts))
        computed = self._run(self.tokenize(distinct), lambda _, top: top.copy())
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

    @cached_property
    def _token_table(self) -> np.ndarray:
        return self.checkpoint.weights()["embeddings.word_embeddings.weight"]

    def word_vectors(self, words: Any) -> np.ndarray:
        """For each word, the mean of its pieces' rows in the token table: (words, width)."""
        table = self._token_table
        vectors = [table[ids].sum(0) / max(len(ids), 1) for ids in self._pieces(words)]
        return np.array(vectors, np.float32).reshape(-1, table.shape[1])
