"""What the tests of several devices run. Devices must be set up before TensorFlow starts."""

import json
import os
import signal

import keras
import numpy as np
import pytest
import tensorflow as tf
from sklearn.base import clone

from keras_mvae import MVAE, OneClassTextClassifier, VAEBottleneck
from keras_sal import SALModel, SentimentClassifier
from keras_zoo_core.saving import save_state
from keras_zoo_core.training import describe_devices, resolve_strategy, resumable, train
from tests.contract.zoo import flat
from tests.mvae.corpus import others, texts
from tests.sal.made_up import arrays, halves, utterances

RNG = np.random.default_rng(0)
X, Y, WEIGHTS = RNG.normal(size=(21, 3)), RNG.normal(size=(21, 1)), RNG.uniform(size=21)


class MeanPenalty(keras.layers.Layer):
    def call(self, x):
        self.add_loss(keras.ops.mean(keras.ops.square(x)))
        return x


def regression(strategy, middle, data, optimizer, **options):
    """The weights and the history. The first layer is left out of the variables."""
    keras.utils.set_random_seed(0)
    with resolve_strategy(strategy).scope():
        frozen, first = keras.layers.Dense(3), keras.layers.Dense(4, kernel_regularizer="l2")
        layers = [keras.Input((3,)), frozen, first, middle(), keras.layers.Dense(1)]
        model = keras.Sequential(layers)
    before = flat(frozen.get_weights())

    def loss_fn(batch, training):
        predicted = model(batch[0], training=training)
        loss = keras.ops.square(predicted - batch[1])
        return {"loss": loss, "sample_weight": batch[2], "y_true": batch[1], "y_pred": predicted}

    options |= {"optimizer": optimizer, "model": model, "epochs": 4, "batch_size": 8, "seed": 1}
    metrics = [keras.metrics.MeanAbsoluteError(name="mae")]
    logs = train(loss_fn, model.trainable_weights[2:], data, metrics=metrics, **options).history
    assert (flat(frozen.get_weights()) == before).all() and logs["loss"][0] != logs["loss"][-1]
    return flat([model.get_weights(), logs])


def uneven_batch_with_clipping(strategy, **options):
    optimizer = keras.optimizers.Adam(0.05, global_clipnorm=0.5)
    return regression(strategy, MeanPenalty, (X, Y, WEIGHTS), optimizer, **options)


def empty_replica_with_batch_statistics(strategy):
    data = tf.data.Dataset.from_tensor_slices((X, Y, WEIGHTS)).take(17).batch(8)
    return regression(
        strategy, lambda: keras.layers.BatchNormalization(synchronized=True), data, "sgd"
    )


def mvae(strategy):
    with resolve_strategy(strategy).scope():
        model = MVAE({"a": 3, "b": 1}, (), 2, variational=False, seed=0)
    model.compile("sgd")
    logs = model.fit({"a": X, "b": Y}, epochs=2, batch_size=10, verbose=0).history
    return flat([model.get_weights(), logs])


def sal(strategy):
    x, y, groups = arrays(rows=49)  # the last batch has one row, so one replica gets none
    with resolve_strategy(strategy).scope():
        model = SALModel(*halves(), noise_scale=0, trained=True, max_cache_bytes=0, seed=0)
    model.compile("sgd", "binary_crossentropy", metrics=["accuracy"])
    dataset = tf.data.Dataset.from_tensor_slices((x, y, groups)).batch(16)
    logs = model.fit(dataset, epochs=2, verbose=0).history
    return flat([model.speaker_effects_, model.get_weights(), logs])


def classifier(strategy):
    table = utterances().drop(columns="text")
    model = clone(SentimentClassifier(strategy=resolve_strategy(strategy)))
    return model.fit(table).predict_proba(table)


CASES = uneven_batch_with_clipping, empty_replica_with_batch_statistics, mvae, sal, classifier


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
    return table.embeddings.numpy() != 0


def draws(strategy, make):
    with strategy.scope():
        layer = make()
        layer.build((None, 2))
    results = strategy.run(lambda: layer(np.ones((3, 2), "float32"), training=True))
    return np.array(strategy.experimental_local_results(results))


def finder(strategy):
    model = clone(OneClassTextClassifier("fast", epochs=2, strategy=strategy)).fit(texts(0, 33))
    return model.mvae_.trainer.strategy is strategy, np.mean(model.predict(others(50)) < 0)


def on_two_devices():
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_visible_devices([], "GPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    mirrored = resolve_strategy("mirrored")
    with pytest.raises(ValueError, match=r"inside `with strategy.scope\(\):`"):
        train(lambda rows, _: rows, [keras.Variable(0.0)], X, optimizer="sgd", strategy=mirrored)
    return {case: case(mirrored) for case in CASES} | {
        "devices": describe_devices(mirrored),
        "finder": finder(mirrored),
        "dropout": dropout_masks(mirrored, through_model=True),
        "dropout control": dropout_masks(mirrored, through_model=False),
        "noise": draws(mirrored, lambda: VAEBottleneck(2, seed=0)),
        "noise control": draws(mirrored, lambda: keras.layers.GaussianNoise(1.0, seed=0)),
    }


def as_worker(addresses, index, folder, die_at=None):
    task = {"type": "worker", "index": index}
    os.environ["TF_CONFIG"] = json.dumps({"cluster": {"worker": addresses}, "task": task})
    strategy, epochs = resolve_strategy("multi_worker"), []

    def die(epoch, logs):
        if epoch == die_at and index == 1:
            os.kill(os.getpid(), signal.SIGKILL)

    callbacks = [
        keras.callbacks.LambdaCallback(lambda epoch, logs: epochs.append(epoch), die),
        keras.callbacks.CSVLogger(folder / "log.csv"),
    ]
    with resumable(folder / "checkpoints"):
        resumed = uneven_batch_with_clipping(strategy, callbacks=callbacks)
    save_state(folder / "model.keras", "test", {"weights": resumed})
    found = {"epochs": epochs, "devices": describe_devices(strategy)}
    return found | {uneven_batch_with_clipping: resumed, sal: sal(strategy)}
