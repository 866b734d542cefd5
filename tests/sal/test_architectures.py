"""SAL on models with several inputs, several outputs, masks and sequences of any length."""

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from keras import layers

from keras_sal import SALModel
from tests.sal.made_up import arrays, halves

X, Y, GROUPS = arrays()
TOKENS = np.random.default_rng(0).integers(1, 9, (48, 4), "int32")
TOKENS[np.arange(4) > np.arange(48)[:, None] % 3] = 0


def quick(model, *data, **options):
    return model.fit(*data, **{"epochs": 1, "verbose": 0, "shuffle": False} | options)


@keras.saving.register_keras_serializable(package="tests")
class Spy(layers.Layer):
    """Keeps what it last saw in training."""

    def build(self, input_shape):
        self.seen = self.add_weight((48, *input_shape[1:]), "zeros", trainable=False)

    def call(self, x, training=False):
        if training:
            self.seen.assign(x)
        return x


def worst_error(y, predicted):
    return keras.ops.max(keras.ops.abs(y - predicted), axis=-1)


def three_branches():
    inputs = {name: keras.Input((5,), name=name) for name in ("text", "sound", "face")}
    branches = [layers.Dense(2, name=f"{name}_dense")(x) for name, x in inputs.items()]
    merged = Spy(name="spy")(layers.Concatenate(name="merged")(branches))
    outputs = [
        layers.Dense(1, "sigmoid", name="polarity")(merged),
        layers.Dense(3, "softmax", name="emotion")(merged),
        layers.Dense(1, name="early")(branches[0]),
    ]
    model = keras.Model(inputs, outputs)
    losses = {"polarity": "bce", "emotion": "sparse_categorical_crossentropy", "early": "mse"}
    weights = {"polarity": 1.0, "emotion": 0.5, "early": 2.0}
    metrics = {"polarity": [keras.metrics.AUC(name="auc"), "accuracy"], "early": [worst_error]}
    model.compile("sgd", losses, weights, metrics, {"emotion": ["accuracy"]}, run_eagerly=True)
    return model, dict.fromkeys(inputs, X), {"polarity": Y, "emotion": GROUPS % 3, "early": X[:, 0]}


@pytest.mark.parametrize(
    ("layer", "noisy"), [("sound_dense", [2, 3]), (["face_dense", "sound_dense"], [2, 3, 4, 5])]
)
def test_only_the_branches_that_are_cut_get_noise(layer, noisy):
    plain, x, y = three_branches()
    before = plain.get_weights()
    model = SALModel.from_model(plain, layer, seed=0)
    expected = plain.evaluate(x, y, 48, return_dict=True, verbose=0)
    assert {"polarity_auc", "early_worst_error", "emotion_accuracy"} <= expected.keys()
    assert model.evaluate(x, y, 48, return_dict=True, verbose=0) == pytest.approx(expected)
    assert quick(model, x, y, groups=GROUPS, batch_size=48).history.keys() == expected.keys()
    clean = keras.Model(plain.input, plain.get_layer("merged").output)(x)
    changes = np.abs(model.head.get_layer("spy").seen.numpy() - clean).max(0)
    assert np.flatnonzero(changes > 1e-5).tolist() == noisy
    assert np.shape(model.speaker_effects_)[-2:] == (4, 2)
    assert all(map(np.array_equal, before, plain.get_weights()))
    assert not np.allclose(model(x)[1], plain(x)[1])


def test_noise_on_the_sound_moves_the_model_to_the_words():
    rng = np.random.default_rng(0)

    def draw(people, loyalty):
        speakers = np.repeat(np.arange(people), 25)
        y = ((speakers % 2 == 1) == (rng.random(len(speakers)) < loyalty)).astype(int)
        voices = rng.normal(size=(people, 40))[speakers] + rng.normal(0, 0.3, (len(y), 40))
        return (
            {"text": rng.normal(y[:, None] - 0.5, 1.5, (len(y), 8)), "sound": voices},
            y,
            speakers,
        )

    (x, y, groups), (x_new, y_new, _) = draw(20, 0.9), draw(60, 0.5)
    keras.utils.set_random_seed(0)
    inputs = {name: keras.Input(values.shape[1:], name=name) for name, values in x.items()}
    plain = keras.Model(
        inputs, layers.Dense(1, "sigmoid")(layers.Concatenate()([*inputs.values()]))
    )
    plain.compile(keras.optimizers.Adam(0.02), "bce")
    plain.fit(x, y, epochs=10, batch_size=100, verbose=0)

    def accuracy(branch):
        model = SALModel.from_model(plain, branch, seed=0)
        quick(model, x, y, groups=groups, epochs=30, batch_size=100, shuffle=True)
        return np.mean((np.ravel(model(x_new)) > 0.5) == y_new)

    assert accuracy("sound") > max(0.78, accuracy("text") + 0.08)


def with_backbone():
    """A frozen Sequential in a two-branch model, in another model that also reads the text."""
    keras.utils.set_random_seed(0)
    stack = [layers.Dense(3, name="inner"), Spy(name="spy"), layers.Dense(2, "tanh", name="last")]
    voice = keras.Sequential([keras.Input((5,)), *stack], name="voice")
    voice.trainable = False
    inputs = [keras.Input((5,)) for _ in range(2)]
    merged = layers.Concatenate()([voice(inputs[0]), layers.Dense(2)(inputs[1])])
    backbone = keras.Model(inputs, layers.Dense(4, name="top")(merged), name="backbone")
    x = {name: keras.Input((5,), name=name) for name in ("sound", "face", "text")}
    merged = layers.Concatenate()([backbone([x["sound"], x["face"]]), x["text"]])
    model = keras.Model(x, layers.Dense(1, "sigmoid")(merged))
    model.compile("sgd", "bce", run_eagerly=True)
    return model


@pytest.mark.parametrize(("layer", "width"), [("backbone/voice/inner", 3), ("backbone/top", 4)])
def test_a_cut_can_lie_inside_a_nested_model(layer, width, tmp_path):
    plain, x = with_backbone(), {"sound": X, "face": -X, "text": X / 2}
    before, model = plain.get_weights(), SALModel.from_model(plain, layer, seed=0)
    np.testing.assert_allclose(model(x), plain(x), atol=1e-6)
    quick(model, x, Y, groups=GROUPS, batch_size=48)
    assert model.speaker_effects_.shape == (4, width)
    assert all(map(np.array_equal, before, plain.get_weights()))
    assert not np.allclose(model(x), plain(x), atol=1e-4)
    if width == 3:
        voice, copy = (m.get_layer("backbone").get_layer("voice") for m in (plain, model.head))
        assert not np.allclose(copy.get_layer("spy").seen, voice.get_layer("inner")(X), atol=0.1)
        np.testing.assert_array_equal(copy.get_layer("last").kernel, voice.get_layer("last").kernel)
    model.save(tmp_path / "model.keras")
    np.testing.assert_array_equal(keras.saving.load_model(tmp_path / "model.keras")(x), model(x))


def reader(length=4):
    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [
            keras.Input((length,), dtype="int32", name="tokens"),
            layers.Embedding(9, 3, "normal", mask_zero=True, name="words"),
            layers.GlobalAveragePooling1D(name="mean"),
            layers.Dense(1, "sigmoid", name="output"),
        ]
    )
    model.compile(keras.optimizers.SGD(1.0), "bce")
    return model


@pytest.mark.filterwarnings("error:.*destroy the mask")
def test_padding_counts_in_no_phase_whether_cached_streamed_or_of_any_length():
    def train(*data, padding=0.0, length=4, cache=2**20, **options):
        plain = reader(length)
        table = plain.get_layer("words").embeddings
        table.assign(np.vstack([np.full(3, padding), table.numpy()[1:]]))
        model = SALModel.from_model(plain, "words", max_cache_bytes=cache, seed=0)
        quick(model, *data, batch_size=24, **options)
        assert model.speaker_effects_.shape == (4, 1, 3)
        return np.ravel(model(TOKENS))

    def batches():
        yield TOKENS[:24, :3], Y[:24], GROUPS[:24]
        yield TOKENS[24:], Y[24:], GROUPS[24:]

    specs = tf.TensorSpec((None, None), "int32"), *[tf.TensorSpec((None,), "int64")] * 2
    uneven = tf.data.Dataset.from_generator(batches, output_signature=specs)
    expected = train(TOKENS, Y, groups=GROUPS)
    assert not np.allclose(expected, np.ravel(reader()(TOKENS)), atol=1e-3)
    np.testing.assert_allclose(train(TOKENS, Y, groups=GROUPS, padding=50.0), expected, atol=1e-5)
    np.testing.assert_allclose(train(uneven, padding=50.0, length=None), expected, atol=1e-5)


def residual():
    x = keras.Input((5,))
    first = layers.Dense(5, name="first")(x)
    return keras.Model(x, layers.Dense(1)(layers.Dense(5, name="second")(first) + first))


def padded():
    return keras.Sequential([keras.Input((4, 2)), layers.Masking(name="padding"), layers.GRU(1)])


@pytest.mark.parametrize(
    ("make", "layer", "message"),
    [
        (reader, None, "spoil the exact values that 'words' reads"),
        (padded, None, "spoil the exact values that 'padding' reads"),
        (reader, "output", "must leave trainable weights after the cut"),
        (reader, ["words", "mean"], "different branches.*'mean'"),
        (reader, "flat", "must be one of .*'words'.* Received: 'flat'"),
        (with_backbone, "backbone/flat", "must be one of .*'top'.* Received: 'flat'"),
        (with_backbone, ["backbone/top", "backbone/voice/last"], "different branches"),
        (reader, "mean/inner", "must be a built Functional or Sequential"),
        (reader, [], "must be one of"),
        (residual, "second", "which 'first' goes around"),
        (lambda: SALModel(*halves()), None, "must be a built Functional or Sequential"),
    ],
)
@pytest.mark.filterwarnings("ignore:Layer 'gru")
def test_a_cut_that_cannot_work_is_refused_at_once(make, layer, message):
    with pytest.raises(ValueError, match=message):
        SALModel.from_model(make(), layer)


def test_speakers_are_never_read_as_weights():
    model = SALModel(*halves(), trained=True)
    model.compile(keras.optimizers.SGD(0.0), "bce", run_eagerly=True)
    weights, speakers = np.full(48, 2.0), GROUPS + 10
    expected = model.evaluate(X, Y, verbose=0)

    def dataset(*parts):
        return tf.data.Dataset.from_tensor_slices((X, Y, *parts)).batch(16)

    for parts, factor in ([speakers], 1), ([weights], 2), ([speakers.astype(str), weights], 2):
        assert model.evaluate(dataset(*parts), verbose=0) == pytest.approx(factor * expected)
    for validation in (X, Y, speakers), dataset(speakers):
        history = quick(model, dataset(speakers), validation_data=validation).history
        assert history["val_loss"] == pytest.approx([expected])
    np.testing.assert_allclose(model.predict(dataset(speakers, weights), verbose=0), model(X), 1e-5)
    with pytest.raises(ValueError, match="whole numbers or texts for speakers"):
        model.fit(dataset(weights))
    for groups, third in (GROUPS / 1, speakers / 1), (GROUPS.astype(str), np.full(48, 2)):
        with pytest.raises(ValueError, match="could be speakers or weights"):
            model.fit(X, Y, groups=groups, validation_data=(X, Y, third))


def test_callbacks_see_one_fit_but_early_stopping_judges_each_phase(tmp_path):
    model, edges = SALModel(*halves(), noise_scale=30.0, seed=0), []
    model.compile(keras.optimizers.Adam(0.01), "bce")
    callbacks = [
        keras.callbacks.CSVLogger(tmp_path / "log.csv"),
        keras.callbacks.ModelCheckpoint(tmp_path / "{epoch}.weights.h5", save_weights_only=True),
        keras.callbacks.EarlyStopping("loss", min_delta=1e3, patience=2),
        keras.callbacks.LambdaCallback(on_train_begin=edges.append, on_train_end=edges.append),
    ]
    history = quick(model, X, Y, groups=GROUPS, epochs=9, callbacks=callbacks)
    assert history.phases == ["train"] * 3 + ["add"] * 3 and len(edges) == 2
    log = pd.read_csv(tmp_path / "log.csv")
    assert log.epoch.tolist() == history.epoch == list(range(6))
    np.testing.assert_allclose(log.loss, history.history["loss"])
    assert len(list(tmp_path.glob("*.h5"))) == 6
    assert int(model.optimizer.iterations) == 3 * 2, "the last phase began with a fresh optimizer"
