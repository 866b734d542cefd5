"""Models that ship with the package. Each has a card beside its files."""

from pathlib import Path

import numpy as np

from keras_zoo_core.checks import require_choice
from keras_zoo_core.encoders import TextEncoder
from keras_zoo_core.saving import load_state

MODEL_KIND = "sentiment model"
PRETRAINED = {
    "sentiment_text": "The sentiment of a text or transcript, in about 50 languages. A linear head "
    "on multilingual mpnet, trained on CMU-MOSEI and GoEmotions.",
}


def pretrained_file(name: str, classifier: bool) -> Path:
    require_choice(name, PRETRAINED, "name")
    return Path(__file__).with_name(f"{name}_{'classifier' if classifier else 'regressor'}.keras")


def text_kernel(encoder: TextEncoder | None) -> np.ndarray | None:
    """The weights of "sentiment_text" on this encoder's vectors, or None if it has another."""
    reference = encoder.reference() if encoder else {}
    if reference.get("kind") != "transformer":
        return None
    state = load_state(pretrained_file("sentiment_text", classifier=False), MODEL_KIND)
    if any(reference[key] != state["encoder"][key] for key in ("revision", "prefix")):
        return None
    expert = state["learned"]["experts"]["text"]
    return expert["scaling"][1] * expert["head"][0][:, 0]
