"""What decides a checkpoint's vectors besides its weights. Model files and cache keys hold it."""

from dataclasses import dataclass

from keras_zoo_core.checks import require_choice
from keras_zoo_core.encoders.checkpoint import TextCheckpoint
from keras_zoo_core.huggingface import Config

PRECISIONS = ("float32", "fast")

# Settings that change the vectors, each with the one value that is implemented.
_ONLY_SUPPORTED: dict[str, Config] = {
    "config.json": {"is_decoder": False, "quantization_config": None},
    "tokenizer_config.json": {"truncation_side": "right"},
    "config_sentence_transformers.json": {"model_type": "SentenceTransformer"},
    "sentence_bert_config.json": {
        "transformer_task": "feature-extraction",
        "module_output_name": "token_embeddings",
        "processing_kwargs": None,
        "model_args": None,
        "config_args": None,
        "tokenizer_args": None,
    },
}


@dataclass(frozen=True)
class EncodingSettings:
    precision: str
    prefix: str
    max_length: int  # in tokens, special ones included
    truncate_dim: int | None  # how many leading columns of the sentence vector are kept

    def __post_init__(self) -> None:
        require_choice(self.precision, PRECISIONS, "precision")


def require_defaults(config: Config, defaults: Config) -> None:
    """Refuse a checkpoint that asks for something other than these values."""
    for key, default in defaults.items():
        require_choice(config.get(key) or default, (default,), f"encoder's {key}")


def read_settings(
    checkpoint: TextCheckpoint, precision: str, prefix: str | None
) -> EncodingSettings:
    """Honour or refuse what the checkpoint says. A given `prefix` replaces its default prompt."""
    configs = {file: checkpoint.files.read_json(file, {}) for file in _ONLY_SUPPORTED}
    for file, defaults in _ONLY_SUPPORTED.items():
        require_defaults(configs[file], defaults)
    model = configs["config_sentence_transformers.json"]
    if prefix is None and (prompt := model.get("default_prompt_name")):
        require_choice(prompt, model.get("prompts", {}), "encoder's default_prompt_name")
        prefix = model["prompts"][prompt]
    limit = (
        configs["sentence_bert_config.json"].get("max_seq_length")
        or configs["tokenizer_config.json"].get("model_max_length")
        or checkpoint.max_length
    )
    limit = int(min(limit, checkpoint.max_length))
    return EncodingSettings(precision, prefix or "", limit, model.get("truncate_dim"))
