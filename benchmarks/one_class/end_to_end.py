"""The MVAE's encoder trained on the detection objective itself: the paper's future work."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_mvae import MVAE
from keras_mvae.modalities.featurizer import Views
from keras_mvae.modalities.scaling import Scaling
from keras_zoo_core.training import train

_STEPS, _BATCH_SIZE = 150, 64
Scorer = Callable[[Views], np.ndarray]


def _network(inputs: dict[str, np.ndarray]) -> MVAE:
    widths = {name: values.shape[1] for name, values in inputs.items()}
    return MVAE(widths, (64,), 16, "concatenate", activation="elu", projection_dim=64, seed=0)


def _train(loss: Callable[..., Any], variables: list[Any], data: Any, rows: int) -> None:
    epochs = max(1, _STEPS * _BATCH_SIZE // max(rows, _BATCH_SIZE))
    optimizer = keras.optimizers.AdamW(1e-3, weight_decay=0.1)
    train(loss, variables, data, optimizer=optimizer, epochs=epochs, batch_size=_BATCH_SIZE, seed=0)


def hypersphere(examples: Views) -> Scorer:
    """Deep SVDD: pull the latent means together; reconstruction keeps them from collapsing."""
    scaling = Scaling.standard(examples)
    inputs = scaling(examples)
    network = _network(inputs)
    centre = network.encode(inputs).mean(0)

    def loss(batch: Any, training: bool) -> Any:
        distance = ops.sum(ops.square(network.latent_mean(batch) - centre), axis=-1)
        return distance + 0.01 * network.row_losses(batch, training)["loss"]

    _train(loss, network.trainable_variables, inputs, len(examples["length"]))
    return lambda views: -np.square(network.encode(scaling(views)) - centre).sum(1)


def positive_unlabeled(examples: Views, pile: Views, share: float) -> Scorer:
    """The non-negative PU risk (Kiryo et al., 2017) on a linear head over the latent mean."""
    scaling = Scaling.standard(pile)
    unlabeled = scaling(pile)
    repeats = np.arange(len(pile["length"])) % len(examples["length"])
    positive = {name: values[repeats] for name, values in scaling(examples).items()}
    network, head = _network(unlabeled), keras.layers.Dense(1, kernel_initializer="zeros")
    head.build((None, network.latent_dim))

    def loss(batch: Any, training: bool) -> Any:
        of_positive, of_pile = (ops.sigmoid(head(network.latent_mean(x)))[:, 0] for x in batch)
        on_others = ops.abs(ops.mean(of_pile) - share * ops.mean(of_positive))
        return (
            share * (1 - of_positive)
            + on_others
            + 1e-4 * network.row_losses(batch[1], training)["loss"]
        )

    _train(loss, network.trainable_variables + head.weights, (positive, unlabeled), len(repeats))
    return lambda views: np.asarray(head(network.encode(scaling(views))))[:, 0]
