"""The models that have a loop of their own, against Keras's `fit` and `evaluate`."""

from functools import partial

import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_mvae import MVAE
from keras_sal import SALModel
from tests.contract.zoo import GROUPS, ROWS, VECTORS, Y, compiled, fit, flat, halves, mvae

WEIGHTS = np.linspace(0.2, 3, ROWS, dtype="float32")
each_kind = pytest.mark.parametrize("kind", [MVAE, SALModel])


def make(kind, **options):
    """Without noise, SAL's last phase is Keras's own training of a model with a frozen half."""
    if issubclass(kind, MVAE):
        return compiled(mvae(kind), **options)
    return compiled(kind(*halves(), trained=True, noise_scale=0), **options)


def under_keras(kind, **options):
    model = make(kind, run_eagerly=True, **options)
    if isinstance(model, SALModel):
        model.representation.trainable = False
    model.evaluate = partial(keras.Model.evaluate, model)
    return model


def assert_same(model, other):
    np.testing.assert_allclose(flat(model.get_weights()), flat(other.get_weights()), atol=1e-5)


def assert_same_logs(logs, expected):
    assert logs.keys() - {"active_units"} == expected.keys()
    # The evidence is estimated with noise that the last digits of the weights decide.
    for name in expected.keys() - {"val_elbo"}:
        np.testing.assert_allclose(logs[name], expected[name], rtol=1e-4, err_msg=name)


def measures(kind):
    if kind is MVAE:
        metrics = {"metrics": {"text": ["mae"]}, "weighted_metrics": {"sound": ["mse"]}}
        return metrics | {"loss_weights": {"text": 0.5}}
    return {"metrics": ["mae", "accuracy"], "weighted_metrics": ["mse"], "loss_weights": 0.5}


@each_kind
@pytest.mark.parametrize(
    "arguments",
    [
        {
            "sample_weight": WEIGHTS,
            "validation_split": 0.25,
            "validation_freq": 2,
            "batch_size": 10,
        },
        {
            "class_weight": {0: 0.5, 1: 3.0},
            "initial_epoch": 1,
            "steps_per_epoch": 2,
            "batch_size": 4,
            "validation_data": (VECTORS, Y, WEIGHTS),
            "validation_batch_size": 5,
            "validation_steps": 2,
            "validation_freq": [3],
        },
    ],
    ids=["weights and a split", "classes and steps"],
)
def test_fit_means_what_it_means_in_keras(kind, arguments):
    ours, stock = make(kind, **measures(kind)), under_keras(kind, **measures(kind))
    arguments = arguments | {"y": Y, "epochs": 3, "shuffle": False, "verbose": 0}
    history, expected = (
        fit(ours, VECTORS, **arguments),
        keras.Model.fit(stock, VECTORS, **arguments),
    )
    assert history.epoch == expected.epoch and ours.history is history
    assert_same_logs(history.history, expected.history)
    assert_same(ours, stock)


@each_kind
def test_evaluate_and_the_batch_methods_agree_with_fit(kind):
    model, stock = (
        make(kind, run_eagerly=True, **measures(kind)),
        under_keras(kind, **measures(kind)),
    )
    data = {"x": VECTORS, "y": Y, "sample_weight": WEIGHTS}
    scores = model.evaluate(**data, return_dict=True, verbose=0)
    assert scores == pytest.approx(model.test_on_batch(**data, return_dict=True), rel=1e-5)
    assert model.evaluate(**data, verbose=0) == pytest.approx(model.test_on_batch(**data), rel=1e-5)
    predicted = model.predict(VECTORS, batch_size=5, verbose=0)
    np.testing.assert_allclose(flat(predicted), flat(model.predict_on_batch(VECTORS)), atol=1e-6)
    beyond = model.evaluate(**data, batch_size=ROWS - 1, steps=3, return_dict=True, verbose=0)
    assert beyond["loss"] == pytest.approx(scores["loss"], rel=1e-5), "no row counts twice"
    logs = stock.train_on_batch(**data, return_dict=True)
    history = fit(model, **data, shuffle=False).history
    assert_same_logs({name: values[0] for name, values in history.items()}, logs)
    assert_same(model, stock)
    model.evaluate(**data, verbose=0)
    assert model.history.history == history, "evaluating leaves the last fit's history"


@each_kind
def test_eager_and_compiled_runs_give_the_same(kind):
    ran_eagerly, models = [], []

    class Watched(kind):
        def train_step(self, data):
            in_xla = tf.__internal__.get_enclosing_xla_context() is not None
            ran_eagerly.append((tf.executing_eagerly(), in_xla))
            return super().train_step(data)

    for options in {}, {"run_eagerly": True}, {"jit_compile": True}:
        models.append(make(Watched, optimizer=keras.optimizers.SGD(0.005), **options))
        fit(models[-1], VECTORS, batch_size=12, shuffle=False)
    assert ran_eagerly == [(False, False), (True, False), (True, False), (False, True)]
    assert_same(models[0], models[1])
    # XLA draws other random numbers from the same seed.
    tolerance = 0.05 if kind is MVAE else 1e-5
    np.testing.assert_allclose(*(flat(m.get_weights()) for m in models[::2]), atol=tolerance)


@each_kind
def test_a_subclass_is_honoured(kind):
    class Changed(kind):
        def call(self, inputs, training=False):
            outputs = super().call(inputs | {"text": -inputs["text"]}, training=training)
            return keras.tree.map_structure(lambda output: output / 2, outputs)

        def compute_loss(self, x, y, y_pred, sample_weight=None):
            extra = keras.ops.mean(x["sound"][:, :1] * keras.tree.flatten(y_pred)[0])
            return super().compute_loss(x, y, y_pred, sample_weight) + 5 * extra

        def train_step(self, data):
            return super().train_step(data) | {"rows": tf.shape(data[0]["text"])[0]}

    ours, stock, plain = make(Changed), under_keras(Changed), make(kind, run_eagerly=True)
    arguments = {"y": Y, "batch_size": 10, "shuffle": False, "verbose": 0}
    history, expected = (
        fit(ours, VECTORS, **arguments),
        keras.Model.fit(stock, VECTORS, **arguments),
    )
    assert history.history["rows"] == [4]
    assert_same_logs(history.history, expected.history)
    assert_same(ours, stock)
    assert history.history["loss"] != pytest.approx(
        fit(plain, VECTORS, **arguments).history["loss"]
    )


class Batches(keras.utils.PyDataset):
    def __len__(self):
        return 2

    def __getitem__(self, index):
        return keras.tree.map_structure(lambda a: a[12 * index :][:12], self.parts)


@each_kind
def test_streams_train_as_arrays_do(kind):
    batches, options = Batches(), {"epochs": 1, "shuffle": False, "verbose": 0}
    batches.parts = (VECTORS, Y, GROUPS)[: 2 if kind is MVAE else 3]
    endless = tf.data.Dataset.from_tensor_slices(batches.parts).batch(12).repeat()
    expected, first, second = (make(kind, run_eagerly=True) for _ in range(3))
    fit(expected, VECTORS, batch_size=12, **options)
    first.fit(batches, **options)
    second.fit(endless, steps_per_epoch=2, **options)
    assert_same(first, expected)
    assert_same(second, expected)
    with pytest.raises(ValueError, match="cannot be a generator"):
        first.fit(iter(batches))


@each_kind
def test_verbose_prints_lines_to_a_log_and_bars_to_a_terminal(kind, capsys, monkeypatch):
    run = partial(fit, make(kind, run_eagerly=True), VECTORS)
    run(verbose=0)
    assert capsys.readouterr().out == ""
    run(verbose="auto")
    assert capsys.readouterr().out.startswith("1/1 - ")
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    run(verbose="auto")
    assert "━" in capsys.readouterr().out
