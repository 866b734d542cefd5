"""Makes the files in `saved/`: tiny networks, each with inputs and the outputs that they gave.

Run it with the release that should write them first on the path:
PYTHONPATH=RELEASE python tests/contract/make_saved_networks.py tests/contract/saved/VERSION
"""

import sys
from pathlib import Path

import keras
import numpy as np

from keras_mvae import MVAE, MergeFusion, VAEBottleneck
from keras_sal import GaussianSamplingLayer, SALModel

RNG = np.random.default_rng(0)
X = {"b": RNG.normal(size=(8, 3)).astype("float32"), "a": RNG.normal(size=(8, 2)).astype("float32")}
TOKENS = {"tokens": RNG.integers(1, 5, (8, 4), "int32") * np.int32([1, 1, 0, 0])}


def mvae(**settings):
    model = MVAE({"b": 3, "a": 2}, hidden_dims=(3, 2), latent_dim=2, seed=0, **settings)
    model.fit(X, epochs=2, verbose=0)
    return model, X


def layers():
    tokens = keras.Input((4,), dtype="int32", name="tokens")
    words = keras.layers.Embedding(5, 2, mask_zero=True)(tokens)
    made = [MergeFusion("add")([words, words]), GaussianSamplingLayer()([words, words])]
    pooled = map(keras.layers.GlobalAveragePooling1D(), [*made, VAEBottleneck(2, 0.5)(words)])
    return keras.Model({"tokens": tokens}, MergeFusion("concatenate")(list(pooled))), TOKENS


def sal():
    inputs = {name: keras.Input(values.shape[1:], name=name) for name, values in X.items()}
    hidden = keras.layers.Dense(3, name="cut")(MergeFusion("concatenate")(list(inputs.values())))
    model = SALModel.from_model(keras.Model(inputs, keras.layers.Dense(1)(hidden)), "cut")
    model.compile("adam", "mse", metrics=["mae"])
    model.fit(X, X["a"][:, 0], groups=np.arange(8) % 2, epochs=2, verbose=0)
    return model, X


NETWORKS = {
    "mvae": lambda: mvae(activation="tanh", beta=0.25, fusion="subtract"),
    "autoencoder": lambda: mvae(variational=False, fusion="concatenate", projection_dim=0),
    "layers": layers,
    "sal": sal,
}

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name, make in NETWORKS.items():
        keras.utils.set_random_seed(0)
        model, inputs = make()
        model.save(folder / f"{name}.keras")
        outputs = np.hstack(keras.tree.flatten(model(inputs)))
        weights = np.concatenate([weight.ravel() for weight in model.get_weights()])
        np.savez(folder / f"{name}.npz", outputs=outputs, weights=weights, **inputs)
