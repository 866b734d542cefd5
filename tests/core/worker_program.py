"""What every worker runs: python -m tests.core.worker_program FOLDER [EPOCH_TO_DIE_AT]."""

import json
import os
import signal
import sys
from pathlib import Path

import keras
import numpy as np

from keras_zoo_core.saving import save_state
from keras_zoo_core.training import (
    resolve_strategy,
    resumable,
    sum_across_workers,
    train,
    worker_position,
)


def run(strategy, folder, die_at=None):
    strategy = resolve_strategy(strategy)
    index, count = worker_position(strategy)
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(17, 3)), rng.normal(size=(17, 1))
    keras.utils.set_random_seed(0)
    with strategy.scope():
        hidden = keras.layers.Dense(4, "tanh", kernel_regularizer="l2")
        model = keras.Sequential([keras.Input((3,)), hidden, keras.layers.Dense(1)])
    epochs = []

    def die(logs):
        if epochs[-1] == die_at and index == 1:
            os.kill(os.getpid(), signal.SIGKILL)

    def loss_fn(batch, training):
        predicted = model(batch[0])
        loss = keras.ops.square(predicted - batch[1])
        return {"loss": loss, "y_true": batch[1], "y_pred": predicted}

    with resumable(folder / "checkpoints"):
        history = train(
            loss_fn,
            model.trainable_weights,
            (x, y),
            optimizer=keras.optimizers.Adam(0.05, global_clipnorm=0.5),
            model=model,
            metrics=[keras.metrics.MeanAbsoluteError(name="mae")],
            validation_data=(x[:5], y[:5]),
            epochs=4,
            batch_size=8,
            seed=0,
            callbacks=[
                keras.callbacks.LambdaCallback(
                    on_epoch_begin=lambda epoch, logs: epochs.append(epoch), on_test_begin=die
                ),
                keras.callbacks.CSVLogger(folder / "log.csv"),
            ],
        )
    save_state(folder / "model.keras", "test", {"weights": model.get_weights()})
    return {
        "weights": np.concatenate([weight.ravel() for weight in model.get_weights()]).tolist(),
        "history": history.history,
        "epochs": epochs,
        "sum": sum_across_workers(x[index::count].sum(axis=0), strategy).tolist(),
    }


if __name__ == "__main__":
    print(json.dumps(run("multi_worker", Path(sys.argv[1]), *map(int, sys.argv[2:]))))
