"""Made-up data for the sentiment tests."""

import keras
import numpy as np
import pandas as pd

GOOD, BAD = ["great", "lovely", "superb"], ["awful", "boring", "dreadful"]
FILLER = ["the", "film", "was", "plot", "quite", "zanzibar"]


def utterances(seed=0, speakers=12, rows=14):
    """The text holds the label, the sound a weaker trace of it, and the face only the speaker."""
    rng = np.random.default_rng(seed)
    speaker = np.repeat(np.arange(speakers), rows)
    positive = rng.random(len(speaker)) < 0.5
    texts = [" ".join([*rng.choice(FILLER, 3), rng.choice(GOOD if p else BAD)]) for p in positive]
    acoustic = rng.normal(size=(len(speaker), 4)) + 1.2 * positive[:, None]
    visual = rng.normal(size=(speakers, 6))[speaker] + rng.normal(0, 0.2, (len(speaker), 6))
    return pd.concat(
        [
            pd.DataFrame(acoustic).add_prefix("acoustic_"),
            pd.DataFrame(visual).add_prefix("visual_"),
        ],
        axis=1,
    ).assign(
        text=texts,
        label=np.where(positive, "pos", "neg"),
        speaker=[f"person-{seed}-{number}" for number in speaker],
    )


def arrays(rows=48, width=5, seed=0):
    rng = np.random.default_rng(seed)
    groups = np.arange(rows) % 4
    x = (rng.normal(size=(rows, width)) + rng.normal(size=(4, width))[groups]).astype("float32")
    return x, (x[:, 0] > np.median(x[:, 0])).astype(int), groups


def halves(width=5, outputs=1, activation="sigmoid", hidden=6):
    """A representation (the identity when `hidden` is 0) and a head, the same on each call."""
    keras.utils.set_random_seed(0)
    layer = keras.layers.Dense(hidden, "tanh") if hidden else keras.layers.Identity()
    head = [keras.Input((hidden or width,)), keras.layers.Dense(outputs, activation)]
    return keras.Sequential([keras.Input((width,)), layer]), keras.Sequential(head)


def columns(table):
    x = table.filter(like="acoustic_").to_numpy("float32")
    return x, table.label.to_numpy(int), table.speaker.to_numpy()
