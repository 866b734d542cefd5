import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.sentiment.data import planted
from keras_sal import SALModel, tune_sal
from keras_sal.networks.sal.rows import as_rows, hold_out_speakers
from tests.sal.made_up import arrays, columns, halves

X, Y, GROUPS = arrays()


def compiled(loss="binary_crossentropy", metrics=None, shape=None, **settings):
    model = SALModel(*halves(**shape or {}), seed=0, **settings)
    model.compile(keras.optimizers.SGD(0.1), loss, metrics=metrics)
    return model


def dataset(*parts, size=16):
    return tf.data.Dataset.from_tensor_slices(parts).batch(size)


def same_weights(first, second, **tolerance):
    for a, b in zip(first.get_weights(), second.get_weights(), strict=True):
        np.testing.assert_allclose(a, b, **tolerance)


def accuracy(model, x, y):
    return ((np.asarray(model(x))[:, 0] > 0.5) == y).mean()


@pytest.fixture(scope="module")
def confounded():
    """A plain model that has fallen for a planted confound, its data, and new speakers."""
    known, new = map(columns, planted(seed=100))
    keras.utils.set_random_seed(0)
    layers = [keras.layers.Dense(16, "tanh", name="hidden"), keras.layers.Dense(1, "sigmoid")]
    model = keras.Sequential([keras.Input((120,)), *layers])
    model.compile(keras.optimizers.Adam(0.005), "binary_crossentropy")
    model.fit(*known[:2], epochs=6, batch_size=100, verbose=0)
    return model, known, new[:2]


def test_sal_removes_a_planted_confound_and_the_controls_do_not(confounded):
    plain, (x, y, groups), new = confounded
    before = plain.get_weights()

    def after(groups=groups, **settings):
        model = SALModel.from_model(plain, None, seed=0, **settings)
        model.fit(x, y, groups=groups, epochs=25, batch_size=100)
        return accuracy(model, *new)

    controls = [
        accuracy(plain, *new),
        after(noise_scale=0),
        after(noise="uniform"),
        after(np.random.default_rng(0).permutation(groups)),
    ]
    assert after() > max(0.83, max(controls) + 0.03)
    assert all(map(np.array_equal, before, plain.get_weights()))


def test_tuning_finds_the_cut_before_identity_is_mixed_in(confounded):
    plain, (x, y, groups), (x_new, y_new) = confounded
    validation = x_new[:1000], y_new[:1000]
    model, trials = tune_sal(
        plain,
        x,
        y,
        groups=groups,
        validation_data=validation,
        layers=["hidden", None],
        grid={"noise_scale": [3.0, 0.1]},
        epochs=25,
        batch_size=100,
        seed=0,
    )
    best = trials.loc[trials.val_loss.idxmin()]
    assert (best.layer, best.noise_scale, model.noise_scale) == ("input", 3, 3)
    assert trials.val_loss[0] == pytest.approx(plain.evaluate(*validation, verbose=0), rel=1e-3)
    assert model.evaluate(*validation, verbose=0) == pytest.approx(best.val_loss, rel=1e-3)


@pytest.mark.parametrize("adjust", [False, True])
def test_closed_form_selection_equals_the_gradient_one(adjust):
    model = SALModel(*halves(), l1_strength=2.0, adjust_for_label=adjust)
    exact = model.select(X, Y, groups=GROUPS)
    rate = keras.optimizers.schedules.CosineDecay(0.05, 400)
    learned = model.select(
        X,
        Y,
        groups=GROUPS,
        selector=keras.Sequential([keras.layers.Embedding(4, 6)]),
        optimizer=keras.optimizers.Adam(rate),
        epochs=400,
        batch_size=len(X),
    )
    assert (exact == 0).any() and np.abs(exact).max() > 0.3
    np.testing.assert_allclose(learned, exact, atol=2e-3)


@pytest.mark.parametrize("noise", ["dimensions", "directions", "uniform"])
def test_closed_form_addition_equals_the_gradient_one(noise):
    x, y, groups = np.tile(X, (100, 1)), np.tile(Y, 100), np.tile(GROUPS, 100)
    exact, learned = (
        SALModel(*halves(activation=None, hidden=0), noise=noise, trained=True, seed=0)
        for _ in range(2)
    )
    exact.solve_head(x, y, groups=groups)
    rate = keras.optimizers.schedules.CosineDecay(0.05, 600)
    learned.compile(keras.optimizers.Adam(rate), "mse")
    learned.fit(x, y, groups=groups, epochs=60, batch_size=480)
    same_weights(exact.head, learned.head, atol=0.01)


def test_each_phase_changes_only_its_own_weights():
    representation, head = halves()
    representation.add(keras.layers.BatchNormalization())
    model = SALModel(representation, head)
    model.compile("adam", "binary_crossentropy")
    start = representation.get_weights()
    model.pretrain(X, Y, groups=GROUPS, epochs=1)
    trained, head_before = representation.get_weights(), head.get_weights()
    assert not any(map(np.array_equal, start, trained))
    model.max_cache_bytes = 0
    effects = model.select(X, Y, groups=GROUPS).copy()
    model.add(X, Y, groups=GROUPS, epochs=1)
    assert all(map(np.array_equal, trained, representation.get_weights()))
    assert not any(map(np.array_equal, head_before, head.get_weights()))
    np.testing.assert_array_equal(effects, model.speaker_effects_)
    np.testing.assert_array_equal(model(X), head(representation(X)))


@pytest.mark.parametrize(
    ("outputs", "activation", "loss", "metric"),
    [
        (3, None, keras.losses.CategoricalCrossentropy(from_logits=True), "accuracy"),
        (1, None, "mse", "mae"),
    ],
)
def test_heads_learn_and_log_what_keras_measures(outputs, activation, loss, metric):
    y = np.eye(3)[np.digitize(X[:, 0], [-0.5, 0.5])] if outputs == 3 else X[:, 0]
    shape = {"outputs": outputs, "activation": activation}
    model = compiled(loss, [metric], shape, noise_scale=0.5)
    history = model.fit(X, y, groups=GROUPS, epochs=12, addition_epochs=2, validation_data=(X, y))
    assert history.phases == ["train"] * 12 + ["add"] * 2
    logs = history.history
    assert logs["val_loss"][-1] < 0.8 * logs["val_loss"][0]
    expected = model.evaluate(X, y, batch_size=len(X), verbose=0)
    np.testing.assert_allclose([logs["val_loss"][-1], logs[f"val_{metric}"][-1]], expected, 1e-4)


def test_every_form_of_the_same_data_trains_the_same_model():
    names, weights = np.array(["ann", "bo", "cy", "dée"])[GROUPS], np.linspace(0.5, 2, len(X))

    def train(*data, cache=2**30, **arguments):
        model = compiled("mse", max_cache_bytes=cache, trained=True)
        model.fit(*data, epochs=2, batch_size=16, shuffle=False, **arguments)
        return model

    expected = train(X, Y, groups=GROUPS, sample_weight=weights)
    for model in (
        train(X.tolist(), Y[:, None], groups=list(names), sample_weight=weights, cache=0),
        train(dataset(X, Y, names, weights)),
        train(dataset(X, Y, GROUPS * 2, weights), cache=0),
    ):
        same_weights(model, expected, atol=1e-5)
    assert not np.allclose(train(X, Y, groups=GROUPS)(X), expected(X), atol=1e-4)


def test_the_representation_is_computed_once_when_it_fits():
    rows_seen = tf.Variable(0)

    class Counting(keras.layers.Layer):
        def call(self, x):
            rows_seen.assign_add(tf.shape(x)[0])
            return x

    def passes(max_cache_bytes):
        head = halves(hidden=0)[1]
        model = SALModel(Counting(), head, trained=True, max_cache_bytes=max_cache_bytes)
        model.compile("adam", "mse")
        rows_seen.assign(0)
        model.fit(X, Y, groups=GROUPS, epochs=3)
        return int(rows_seen) // len(X)

    assert (passes(X.nbytes), passes(X.nbytes - 1)) == (1, 4)


def test_ten_thousand_speakers_stream_from_a_dataset():
    def batch(rows):
        speaker = rows % 10_000
        return tf.cast(tf.stack([speaker, rows // 10_000], 1), "float32"), rows % 2, speaker

    model = SALModel(*halves(2, hidden=0), adjust_for_label=False, max_cache_bytes=0)
    effects = model.select(tf.data.Dataset.range(30_000).batch(2048).map(batch))
    np.testing.assert_array_equal(effects[:, 0], model.speakers_.astype(float))
    np.testing.assert_array_equal(effects[:, 1], np.ones(10_000))


def test_a_validation_split_holds_out_whole_speakers():
    model = compiled(trained=True)
    history = model.fit(X, Y, groups=GROUPS, epochs=1, validation_split=0.25)
    assert (np.abs(model.speaker_effects_).sum(1) > 0).tolist() == [True, True, True, False]
    expected = keras.losses.binary_crossentropy(Y[GROUPS == 3, None], model(X[GROUPS == 3]))
    assert history.history["val_loss"] == pytest.approx([np.mean(expected)], rel=1e-4)


@given(st.lists(st.integers(0, 6), max_size=40), st.floats(0.01, 0.99))
def test_any_split_keeps_every_row_and_shares_no_speaker(groups, share):
    groups = np.array([0, 1, 2, *groups])
    numbers = np.arange(len(groups))
    kept, held_out = (
        r.data["x"] for r in hold_out_speakers(as_rows(numbers, numbers, groups), share)
    )
    assert sorted([*kept, *held_out]) == numbers.tolist() and numbers[-1] in held_out
    assert len(set(groups[kept])) >= 2 and not set(groups[kept]) & set(groups[held_out])


WITH_NAN = np.where(np.arange(48)[:, None] == 7, np.nan, X)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": X[:0], "y": Y[:0], "groups": GROUPS[:0]}, "`x` must have rows"),
        ({"x": WITH_NAN}, "`x` must be finite. Received: nan in row 7"),
        ({"x": {"sound": WITH_NAN}}, r"`x\['sound'\]` must be finite"),
        ({"y": Y[1:]}, "48 in `x`, 47 in `y`"),
        ({"y": None}, "`y` must hold each row's label"),
        ({"y": 2 * Y - 1}, "`y` must lie between 0 and 1"),
        ({"y": np.array(["a", "b"])[Y]}, "`y` must hold numbers"),
        ({"y": np.eye(2)[Y]}, r"shape \(48, 2\) for outputs \(1,\)"),
        ({"groups": None}, "`groups` must hold one value for each row. Received: None"),
        ({"groups": GROUPS[1:]}, "47 in `groups`"),
        ({"groups": ["ann"] * 48}, r"at least 2 speakers.*Received: 1 \(ann\)"),
        ({"groups": ["ann", np.nan] * 24}, "no missing values.*row 1"),
        ({"sample_weight": -np.ones(48)}, "`sample_weight` must be 0 or more"),
        ({"validation_data": (WITH_NAN, Y)}, "`validation_data x` must be finite"),
        ({"x": dataset(X, Y), "y": None}, "must be None when `x` is a dataset"),
        ({"x": dataset(X, Y), "y": None, "groups": None}, r"must yield batches \(x, y, speaker\)"),
        ({"x": dataset(WITH_NAN, Y, GROUPS), "y": None, "groups": None}, "`x` must be finite"),
    ],
)
def test_bad_input_is_refused_before_any_training(change, message):
    model = compiled()
    before = model.get_weights()
    with pytest.raises(ValueError, match=message):
        model.fit(**{"x": X, "y": Y, "groups": GROUPS} | change)
    assert all(map(np.array_equal, before, model.get_weights()))


def test_phases_out_of_order_and_bad_settings():
    model = compiled()
    with pytest.raises(ValueError, match="Call `select` before `add`"):
        model.add(X, Y, groups=GROUPS)
    with pytest.warns(UserWarning, match=r"does not use \['epochs'\]"):
        model.select(X, Y, groups=GROUPS, epochs=5)
    with pytest.raises(ValueError, match=r"only speakers that `select` saw. Received: \['4'\]"):
        model.add(X, Y, groups=GROUPS + 1)
    with pytest.raises(ValueError, match="one Dense layer with a bias and no activation"):
        model.solve_head(X, Y, groups=GROUPS)
    with pytest.raises(ValueError, match="Call `compile"):
        SALModel(*halves()).fit(X, Y, groups=GROUPS)
    with pytest.raises(ValueError, match="`noise_scale` must be finite and 0 or more"):
        SALModel(*halves(), noise_scale=-1)
