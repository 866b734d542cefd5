"""A tiny specimen of every public layer and model, and data for them."""

from contextlib import contextmanager

import keras
import numpy as np

from keras_mvae import MVAE, MergeFusion, VAEBottleneck
from keras_mvae.networks.likelihoods import Bernoulli, Categorical, Gaussian, Poisson
from keras_sal import (
    LMF,
    TFN,
    CrossModalBlock,
    GaussianSamplingLayer,
    LowRankFusion,
    MulT,
    SALModel,
    TensorFusion,
    paper_cnn,
)

RNG = np.random.default_rng(0)
ROWS = 24
Y = np.arange(ROWS) % 3 % 2
GROUPS = np.arange(ROWS) // 6
VECTORS = {
    "text": (RNG.normal(size=(ROWS, 4)) + Y[:, None]).astype("float32"),
    "sound": RNG.random((ROWS, 3), "float32"),
}
FRAMES = VECTORS | {"sound": RNG.normal(size=(ROWS, 5, 3)).astype("float32")}
TOKENS = VECTORS | {"text": RNG.integers(1, 9, (ROWS, 4), "int32") * np.int32([1, 1, 1, 0])}
WORDS = {"text": RNG.normal(size=(ROWS, 8, 12)).astype("float32"), "sound": FRAMES["sound"]}

# How to make each layer, and the shapes of its inputs.
LAYERS = {
    "MergeFusion": (lambda: MergeFusion("maximum"), [(5, 4), (5, 4)]),
    "VAEBottleneck": (lambda: VAEBottleneck(2, beta=0.5, seed=0), [(5, 4)]),
    "GaussianSamplingLayer": (lambda: GaussianSamplingLayer(0.5, seed=0), [(5, 4), (5, 4)]),
    "TensorFusion": (TensorFusion, [(4,), (3,)]),
    "LowRankFusion": (lambda: LowRankFusion(2, rank=3), [(4,), (3,)]),
    "CrossModalBlock": (lambda: CrossModalBlock(heads=2), [(5, 4), (5, 4)]),
    "Gaussian": (lambda: Gaussian("learned"), [(4,)]),
    "Bernoulli": (Bernoulli, [(4,)]),
    "Categorical": (Categorical, [(4,)]),
    "Poisson": (Poisson, [(4,)]),
}


def mvae(kind=MVAE, **settings):
    return kind(
        {"text": 4, "sound": 3}, **{"hidden_dims": 5, "latent_dim": 2, "seed": 0} | settings
    )


def generative_mvae():
    return MVAE(
        {"text": 4, "sound": (5, 3)},
        hidden_dims=4,
        latent_dim=2,
        fusion="product_of_experts",
        likelihoods={"text": Gaussian("learned")},
        modality_dropout=0.3,
        encoders={"sound": keras.layers.Conv1D(2, 3, name="sound_encoder")},
        decoders={"sound": keras.layers.Dense(15, name="sound_decoder")},
        seed=0,
    )


def mixture_mvae():
    return mvae(fusion="mixture_of_products_of_experts")


def halves():
    keras.utils.set_random_seed(0)
    inputs = {name: keras.Input(values.shape[1:], name=name) for name, values in VECTORS.items()}
    hidden = keras.layers.Dense(5, "tanh")(keras.layers.Concatenate()(list(inputs.values())))
    head = keras.Sequential([keras.Input((5,)), keras.layers.Dense(1, "sigmoid")], name="head")
    return keras.Model(inputs, hidden, name="representation"), head


def sal_on_tokens():
    text, sound = keras.Input((4,), dtype="int32", name="text"), keras.Input((3,), name="sound")
    words = keras.layers.Embedding(9, 3, mask_zero=True, name="words")(text)
    merged = keras.layers.Concatenate()([keras.layers.GlobalAveragePooling1D()(words), sound])
    plain = keras.Model({"text": text, "sound": sound}, keras.layers.Dense(1, "sigmoid")(merged))
    return SALModel.from_model(plain, "words", seed=0)


def shapes(x):
    return {name: values.shape[1:] for name, values in x.items()}


def sal_on_words():
    return SALModel(*paper_cnn(shapes(WORDS), hidden_units=3), trained=True)


# How to make each model, and its inputs.
MODELS = {
    "MVAE": (mvae, VECTORS),
    "MVAE, generative": (generative_mvae, FRAMES),
    "MVAE, mixture": (mixture_mvae, VECTORS),
    "SALModel": (sal_on_tokens, TOKENS),
    "SALModel, paper_cnn": (sal_on_words, WORDS),
    "TFN": (lambda: TFN(shapes(VECTORS), units=2, hidden_units=4, dropout=0.0), VECTORS),
    "LMF": (lambda: LMF(shapes(VECTORS), units=2, dropout=0.0), VECTORS),
    "MulT": (lambda: MulT(shapes(FRAMES), units=2, heads=1, dropout=0.0), FRAMES),
}


def compiled(model, optimizer=None, **options):
    loss = None if isinstance(model, MVAE) else "binary_crossentropy"
    model.compile(optimizer or keras.optimizers.SGD(0.02), loss, **options)
    return model


def fit(model, x, **options):
    labels = {} if isinstance(model, MVAE) else {"y": Y}
    speakers = {"groups": GROUPS} if isinstance(model, SALModel) else {}
    return model.fit(x, **{"epochs": 1, "verbose": 0} | labels | speakers | options)


def flat(values):
    return np.concatenate([np.ravel(np.float32(leaf)) for leaf in keras.tree.flatten(values)])


@contextmanager
def policy(name):
    keras.config.set_dtype_policy(name)
    try:
        yield
    finally:
        keras.config.set_dtype_policy("float32")
