import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from keras_zoo_core.training import FusedAdam, Trainer, train

RNG = np.random.default_rng(0)
X = RNG.normal(size=(21, 3)).astype("float32")
Y = X @ np.array([[1.0], [-2.0], [0.5]], "float32")
WEIGHTS = RNG.uniform(size=21).astype("float32")


def network(*middle):
    keras.utils.set_random_seed(0)
    first = keras.layers.Dense(4, kernel_regularizer="l2", activity_regularizer="l2")
    return keras.Sequential([keras.Input((3,)), first, *middle, keras.layers.Dense(1)])


def regression(model, optimizer="adam", **options):
    def loss_fn(batch, training):
        predicted = model(batch[0], training=training)
        loss = keras.ops.square(predicted - batch[1])
        return {"loss": loss, "y_true": batch[1], "y_pred": predicted}

    return Trainer(loss_fn, model.trainable_weights, optimizer=optimizer, model=model, **options)


class MeanFinder:
    """Minimises (centre - row)^2, and counts how often it is traced."""

    def __init__(self, optimizer=None):
        self.centre = keras.Variable(0.0)
        self.traces = 0
        optimizer = optimizer or keras.optimizers.SGD(0.25)
        self.trainer = Trainer(self.loss, [self.centre], optimizer=optimizer)

    def loss(self, rows, training):
        self.traces += not tf.executing_eagerly()
        return {"loss": keras.ops.square(self.centre - rows), "row": rows}

    def fit(self, rows, **options):
        self.centre.assign(0.0)
        self.trainer.reset_optimizer()
        return self.trainer.fit(rows, **options).history


@pytest.fixture(scope="module")
def finder():
    return MeanFinder()


def test_one_step_by_hand(finder):
    history = finder.fit(np.array([1.0, 3.0]), sample_weight=[3.0, 1.0])
    assert history == {"loss": [(3 * 1 + 9) / 2], "row": [(3 * 1 + 3) / 4]}
    assert float(finder.centre) == 0.25 * (3 * 2 + 6) / 2


@given(st.integers(1, 150), st.integers(1, 40), st.integers(0, 9))
def test_every_row_is_seen_once_in_an_epoch(finder, rows, batch_size, seed):
    values = np.random.default_rng(seed).uniform(size=rows)
    history = finder.fit(values, batch_size=batch_size, seed=seed)
    assert history["row"] == pytest.approx([values.mean()], rel=1e-5)
    assert int(finder.trainer.optimizer.iterations) == -(-rows // batch_size)


def test_equals_stock_fit():
    ours, stock = network(), network()
    options = {"epochs": 3, "batch_size": 8, "shuffle": False, "sample_weight": WEIGHTS}
    history = regression(ours, metrics=[keras.metrics.MeanAbsoluteError(name="mae")]).fit(
        (X, Y), validation_data=(X[:9], Y[:9]), **options
    )
    stock.compile("adam", "mse", weighted_metrics=["mae"], run_eagerly=True)
    expected = stock.fit(X, Y, validation_data=(X[:9], Y[:9]), verbose=0, **options)
    for mine, theirs in zip(ours.get_weights(), stock.get_weights(), strict=True):
        np.testing.assert_allclose(mine, theirs, atol=1e-6)
    assert history.history.keys() == expected.history.keys()
    for name, values in expected.history.items():
        np.testing.assert_allclose(history.history[name], values, rtol=1e-5)


def test_folds_share_one_trace_and_a_reset_forgets_the_last():
    finder = MeanFinder(keras.optimizers.Adam(0.1))
    first = finder.fit(X[:, 0], epochs=2, batch_size=4, seed=0)
    finder.fit(X[:7, 1], batch_size=3)
    assert finder.fit(X[:, 0], epochs=2, batch_size=4, seed=0) == first
    assert finder.fit(X[:, 0], epochs=2, batch_size=4, seed=1) != first
    assert finder.traces == 1


def test_a_dataset_equals_arrays_and_is_read_lazily(finder):
    rows = np.arange(200.0) / 200
    expected = finder.fit(rows, epochs=2, batch_size=3, shuffle=False)
    steps_at_read = []

    def batches():
        for start in range(0, 200, 3):
            steps_at_read.append(int(finder.trainer.optimizer.iterations))
            yield rows[start : start + 3]

    spec, options = tf.TensorSpec([None], tf.float64), tf.data.Options()
    options.experimental_optimization.inject_prefetch = False  # or tf.data races ahead by itself
    dataset = tf.data.Dataset.from_generator(batches, output_signature=spec).with_options(options)
    assert finder.fit(dataset, epochs=2)["loss"] == pytest.approx(expected["loss"])
    assert steps_at_read[:67] == [0] * 32 + [32] * 32 + [64] * 3


def test_ragged_rows():
    scale = keras.Variable(1.0)
    history = train(
        lambda batch, training: scale * tf.reduce_sum(batch["tokens"], axis=1),
        [scale],
        {"tokens": tf.ragged.constant([[1.0], [2.0, 3.0]])},
        optimizer="sgd",
    )
    assert history.history == {"loss": [3.0]}


def test_losses_left_in_layers_that_were_not_called_are_ignored():
    body, head = keras.layers.Dense(3, activity_regularizer="l2"), keras.layers.Dense(1)
    model = keras.Sequential([keras.Input((3,)), body, head])
    model(X * 100)
    assert model.losses
    trainer = Trainer(lambda x, _: head(x) * 0, head.weights, optimizer="sgd", model=model)
    assert trainer.evaluate(X) == {"loss": 0.0}


def test_early_stopping_restores_variables_that_have_no_model(finder):
    stopper = keras.callbacks.EarlyStopping(patience=1, restore_best_weights=True)
    history = finder.fit(
        np.array([4.0]), epochs=9, validation_data=np.array([3.0]), callbacks=[stopper]
    )
    assert history["val_loss"] == [1.0, 0.0, 0.25]
    assert float(finder.centre) == 3.0


def test_stock_callbacks_and_the_log(tmp_path, capsys):
    model, batches = network(), []
    callbacks = [
        keras.callbacks.ModelCheckpoint(tmp_path / "last.keras"),
        keras.callbacks.TensorBoard(tmp_path / "board"),
        keras.callbacks.LearningRateScheduler(lambda epoch: 0.5**epoch / 8),
        keras.callbacks.LambdaCallback(
            on_train_batch_end=lambda batch, logs: batches.append(batch)
        ),
    ]
    history = regression(model).fit((X, Y), epochs=2, batch_size=8, callbacks=callbacks, verbose=1)
    assert history.history["learning_rate"] == [1 / 8, 1 / 16]
    assert batches == [0, 1, 2] * 2
    assert list((tmp_path / "board" / "train").glob("events.*"))
    np.testing.assert_array_equal(keras.saving.load_model(tmp_path / "last.keras")(X), model(X))
    printed = capsys.readouterr()
    assert printed.out.startswith("Epoch 1/2\n3/3 - ") and len(printed.out.splitlines()) == 4
    assert not set(printed.out + printed.err) & set("\r\b━"), "a log holds no progress bar"


def test_a_non_finite_loss_is_an_error(finder):
    with pytest.raises(FloatingPointError, match="training loss became nan.*Check the inputs"):
        finder.fit(np.array([1.0, np.nan]))


def test_a_non_finite_last_gradient_is_an_error():
    root = keras.Variable(0.0, name="root")
    with pytest.raises(FloatingPointError, match="made root non-finite"):
        train(lambda rows, _: rows * keras.ops.sqrt(root), [root], np.ones(2), optimizer="sgd")


ROWS = tf.data.Dataset.from_tensor_slices(np.ones(4))


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (np.ones(0), {}, r"data must hold arrays .* lengths \[0\]"),
        ((np.ones(2), np.ones(3)), {}, r"same number of rows.* lengths \[2, 3\]"),
        (np.ones(2), {"sample_weight": [1.0]}, r"same number of rows.* lengths \[1, 2\]"),
        (np.ones(2), {"sample_weight": [1.0, -1.0]}, "must be 0 or more"),
        (np.ones(2), {"sample_weight": [0.0, 0.0]}, "must not be 0 in every row"),
        (np.ones(2), {"batch_size": 0}, "`batch_size` must be a whole number from 1"),
        (np.ones(2), {"callbacks": [keras.callbacks.BackupAndRestore("unused")]}, "resumable"),
        (ROWS, {}, "must be batched"),
        (ROWS.batch(2).repeat(), {}, "repeats for ever"),
        (ROWS.batch(2).take(0), {}, "gave no batch"),
        (ROWS.batch(2), {"sample_weight": np.ones(4)}, "Let the dataset yield them"),
    ],
)
def test_bad_input(finder, data, options, message):
    with pytest.raises(ValueError, match=message):
        finder.fit(data, **options)


def test_a_loss_that_is_not_per_row_is_refused():
    scale = keras.Variable(1.0)
    with pytest.raises(ValueError, match="one 'loss' for each row"):
        train(lambda rows, _: keras.ops.mean(rows * scale), [scale], np.ones(2), optimizer="sgd")


@pytest.mark.parametrize(
    "options",
    [
        {"amsgrad": True},
        {"beta_1": 0.5, "beta_2": 0.9, "epsilon": 0.01, "weight_decay": 0.1, "use_ema": True},
        {"gradient_accumulation_steps": 2},
    ],
)
def test_the_fused_adam_equals_keras_own(options):
    ids = np.arange(12) % 5

    def model():
        keras.utils.set_random_seed(0)
        table = keras.layers.Embedding(5, 3)  # its gradient is sparse
        return keras.Sequential([keras.Input((), dtype="int32"), table, keras.layers.Dense(1)])

    ours, stock = model(), model()
    trainer = regression(ours, FusedAdam(0.1, **options))
    trainer.fit((ids, Y[:12]), epochs=2, batch_size=4, shuffle=False)
    stock.compile(keras.optimizers.Adam(0.1, **options), "mse", run_eagerly=True)
    stock.fit(ids, Y[:12], epochs=2, batch_size=4, shuffle=False, verbose=0)
    for mine, theirs in zip(ours.get_weights(), stock.get_weights(), strict=True):
        np.testing.assert_allclose(mine, theirs, atol=1e-5)
    (trace,) = trainer.step._traces.values()
    assert ("ResourceApplyAdam" in str(trace.graph.as_graph_def())) != ("amsgrad" in options)


def test_a_datasets_fixed_batch_size_reaches_the_loss():
    scale, shapes = keras.Variable(1.0), []

    def loss(rows, training):
        shapes.append(rows.shape)
        return scale * rows

    train(loss, [scale], ROWS.batch(2, drop_remainder=True), optimizer="sgd")
    assert shapes[-1] == [2]
