"""
Title: Select-Additive Learning on your own multi-input model
Description: Stop a trained model from recognising voices, so that it works for new speakers.
Accelerator: None
"""

"""
## Introduction

When each training speaker is mostly positive or mostly negative, a model can score well by
recognising voices. It then fails on new people. Select-Additive Learning (SAL) finds the features
that depend on the speaker, and trains the rest of the model again with noise on them.

We train an ordinary Keras model on words and sound, and apply SAL to its acoustic branch alone.

## Made-up utterances

The words carry the sentiment, and so do four of the 44 acoustic features. The other 40 carry only
the voice. Nine in ten of a training speaker's utterances have the same label. The new speakers say
as many positive things as negative ones.
"""

import keras
import numpy as np
from keras import layers

from keras_sal import SALModel

keras.utils.set_random_seed(0)
rng = np.random.default_rng(0)


def utterances(people: int, same_label: float) -> tuple[dict, np.ndarray, np.ndarray]:
    speakers = np.repeat(np.arange(people), 30)
    rows = len(speakers)
    y = ((speakers % 2 == 1) == (rng.random(rows) < same_label)).astype(int)
    # Tokens 1 to 10 lean negative, 11 to 20 lean positive, and 0 is padding.
    sounds_positive = (rng.random((rows, 8)) < 0.65) == y[:, None]
    tokens = rng.integers(1, 11, (rows, 8)) + 10 * sounds_positive
    tokens[np.arange(8) >= rng.integers(4, 9, (rows, 1))] = 0
    tone = rng.normal(0.7 * (y[:, None] - 0.5), 1, (rows, 4))
    voice = rng.normal(size=(people, 40))[speakers] + rng.normal(0, 0.3, (rows, 40))
    return {"words": tokens, "sound": np.hstack([tone, voice])}, y, speakers


x, y, speakers = utterances(20, same_label=0.9)
x_new, y_new, _ = utterances(60, same_label=0.5)

"""
## An ordinary model
"""

words = keras.Input((8,), dtype="int32", name="words")
sound = keras.Input((44,), name="sound")
text_branch = layers.GlobalAveragePooling1D()(layers.Embedding(21, 8, mask_zero=True)(words))
sound_branch = layers.Dense(8, "tanh", name="sound_hidden")(sound)
positive = layers.Dense(1, "sigmoid")(layers.Concatenate()([text_branch, sound_branch]))

plain = keras.Model({"words": words, "sound": sound}, positive)
plain.compile(keras.optimizers.Adam(0.01), "binary_crossentropy", metrics=["accuracy"])
plain.fit(x, y, epochs=10, verbose=0)
print(f"Known speakers: {plain.evaluate(x, y, verbose=0)[1]:.0%}")
print(f"New speakers: {plain.evaluate(x_new, y_new, verbose=0)[1]:.0%}")

"""
## Cut the acoustic branch

We cut at the input "sound", because the dense layer after it has already mixed voice and tone. All
that follows the cut is copied and trained again. The text branch is frozen and gets no noise, and
`plain` stays as it is.
"""

model = SALModel.from_model(plain, layer="sound", seed=0)
model.fit(x, y, groups=speakers, epochs=30, verbose=0)
print(f"New speakers, with SAL: {model.evaluate(x_new, y_new, verbose=0)[1]:.0%}")

"""
`speaker_effects_` holds each speaker's effect on each feature. The noise is scaled by it, so the
voice got much more noise than the tone.
"""

sizes = np.abs(model.speaker_effects_).mean(axis=0)
print(f"Mean speaker effect: {sizes[:4].mean():.2f} on tone, {sizes[4:].mean():.2f} on voice")

"""
## A control

Training for longer might have helped by itself. The same run without noise shows whether it does.
"""

control = SALModel.from_model(plain, layer="sound", noise_scale=0, seed=0)
control.fit(x, y, groups=speakers, epochs=30, verbose=0)
print(f"New speakers, without noise: {control.evaluate(x_new, y_new, verbose=0)[1]:.0%}")

"""
The result takes the same inputs as `plain`, needs no speaker and adds no noise when it predicts.
"""

model.save("sal.keras")
