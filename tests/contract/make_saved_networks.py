"""Makes the files in `saved/`: tiny networks, each with inputs and the outputs that they gave.

Run it with the release that should write them first on the path:
PYTHONPATH=RELEASE python tests/contract/make_saved_networks.py tests/contract/saved/VERSION
"""

import sys
from pathlib import Path

import keras
import numpy as np

import keras_mvae
import keras_sal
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


def experts():
    return mvae(
        fusion="product_of_experts",
        likelihoods={"b": keras_mvae.Gaussian("learned")},
        modality_dropout=0.3,
        encoders={"b": keras.layers.Dense(2)},
        decoders={"a": keras.layers.Dense(2)},
    )


def classes():
    x = {"tags": np.float32(X["b"] > 0), "kind": np.eye(2, dtype="float32")[np.arange(8) % 2]}
    x["kind"][0] = x["tags"][1] = np.nan
    kinds = {"tags": "bernoulli", "kind": "categorical"}
    model = MVAE({"tags": 3, "kind": 2}, 3, 2, likelihoods=kinds, modality_dropout=0.3, seed=0)
    model.compile("rmsprop", loss_weights={"kind": 2.0})
    model.fit(x, epochs=2, verbose=0)
    return model, x


def fusion(name, **sizes):
    x = {"b": X["b"], "a": np.stack([X["a"], 0 * X["a"], -X["a"]], axis=1)}
    return getattr(keras_sal, name)({"b": 3, "a": (3, 2)}, units=2, **sizes), x


def cnn():
    x = {"text": RNG.normal(size=(2, 8, 12)), "sound": RNG.normal(size=(2, 1, 3))}
    x["sound"][0, 0, 0] = -9999
    halves = keras_sal.paper_cnn({name: x[name].shape[1:] for name in x}, hidden_units=1)
    model = SALModel(*halves, noise="directions")
    x = {name: np.float32(values) for name, values in x.items()}
    model(x)
    return model, x


NETWORKS = {
    "mvae": lambda: mvae(activation="tanh", beta=0.25, fusion="subtract"),
    "autoencoder": lambda: mvae(variational=False, fusion="concatenate", projection_dim=0),
    "layers": layers,
    "sal": sal,
}
if hasattr(keras_sal, "TFN"):  # from 0.2.0
    NETWORKS |= {
        "experts": experts,
        "classes": classes,
        "tfn": lambda: fusion("TFN", hidden_units=2),
        "lmf": lambda: fusion("LMF"),
        "mult": lambda: fusion("MulT", heads=1),
        "cnn": cnn,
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
