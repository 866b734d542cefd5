"""Finds a Hugging Face checkpoint and reads its settings and weights, as data only."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import ml_dtypes
import numpy as np
from safetensors import SafetensorError, safe_open

from keras_zoo_core.checks import require_choice
from keras_zoo_core.encoders.base import content_revision
from keras_zoo_core.huggingface import Config, ModelFiles, find_model

_NEEDED = ("config.json", "tokenizer.json", "model.safetensors")
# What a local folder's revision covers. A reference records the other files' settings itself.
_FILES = [
    *_NEEDED,
    "modules.json",
    "sentence_bert_config.json",
    "[0-9]_*/config.json",
    "[0-9]_*/model.safetensors",
]
_TYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": ml_dtypes.bfloat16}
_FAMILIES = ("bert", "distilbert", "roberta", "xlm-roberta", "deberta-v2")
# DeBERTa has many variants. These settings are those of version 3.
_DEBERTA_V3 = {
    "relative_attention": True,
    "share_att_key": True,
    "position_biased_input": False,
    "norm_rel_ebd": "layer_norm",
    "max_relative_positions": -1,
    "conv_kernel_size": None,
}

# Other families' names for what BERT's config and weights call the right-hand side.
_CONFIG_NAMES = {
    "dim": "hidden_size",
    "hidden_dim": "intermediate_size",
    "n_heads": "num_attention_heads",
    "n_layers": "num_hidden_layers",
    "activation": "hidden_act",
}
_WEIGHT_NAMES = {
    r"^(bert|distilbert|roberta|deberta)\.": "",
    r"^transformer\.": "encoder.",
    r"\.gamma$": ".weight",
    r"\.beta$": ".bias",
    "(query|key|value)_proj": r"\1",
    "q_lin": "self.query",
    "k_lin": "self.key",
    "v_lin": "self.value",
    "out_lin": "output.dense",
    "sa_layer_norm": "attention.output.LayerNorm",
    r"ffn\.lin1": "intermediate.dense",
    r"ffn\.lin2": "output.dense",
    "output_layer_norm": "output.LayerNorm",
}


@dataclass(frozen=True)
class TextCheckpoint:
    files: ModelFiles
    revision: str

    @cached_property
    def config(self) -> Config:
        stored = self.files.read_json("config.json")
        config = {_CONFIG_NAMES.get(key, key): value for key, value in stored.items()}
        require_choice(config.get("model_type"), _FAMILIES, "encoder's model_type")
        require_choice(config["hidden_act"], ("gelu", "relu"), "encoder's hidden_act")
        positions = config.get("position_embedding_type", "absolute")
        require_choice(positions, ("absolute",), "encoder's position_embedding_type")
        if config["model_type"] == "deberta-v2":
            for key, value in _DEBERTA_V3.items():
                require_choice(config.get(key), (value,), f"encoder's {key}")
        return config

    @property
    def has_relative_positions(self) -> bool:
        return self.config["model_type"] == "deberta-v2"

    @property
    def is_roberta(self) -> bool:
        return "roberta" in self.config["model_type"]

    @property
    def depth(self) -> int:
        return self.config["num_hidden_layers"]

    @property
    def width(self) -> int:
        return self.config["hidden_size"]

    @property
    def max_length(self) -> int:
        # RoBERTa numbers its positions from just after the padding id.
        first_position = self.config["pad_token_id"] + 1 if self.is_roberta else 0
        return self.config["max_position_embeddings"] - first_position

    @property
    def block_settings(self) -> Config:
        """The arguments of `TransformerBlock`."""
        return {
            "hidden_dim": self.width,
            "intermediate_dim": self.config["intermediate_size"],
            "num_heads": self.config["num_attention_heads"],
            "activation": self.config["hidden_act"],
            "epsilon": self.config.get("layer_norm_eps", 1e-12),
        }

    def weights(self, module: str = "") -> "Weights":
        return Weights(self.files.path(Path(module, "model.safetensors").as_posix()))


class Weights:
    """A safetensors file, read one tensor at a time under BERT's names."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._file = safe_open(path, "numpy")
        except SafetensorError as error:
            raise ValueError(f"`encoder` has a damaged file: {path} ({error}).") from error
        self._keys = {}
        for key in self._file.offset_keys():
            name = key
            for pattern, replacement in _WEIGHT_NAMES.items():
                name = re.sub(pattern, replacement, name)
            self._keys[name] = key

    def __contains__(self, name: str) -> bool:
        return name in self._keys

    def _key(self, name: str) -> str:
        if name not in self._keys:
            raise ValueError(f"`encoder` has an incomplete file: {self._path} lacks {name}.")
        return self._keys[name]

    def __getitem__(self, name: str) -> np.ndarray:
        return self._file.get_tensor(self._key(name)).astype(np.float32, copy=False)

    @cached_property
    def _token_table(self) -> np.ndarray:
        # safetensors copies whatever it reads, and this table is most of a multilingual model.
        with self._path.open("rb") as file:
            header = file.read(int.from_bytes(file.read(8), "little"))
        entry = json.loads(header)[self._key("embeddings.word_embeddings.weight")]
        start = 8 + len(header) + entry["data_offsets"][0]
        table = np.memmap(self._path, _TYPES[entry["dtype"]], "r", start, tuple(entry["shape"]))
        return np.asarray(table)

    def token_rows(self, ids: np.ndarray | list[int]) -> np.ndarray:
        """The token table's row for each id, read without the rest of the table."""
        return self._token_table[ids].astype(np.float32, copy=False)


def find_checkpoint(name: str, revision: str | None = None) -> TextCheckpoint:
    """Locate a local folder or a Hugging Face model. Its weights download on first use."""
    files = find_model(name, revision)
    files.require("config.json")
    own = [path for pattern in _FILES for path in files.folder.glob(pattern)]
    checkpoint = TextCheckpoint(files, files.commit or content_revision(own))
    _ = checkpoint.depth  # An unsupported model is refused from its config.
    files.require(*_NEEDED)
    return checkpoint
