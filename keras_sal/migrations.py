"""What only model files of format 1 need to keep their scores."""

import re
from typing import Any

from keras_sal.estimators.accurate import AccuratePreset
from keras_sal.estimators.base import Preset
from keras_sal.estimators.default import DefaultPreset
from keras_sal.estimators.fine_tuning import LowerBlocks, as_sentences
from keras_sal.estimators.paper import PaperPreset

# Chinese and Japanese are written without spaces, so each of their characters is a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+")
_PUNCTUATION = ".,;:!?\"'()[]{}¿¡«»“”‘’…、。，！？"


class Format1Default(DefaultPreset):
    ignore_wild = False


class WrittenPrompt(LowerBlocks):
    def token_ids(self, texts: list[str]) -> list[list[int]]:
        prompt = f" It was {'<mask>' if self.checkpoint.is_roberta else '[MASK]'}."
        return self.encoder.tokenize([sentence + prompt for sentence in as_sentences(texts)])


class Format1Accurate(AccuratePreset):
    ignore_wild = False
    lower_blocks = WrittenPrompt


class Format1Paper(PaperPreset):
    ignore_wild = False

    def split_words(self, texts: list[str]) -> list[list[str]]:
        return [
            [word for piece in _WORD.findall(text) if (word := piece.strip(_PUNCTUATION))]
            for text in texts
        ]


FORMAT_1_PRESETS: dict[str, type[Preset]] = {
    "default": Format1Default,
    "accurate": Format1Accurate,
    "paper": Format1Paper,
}


def upgraded(state: dict[str, Any]) -> dict[str, Any]:
    """A format 1 state in today's shape. It stays marked, also when it is saved again."""
    parameters = state["parameters"] | {"modalities": None, "pretrained": False}
    learned = state["learned"] | {"format_1": True, "pairs": {}}
    return state | {"parameters": parameters, "constant_columns": [], "learned": learned}
