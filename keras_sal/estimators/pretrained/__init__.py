"""Models that ship with the package. Each has a card beside its files."""

from pathlib import Path

from keras_zoo_core.checks import require_choice

PRETRAINED = ("sentiment_text",)


def pretrained_file(name: str, classifier: bool) -> Path:
    require_choice(name, PRETRAINED, "name")
    return Path(__file__).with_name(f"{name}_{'classifier' if classifier else 'regressor'}.keras")
