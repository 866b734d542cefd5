"""How the encoder of a format 1 model file read its checkpoint. Its scores depend on that."""

from keras_zoo_core.encoders.base import Reference
from keras_zoo_core.encoders.checkpoint import TextCheckpoint
from keras_zoo_core.encoders.pooling import SentenceHead
from keras_zoo_core.encoders.settings import EncodingSettings
from keras_zoo_core.encoders.transformer import TransformerEncoder
from keras_zoo_core.huggingface import Config


class _Format1Head(SentenceHead):
    def _options(self, checkpoint: TextCheckpoint, module: str) -> Config:
        return {}


class _Format1Encoder(TransformerEncoder):
    head_type = _Format1Head

    def reference(self) -> Reference:
        return super().reference() | {"dense_options": False}


def format_1_encoder(checkpoint: TextCheckpoint) -> TransformerEncoder:
    """Format 1 knew of no prompt, tokenizer limit or residual."""
    stated = checkpoint.files.read_json("sentence_bert_config.json", {}).get("max_seq_length")
    limit = min(stated or checkpoint.max_length, checkpoint.max_length)
    return _Format1Encoder(checkpoint, EncodingSettings("float32", "", limit, None))
