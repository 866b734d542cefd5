"""The paper's recipe: its CNN, squared error, and Eq. 1 and 2 as printed."""

import sys
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import keras
import numpy as np
from scipy.fft import idct

from keras_sal.data.schema import Values, five_windows
from keras_sal.data.word_vectors import look_up
from keras_sal.estimators.presets.base import Inputs, Preset, Stored, traced
from keras_sal.estimators.task import SentimentTraining
from keras_sal.networks.cnn import paper_cnn
from keras_sal.networks.sal.model import SALModel
from keras_zoo_core.standardizing import scaling_of
from keras_zoo_core.training import FusedAdam
from keras_zoo_core.training.arguments import take_rows
from keras_zoo_core.words import split_words

MAX_WORDS = 60
WORD_WIDTH = 300
BATCH_SIZE = 50
MAX_EPOCHS = 50
# The paper gives neither sigma nor lambda.
GRID = [
    {"noise_scale": [1.0], "l1_strength": [0.0]},
    {"noise_scale": [3.0], "l1_strength": [0.0, 2.0]},
]
_ROWS_AT_ONCE = 128


class PaperPreset(Preset):
    pooling = staticmethod(five_windows)
    shapes: dict[str, tuple[int, ...]]
    weights: list[list[np.ndarray]]  # the representation's and the head's
    word_projection: np.ndarray | None = None

    def inputs(self, values: dict[str, Values], verbose: int = 0) -> Inputs:
        return next(self._batches(values, rows_at_once=sys.maxsize))

    def _batches(self, values: dict[str, Values], rows_at_once: int) -> Iterator[Inputs]:
        arrays = {name: value for name, value in values.items() if not isinstance(value, list)}
        if "text" in values:
            table, positions = self._words(list(values["text"]))
            arrays = {"text": positions} | arrays
        for start in range(0, len(next(iter(values.values()))), rows_at_once):
            batch = {name: array[start : start + rows_at_once] for name, array in arrays.items()}
            yield batch | {"text": table[batch["text"]]} if "text" in values else batch

    @cached_property
    def _forward(self) -> Callable[[Inputs], np.ndarray]:
        return traced(self.network)

    def split_words(self, texts: list[str]) -> list[list[str]]:
        return split_words(texts, joiners="'’-")

    def scores(self, values: dict[str, Values], verbose: int = 0) -> np.ndarray:
        # A row of word vectors is large, so only a few are laid out at a time.
        batches = self._batches(values, _ROWS_AT_ONCE)
        predicted = np.concatenate([self._forward(batch) for batch in batches])
        if not self.task.classes:
            return (predicted - self.task.mean) / self.task.scale
        logs = np.log(np.maximum([predicted, 1 - predicted], 1e-30))
        return logs[0] - logs[1] if self.task.classes == 2 else logs[0]

    def _words(self, texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """A table of word vectors whose first row is padding, and each text's rows in it."""
        index: dict[str, int] = {}
        positions = np.zeros((len(texts), MAX_WORDS), np.int32)
        for row, every_word in zip(positions, self.split_words(texts), strict=True):
            words = every_word[:MAX_WORDS]
            row[: len(words)] = [index.setdefault(word, len(index) + 1) for word in words]
        vectors = look_up(list(index) or ["a"], self.sources.word_vectors, self.sources.encoder)
        if self.word_projection is None:
            self.word_projection = _word_projection(vectors)
        projection = self.word_projection
        if vectors.shape[1] != len(projection):
            raise ValueError(
                f"`word_vectors` must be {len(projection)} wide, as in training. Received: "
                f"{vectors.shape[1]}. Pass the same file."
            )
        return np.pad(vectors @ projection, [(1, 0), (0, 0)]), positions

    def pretrain(
        self, values: dict[str, Values], training: SentimentTraining
    ) -> tuple[SALModel, dict[str, Any]]:
        """The plain CNN, and the arguments for another phase on the same 80/20 split of rows."""
        inputs = self.inputs(values)
        order = np.random.default_rng(training.seed).permutation(len(training.targets))
        held_out, kept = np.split(order, [len(order) // 5])
        self.shapes = {name: array.shape[1:] for name, array in inputs.items()}
        with training.strategy.scope():
            halves = self._cnn(training.seed)
            model = SALModel(*halves, adjust_for_label=False, seed=training.seed, dtype="float32")
            # Adam moves each weight by about its rate, so a wide layer needs a smaller one.
            rate = min(1e-3, 5 / model.head.inputs[0].shape[1])
            model.compile(FusedAdam(rate), "mean_squared_error")
        for name in inputs.keys() - {"text"}:
            scaling = scaling_of(inputs[name])
            model.representation.get_layer(f"{name}_scaling").set_weights(scaling)
            # SALModel refuses NaN. The network reads a missing row as the mean anyway.
            inputs[name] = np.where(np.isnan(inputs[name]), scaling[0], inputs[name])
        stopping = keras.callbacks.EarlyStopping(
            min_delta=0.002, patience=2, restore_best_weights=True
        )
        phase: dict[str, Any] = {
            "x": take_rows(inputs, kept),
            "y": training.targets[kept],
            "groups": training.speakers[kept],
            "validation_data": (take_rows(inputs, held_out), training.targets[held_out]),
            "epochs": MAX_EPOCHS,
            "batch_size": BATCH_SIZE,
            "callbacks": [stopping, *training.callbacks],
            "verbose": training.verbose,
        }
        if np.ptp(training.weights):
            phase["sample_weight"] = training.weights[kept]
            phase["validation_data"] = (*phase["validation_data"], training.weights[held_out])
        model.pretrain(**phase)
        return model, phase

    def fit(self, values: dict[str, Values], training: SentimentTraining) -> None:
        model, phase = self.pretrain(values, training)
        if training.sal:
            model.tune(grid=GRID, **phase)
        self.keep(model, bool(training.sal))

    def keep(self, model: SALModel, with_sal: bool) -> None:
        """Predict with the weights that `model` has now."""
        noise = {"noise_scale": model.noise_scale * with_sal, "l1_strength": model.l1_strength}
        self.settings = {"fusion": {"cut": "second pooling", **noise}}
        self.weights = [model.representation.get_weights(), model.head.get_weights()]
        for derived in "network", "_forward":
            vars(self).pop(derived, None)

    def _cnn(self, seed: int) -> tuple[keras.Model, keras.Model]:
        outputs, activation = self.task.outputs, self.task.activation
        return paper_cnn(self.shapes, outputs, activation, seed=seed, dtype="float32")

    def build_network(self) -> keras.Model:
        representation, head = halves = self._cnn(seed=0)
        for half, weights in zip(halves, self.weights, strict=True):
            half.set_weights(weights)
        outputs = self.task.in_label_units(head(representation.output))
        return keras.Model(representation.input, outputs)

    def stored(self) -> Stored:
        names = "settings", "shapes", "weights", "word_projection"
        return {name: getattr(self, name) for name in names}

    def restore(self, stored: Stored) -> None:
        self.settings, self.weights = stored["settings"], stored["weights"]
        self.shapes = {name: tuple(shape) for name, shape in stored["shapes"].items()}
        self.word_projection = stored.get("word_projection")


def _word_projection(vectors: np.ndarray) -> np.ndarray:
    """Brings any word vectors to at most the paper's width, and to one scale.

    The CNN pools neighbouring dimensions, which loses least when neighbours are alike. So the
    vectors are rotated to put their main axes on the slowest waves across the width.
    """
    if not vectors.any():
        raise ValueError(
            "`word_vectors` must know some of the words in `text`. Received: none of them. "
            "Check that the file is for the same language."
        )
    axes = np.linalg.eigh(np.atleast_2d(np.cov(vectors.T, bias=True)))[1][:, ::-1][:, :WORD_WIDTH]
    # The CNN centres across the width, so the constant wave gets the least important axis.
    projection = idct(np.roll(axes, 1, axis=1), norm="ortho")
    return (projection / np.sqrt(np.mean((vectors @ projection) ** 2))).astype(np.float32)
