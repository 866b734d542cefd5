"""
Title: A generative MVAE with your own modalities
Description: Model images and labels together, then fill in one from the other and spot odd rows.
Accelerator: None
"""

"""
## Introduction

A multimodal variational autoencoder (MVAE) gives each row one latent code, from which it can
reconstruct all of the row's modalities. Here the modalities are an 8 x 8 image of a digit and its
label. One model will label images, draw digits, and tell how likely a row is.

The images come with scikit-learn, so nothing is downloaded.
"""

import keras
import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from keras_mvae import MVAE
from keras_zoo_core.training import FusedAdam

keras.utils.set_random_seed(0)
digits = load_digits()
images, new_images, labels, new_labels = train_test_split(
    digits.images[..., None] / 16, keras.utils.to_categorical(digits.target), random_state=0
)

"""
## Rows may lack a modality

A row that is NaN throughout a modality lacks it. We take the label from a third of the training
images. They still teach the model what digits look like.
"""

labels[::3] = np.nan

"""
## Describe the modalities

Each modality has a shape and a likelihood: pixels lie between 0 and 1, and a label is one of ten
classes. The image gets a convolutional encoder of our own. A product of experts combines whichever
modalities a row has, and `modality_dropout` hides some in training, so that the model learns to
infer one from the other.
"""

image_encoder = keras.Sequential(
    [keras.Input((8, 8, 1)), keras.layers.Conv2D(8, 3, activation="relu")], name="image_encoder"
)
mvae = MVAE(
    {"image": (8, 8, 1), "label": 10},
    hidden_dims=128,
    latent_dim=16,
    activation="relu",
    fusion="product_of_experts",
    likelihoods={"image": "bernoulli", "label": "categorical"},
    encoders={"image": image_encoder},
    modality_dropout=0.4,
    seed=0,
)
mvae.compile(FusedAdam(0.003))
history = mvae.fit({"image": images, "label": labels}, epochs=30, verbose=0)
print(f"ELBO: {history.history['elbo'][-1]:.1f} nats a row")

"""
## Fill in what is missing

Given images alone, `impute` returns the probability of each label.
"""

guessed = mvae.impute({"image": new_images})["label"]
print(f"Labelled correctly: {np.mean(guessed.argmax(1) == new_labels.argmax(1)):.0%}")

"""
Given labels alone, it returns the expected image of each. `sample` makes up whole rows.
"""

drawn = mvae.impute({"label": np.eye(10)})["image"]
made_up = mvae.sample(10, noise=False)["image"]

figure, axes = plt.subplots(2, 10, figsize=(10, 2.2))
for axis, image in zip(axes.flat, [*drawn, *made_up], strict=True):
    axis.imshow(image, cmap="gray_r")
    axis.axis("off")
figure.savefig("digits.png")

"""
## Find rows whose modalities disagree

An image with the wrong label is far less likely than the same image with the right one.
"""

for name, given in {"right": new_labels, "wrong": np.roll(new_labels, 1, axis=1)}.items():
    log_p = mvae.log_likelihood({"image": new_images, "label": given})
    print(f"Mean log-likelihood with the {name} labels: {log_p.mean():.1f}")

"""
The model saves as any Keras model does. Import `keras_mvae` before you load it.
"""

mvae.save("digits.keras")
