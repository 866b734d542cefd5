"""How the encoder of a format 1 model file read its checkpoint."""

from keras_zoo_core.encoders.checkpoint import Checkpoint
from keras_zoo_core.encoders.settings import Settings


def format_1_settings(checkpoint: Checkpoint) -> Settings:
    """Format 1 knew of no prompt, tokenizer limit or residual, and its scores depend on that."""
    stated = checkpoint.files.read_json("sentence_bert_config.json", {}).get("max_seq_length")
    limit = min(stated or checkpoint.max_length, checkpoint.max_length)
    return Settings("float32", prefix="", max_length=limit, truncate_dim=None, dense_options=False)
