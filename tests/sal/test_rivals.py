import keras
import numpy as np
import pandas as pd
import tensorflow as tf

from benchmarks.sentiment import rivals
from tests.sal.made_up import arrays

X, Y, GROUPS = arrays()
BATCH = {"x": X, "y": Y[:, None].astype("float32"), "speaker": GROUPS.astype("int32")}


def network():
    keras.utils.set_random_seed(0)
    return keras.Sequential(
        [keras.Input((5,)), keras.layers.Dense(3), keras.layers.Dense(1, "sigmoid")]
    )


def test_leace_gives_all_speakers_one_mean_and_keeps_the_rest():
    erased = rivals.leace(X, GROUPS)(X)
    assert np.ptp(pd.DataFrame(X).groupby(GROUPS).mean().to_numpy(), axis=0).max() > 1
    np.testing.assert_allclose(
        pd.DataFrame(erased).groupby(GROUPS).mean(), [X.mean(0)] * 4, atol=1e-5
    )
    assert np.linalg.matrix_rank(erased - erased.mean(0), tol=1e-4) == 5 - 3


def test_gradient_reversal_turns_the_adversarys_gradient_around():
    model, adversary = network(), keras.layers.Dense(4)

    def gradient(strength):
        with tf.GradientTape() as tape:
            loss = rivals.gradient_reversal(model, adversary, strength)(BATCH, True)
        return tape.gradient(loss, model.weights[0].value)

    helping, hindering = gradient(-1) - gradient(0), gradient(0.5) - gradient(0)
    assert np.abs(helping).max() > 1
    np.testing.assert_allclose(hindering, -0.5 * helping, atol=1e-3)


def test_group_dro_moves_weight_to_the_worst_group():
    model, log_weights = network(), keras.Variable(np.zeros(8, "float32"), trainable=False)
    losses = pd.Series(rivals.plain(model)(BATCH, True)).groupby(2 * GROUPS + Y).mean()
    weighted = rivals.group_dro(model, log_weights, step=20)(BATCH, True)
    assert log_weights.numpy().argmax() == losses.idxmax()
    np.testing.assert_allclose(np.mean(weighted), losses.max(), rtol=0.05)
