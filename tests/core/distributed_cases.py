"""Runs in a process of its own, because logical devices must be set before TensorFlow starts.

Prints one JSON object with what each case gave on one device and on two.
"""

import json

import keras
import numpy as np
import tensorflow as tf

from keras_zoo_core.noise import replica_normal
from keras_zoo_core.training import resolve_strategy, train


class MeanPenalty(keras.layers.Layer):
    def call(self, x):
        self.add_loss(keras.ops.mean(keras.ops.square(x)))
        return x


def flat(variables):
    return np.concatenate([np.ravel(variable.numpy()) for variable in variables]).tolist()


def fit(strategy, *, rows, middle=MeanPenalty, stream=False, **optimizer_options):
    """Batches of 8: 21 rows end in an uneven batch, 17 leave a replica with nothing."""
    rng = np.random.default_rng(0)
    x, y, weights = rng.normal(size=(rows, 3)), rng.normal(size=(rows, 1)), rng.uniform(size=rows)
    keras.utils.set_random_seed(0)
    with resolve_strategy(strategy).scope():
        frozen, first = keras.layers.Dense(3), keras.layers.Dense(4, kernel_regularizer="l2")
        model = keras.Sequential(
            [keras.Input((3,)), frozen, first, middle(), keras.layers.Dense(1)]
        )
    before = flat(frozen.weights)

    def loss_fn(batch, training):
        predicted = model(batch[0], training=training)
        loss = keras.ops.square(predicted - batch[1])
        return {"loss": loss, "sample_weight": batch[2], "y_true": batch[1], "y_pred": predicted}

    data = (x, y, weights)
    history = train(
        loss_fn,
        model.trainable_weights[2:],
        tf.data.Dataset.from_tensor_slices(data).batch(8) if stream else data,
        optimizer=keras.optimizers.SGD(0.05, momentum=0.5, **optimizer_options),
        model=model,
        metrics=[keras.metrics.MeanAbsoluteError(name="mae")],
        epochs=3,
        batch_size=8,
        seed=1,
    )
    return {
        "weights": flat(model.weights),
        "history": history.history,
        "frozen_unchanged": flat(frozen.weights) == before,
    }


def dropout_masks(strategy, *, through_model):
    """Row i alone moves row i of the table, by its mask, and each replica holds one row."""
    with strategy.scope():
        table = keras.layers.Embedding(2, 64, embeddings_initializer="zeros")
        model = keras.Sequential([keras.Input((), dtype="int32"), table, keras.layers.Dropout(0.5)])
    train(
        lambda rows, training: keras.ops.sum(model(rows, training=training), axis=1),
        model.trainable_weights,
        np.arange(2),
        optimizer="sgd",
        model=model if through_model else None,
    )
    return (table.embeddings.numpy() != 0).tolist()


def draws(strategy, draw):
    with strategy.scope():
        generator = keras.random.SeedGenerator(0)
    results = tf.function(lambda: strategy.run(lambda: draw((4,), generator)))()
    return [result.numpy().tolist() for result in strategy.experimental_local_results(results)]


CASES = {
    "uneven batch": {"rows": 21},
    "empty replica, streamed": {"rows": 17, "stream": True},
    "global_clipnorm": {"rows": 17, "global_clipnorm": 0.1},
    "synchronised BatchNormalization": {
        "rows": 17,
        "middle": lambda: keras.layers.BatchNormalization(synchronized=True),
    },
}

if __name__ == "__main__":
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_visible_devices([], "GPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    mirrored = resolve_strategy("mirrored")
    results = {name: [fit(None, **case), fit(mirrored, **case)] for name, case in CASES.items()}
    results["replicas"] = mirrored.num_replicas_in_sync
    results["BatchNormalization"] = fit(mirrored, rows=17, middle=keras.layers.BatchNormalization)
    results["dropout"] = dropout_masks(mirrored, through_model=True)
    results["dropout control"] = dropout_masks(mirrored, through_model=False)
    results["noise"] = draws(mirrored, replica_normal)
    results["noise control"] = draws(
        mirrored, lambda shape, seed: keras.random.normal(shape, seed=seed)
    )
    try:
        train(
            lambda batch, training: batch,
            [keras.Variable(0.0)],
            np.ones(2),
            optimizer="sgd",
            strategy=mirrored,
        )
    except ValueError as error:
        results["outside the scope"] = str(error)
    print(json.dumps(results))
