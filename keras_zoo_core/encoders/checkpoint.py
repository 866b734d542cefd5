"""Finds a Hugging Face checkpoint and reads its settings and weights, as data only."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (teaches NumPy to read bfloat16 weights)
import numpy as np
from safetensors import safe_open

from keras_zoo_core.checks import require_choice
from keras_zoo_core.encoders.base import content_revision

_NEEDED = ("config.json", "tokenizer.json", "model.safetensors")
_FILES = [
    *_NEEDED,
    "modules.json",
    "sentence_bert_config.json",
    "[0-9]_*/config.json",
    "[0-9]_*/model.safetensors",
]
_FAMILIES = ("bert", "distilbert", "roberta", "xlm-roberta")

# Other families' names for what BERT's config and weights call the right-hand side.
_CONFIG_NAMES = {
    "dim": "hidden_size",
    "hidden_dim": "intermediate_size",
    "n_heads": "num_attention_heads",
    "n_layers": "num_hidden_layers",
    "activation": "hidden_act",
}
_WEIGHT_NAMES = {
    r"^(bert|distilbert|roberta)\.": "",
    r"^transformer\.": "encoder.",
    r"\.gamma$": ".weight",
    r"\.beta$": ".bias",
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
class Checkpoint:
    name: str
    revision: str
    folder: Path

    def read_json(self, file: str, default: Any = None) -> Any:
        path = self.folder / file
        return (
            default if default is not None and not path.exists() else json.loads(path.read_bytes())
        )

    @cached_property
    def _config(self) -> dict[str, Any]:
        config = {_CONFIG_NAMES.get(k, k): v for k, v in self.read_json("config.json").items()}
        require_choice(config.get("model_type"), _FAMILIES, "encoder's model_type")
        require_choice(config["hidden_act"], ("gelu", "relu"), "encoder's hidden_act")
        positions = config.get("position_embedding_type", "absolute")
        require_choice(positions, ("absolute",), "encoder's position_embedding_type")
        return config

    @property
    def is_roberta(self) -> bool:
        return "roberta" in self._config["model_type"]

    @property
    def depth(self) -> int:
        return self._config["num_hidden_layers"]

    @property
    def width(self) -> int:
        return self._config["hidden_size"]

    @property
    def max_length(self) -> int:
        # RoBERTa numbers its positions from just after the padding id.
        first_position = self._config["pad_token_id"] + 1 if self.is_roberta else 0
        return self._config["max_position_embeddings"] - first_position

    @property
    def block_settings(self) -> dict[str, Any]:
        """The arguments of `TransformerBlock`."""
        return {
            "hidden_dim": self.width,
            "intermediate_dim": self._config["intermediate_size"],
            "num_heads": self._config["num_attention_heads"],
            "activation": self._config["hidden_act"],
            "epsilon": self._config.get("layer_norm_eps", 1e-12),
        }

    def weights(self, module: str = "") -> "Weights":
        return Weights(self.folder / module / "model.safetensors")


class Weights:
    """A safetensors file, read one tensor at a time under BERT's names."""

    def __init__(self, path: Path) -> None:
        self._file = safe_open(path, "numpy")
        self._keys = {}
        for key in self._file.offset_keys():
            name = key
            for pattern, replacement in _WEIGHT_NAMES.items():
                name = re.sub(pattern, replacement, name)
            self._keys[name] = key

    def __contains__(self, name: str) -> bool:
        return name in self._keys

    def __getitem__(self, name: str) -> np.ndarray:
        return self._file.get_tensor(self._keys[name]).astype(np.float32, copy=False)

    def token_rows(self, ids: Any) -> np.ndarray:
        """The token table's row for each id, read without the rest of the table."""
        table = self._file.get_slice(self._keys["embeddings.word_embeddings.weight"])
        distinct, places = np.unique(ids, return_inverse=True)
        rows = np.array([table[token] for token in distinct.tolist()], np.float32)
        return rows.reshape(len(distinct), table.get_shape()[1])[places]


def _missing(folder: Path) -> list[str]:
    needed = list(_NEEDED)
    if (folder / "modules.json").is_file():
        for module in json.loads((folder / "modules.json").read_bytes()):
            if module["type"].endswith(("Pooling", "Dense")):
                needed.append(f"{module['path']}/config.json")
            if module["type"].endswith("Dense"):
                needed.append(f"{module['path']}/model.safetensors")
    return [file for file in needed if not (folder / file).is_file()]


def _download(name: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HFValidationError

    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=_FILES))
    except (OSError, HFValidationError) as error:
        raise ValueError(
            f"`encoder` must be a folder or a model on huggingface.co. Received: {name!r}, which "
            f"could not be fetched ({type(error).__name__}). Check the name and the connection, "
            "or pass a folder that holds the model."
        ) from error


def _downloaded(name: str, revision: str | None) -> Path | None:
    """A complete earlier download, so that later runs need no network and keep their revision."""
    from huggingface_hub import try_to_load_from_cache

    if not re.fullmatch(r"[\w.-]+(/[\w.-]+)?", name) or name.startswith("."):
        return None
    config = try_to_load_from_cache(name, "config.json", revision=revision)
    folder = Path(config).parent if isinstance(config, str) else None
    return folder if folder and not _missing(folder) else None


def find_checkpoint(name: str, revision: str | None = None) -> Checkpoint:
    """Locate a local folder, or download a Hugging Face model."""
    if Path(name).is_dir():
        folder = Path(name).resolve()
        files = [path for pattern in _FILES for path in folder.glob(pattern)]
        checkpoint = Checkpoint(str(folder), content_revision(files), folder)
    else:
        folder = _downloaded(name, revision) or _download(name, revision)
        checkpoint = Checkpoint(name, folder.name, folder)
    if missing := _missing(folder):
        raise ValueError(
            f"`encoder` must be a checkpoint with safetensors weights. Received: {name!r}, which "
            f"lacks {', '.join(missing)}. Export it again with `save_pretrained`."
        )
    return checkpoint
