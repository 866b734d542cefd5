import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_sal import SALModel
from keras_zoo_core.training import resumable, train
from tests.contract.zoo import GROUPS, VECTORS, Y, compiled, flat, halves, mvae

ROWS = np.array([4.0, 4.0])


def fit(folder, crash_at=None, data=ROWS, callbacks=(), **options):
    """Halves the distance to 4 in each epoch. Returns the result and the epochs that it ran."""
    centre, epochs = keras.Variable(0.0), []

    def begin(epoch, logs):
        if epoch == crash_at:
            raise KeyboardInterrupt
        epochs.append(epoch)

    with resumable(folder):
        history = train(
            lambda rows, _: keras.ops.square(centre - rows),
            [centre],
            data,
            optimizer=keras.optimizers.SGD(0.25),
            callbacks=[keras.callbacks.LambdaCallback(on_epoch_begin=begin), *callbacks],
            **{"epochs": 3} | options,
        )
    return float(centre), history.history, epochs


def test_early_stopping_goes_on_as_if_unbroken_and_checkpoints_are_private(tmp_path):
    def run(name, crash_at=None):
        stopper = keras.callbacks.EarlyStopping(patience=3, restore_best_weights=True)
        callbacks = [stopper, keras.callbacks.CSVLogger(tmp_path / f"{name}.csv")]
        options = {"epochs": 20, "validation_data": np.array([3.0]), "callbacks": callbacks}
        return fit(tmp_path / name, crash_at, **options)

    with pytest.raises(KeyboardInterrupt):
        run("broken", crash_at=3)
    (checkpoint,) = (tmp_path / "broken").iterdir()
    assert checkpoint.stat().st_mode & 0o077 == checkpoint.parent.stat().st_mode & 0o077 == 0
    resumed, unbroken = run("broken"), run("unbroken")
    assert resumed[:2] == unbroken[:2] and resumed[0] == 3.0 and resumed[2] == [3, 4]
    assert (tmp_path / "broken.csv").read_text() == (tmp_path / "unbroken.csv").read_text()


ORDERED = np.arange(6.0)


def shuffled():
    return tf.data.Dataset.from_tensor_slices(ORDERED).shuffle(6, seed=0).batch(1)


@pytest.mark.parametrize(
    ("data", "steps"),
    [(lambda: ORDERED, 4), (shuffled, None), (shuffled, 4)],
    ids=["arrays", "a dataset", "part of a dataset"],
)
def test_a_resumed_fit_reads_on_in_the_same_order(data, steps, tmp_path):
    options = {"steps_per_epoch": steps, "batch_size": 1, "seed": 0}
    with pytest.raises(KeyboardInterrupt):
        fit(tmp_path, 2, data(), **options)
    resumed, unbroken = (fit(tmp_path, None, data(), **options) for _ in range(2))
    assert resumed[:2] == unbroken[:2] and (resumed[2], unbroken[2]) == ([2], [0, 1, 2])
    assert not list(tmp_path.iterdir())


def test_both_of_sals_phases_resume_with_their_noise_and_optimizer(tmp_path):
    def run(crash_at=None):
        def crash(epoch, logs):
            if epoch == crash_at:
                raise KeyboardInterrupt

        model = compiled(SALModel(*halves(), seed=0), keras.optimizers.Adam(), run_eagerly=True)
        callbacks = [keras.callbacks.LambdaCallback(on_epoch_begin=crash)]
        model.fit(VECTORS, Y, groups=GROUPS, epochs=2, callbacks=callbacks, verbose=0)
        return flat(model.get_weights())

    with pytest.raises(KeyboardInterrupt), resumable(tmp_path):
        run(crash_at=3)
    with resumable(tmp_path):
        resumed = run(crash_at=2)  # which it has behind it
    np.testing.assert_array_equal(resumed, run())


def dataset(*values):
    return tf.data.Dataset.from_tensor_slices(list(values)).batch(2)


@pytest.mark.parametrize(
    ("first", "same", "changed"),
    [
        ({"data": dataset(1.0, 2.0)}, {"data": dataset(2.0, 1.0)}, {"data": dataset(1.0, 3.0)}),
        ({"validation_data": ROWS}, {"validation_data": ROWS}, {"validation_data": -ROWS}),
        ({"data": ROWS}, {"data": ROWS.copy()}, {"data": ROWS + [0, 1e-3]}),
        ({"sample_weight": [1, 2]}, {"sample_weight": [1, 2]}, {"sample_weight": [2, 1]}),
        ({"depends_on": ["a", ROWS]}, {"depends_on": ["a", ROWS]}, {"depends_on": ["b", ROWS]}),
    ],
    ids=["a dataset's rows", "validation", "one cell", "weights", "depends_on"],
)
def test_only_the_same_data_resumes(first, same, changed, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        fit(tmp_path, crash_at=2, **first)
    with pytest.warns(UserWarning, match="for other data or settings"):
        assert fit(tmp_path, **changed)[2] == [0, 1, 2]
    assert fit(tmp_path, **same)[2] == [2]


def with_dropout(rate=0.1, loss="mse", **settings):
    head = keras.Sequential([keras.Input((5,)), keras.layers.Dropout(rate), keras.layers.Dense(1)])
    model = SALModel(halves()[0], head, trained=True, **settings)
    model.compile("sgd", loss, run_eagerly=True)
    return model


@pytest.mark.parametrize(
    ("make", "change"),
    [
        (with_dropout, {"rate": 0.2}),
        (with_dropout, {"loss": "mae"}),
        (with_dropout, {"noise_scale": 1.0}),
        (lambda **settings: compiled(mvae(**settings), run_eagerly=True), {"beta": 0.5}),
    ],
    ids=["a layer's setting", "the loss", "SAL's noise", "beta"],
)
def test_only_the_same_model_resumes_whatever_its_layers_are_called(make, change, tmp_path):
    def epochs_run(model, crash_at=None):
        def begin(epoch, logs):
            if epoch == crash_at:
                raise KeyboardInterrupt
            epochs.append(epoch)

        epochs, labels = [], {"y": Y, "groups": GROUPS} if isinstance(model, SALModel) else {}
        callbacks = [keras.callbacks.LambdaCallback(begin)]
        with resumable(tmp_path):
            model.fit(VECTORS, **labels, epochs=2, callbacks=callbacks, verbose=0)
        return epochs

    with pytest.raises(KeyboardInterrupt):
        epochs_run(make(), crash_at=1)
    with pytest.warns(UserWarning, match="for other data or settings"):
        assert epochs_run(make(**change)) == [0, 1]
    assert epochs_run(make()) == [1]
