"""Fetch a Whisper checkpoint in Hugging Face's layout and convert it, once, for CTranslate2."""

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from keras_zoo_core.files import cache_folder
from keras_zoo_core.media.extras import import_extra
from keras_zoo_core.media.resume import digest_of

_FILES = ("config.json", "generation_config.json", "tokenizer.json", "model.safetensors")


def find_checkpoint(name: str) -> Path:
    """Return the folder of a Whisper checkpoint, downloading it if `name` is not a folder."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        try:
            folder = _download(name)
        except (OSError, ValueError) as error:
            raise OSError(
                f"`speech_model` must be a folder or a model on Hugging Face, but {name!r} could "
                f"not be fetched. Check the name and the connection, or give transcripts. {error}"
            ) from error
    missing = [file for file in _FILES if not (folder / file).is_file()]
    if missing or read_json(folder / "config.json").get("model_type") != "whisper":
        raise ValueError(
            f"`speech_model` must be a Whisper model with the files {', '.join(_FILES)}; received "
            f"{name!r}, which {f'lacks {missing}' if missing else 'is another kind of model'}. "
            "Use one such as 'openai/whisper-base'."
        )
    return folder


def _download(name: str) -> Path:
    """Prefer a complete earlier download: it needs no network and keeps transcripts the same."""
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    earlier = [try_to_load_from_cache(name, file) for file in _FILES]
    if all(isinstance(path, str) for path in earlier):
        return Path(str(earlier[0])).parent
    return Path(snapshot_download(name, allow_patterns=list(_FILES)))


def read_json(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes())


def fingerprint(checkpoint: Path) -> str:
    """Return a name that changes whenever a file of the checkpoint does."""
    files = [(checkpoint / file).resolve() for file in _FILES]
    return digest_of([(str(file), file.stat().st_size, file.stat().st_ctime_ns) for file in files])


def converted_folder(checkpoint: Path) -> Path:
    """Return the folder of the checkpoint's CTranslate2 form, with 8-bit weights."""
    folder = cache_folder() / "speech_models" / fingerprint(checkpoint)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                unfinished = Path(scratch, "model")
                unfinished.mkdir()
                _specification(checkpoint).save(str(unfinished))
                unfinished.rename(folder)
    return folder


def _specification(checkpoint: Path) -> Any:
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    config = read_json(checkpoint / "config.json")
    generation = read_json(checkpoint / "generation_config.json")
    spec = import_extra("ctranslate2.specs").WhisperSpec(
        config["encoder_layers"],
        config["encoder_attention_heads"],
        config["decoder_layers"],
        config["decoder_attention_heads"],
    )
    _Weights(load_file(checkpoint / "model.safetensors")).fill(spec)
    tokenizer = Tokenizer.from_file(str(checkpoint / "tokenizer.json"))
    # One token is the empty string, by which CTranslate2 knows a multilingual model.
    tokens = {index: token for token, index in tokenizer.get_vocab().items()}
    spec.register_vocabulary([tokens.get(i, f"<|{i}|>") for i in range(config["vocab_size"])])
    spec.config.suppress_ids = generation.get("suppress_tokens") or []
    spec.config.suppress_ids_begin = generation.get("begin_suppress_tokens") or []
    spec.config.lang_ids = sorted(generation.get("lang_to_id", {}).values())
    spec.validate()
    spec.optimize(quantization="int8")
    return spec


class _Weights:
    """Copies a checkpoint's tensors to their places in CTranslate2's description of Whisper."""

    def __init__(self, tensors: dict[str, np.ndarray]) -> None:
        self._tensors = tensors

    def fill(self, spec: Any) -> None:
        for side, stack in (("encoder", spec.encoder), ("decoder", spec.decoder)):
            stack.position_encodings.encodings = self._tensor(f"{side}.embed_positions.weight")
            self._norm(stack.layer_norm, f"{side}.layer_norm")
            for number, layer in enumerate(stack.layer):
                name = f"{side}.layers.{number}"
                self._attention(layer.self_attention, f"{name}.self_attn", "qkv")
                if side == "decoder":
                    self._attention(layer.attention, f"{name}.encoder_attn", "q", "kv")
                self._norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")
                self._linear(layer.ffn.linear_0, f"{name}.fc1")
                self._linear(layer.ffn.linear_1, f"{name}.fc2")
        self._linear(spec.encoder.conv1, "encoder.conv1")
        self._linear(spec.encoder.conv2, "encoder.conv2")
        token_table = self._tensor("decoder.embed_tokens.weight")
        spec.decoder.embeddings.weight = spec.decoder.projection.weight = token_table

    def _tensor(self, name: str) -> np.ndarray:
        return self._tensors[f"model.{name}"].astype(np.float32, copy=False)

    def _norm(self, spec: Any, name: str) -> None:
        spec.gamma, spec.beta = self._tensor(f"{name}.weight"), self._tensor(f"{name}.bias")

    def _linear(self, spec: Any, *names: str) -> None:
        """Fill one layer with the named layers, stacked. Whisper's keys have no bias."""
        weights = [self._tensor(f"{name}.weight") for name in names]
        biases = [
            np.zeros(len(weight), np.float32)
            if name.endswith("k_proj")
            else self._tensor(f"{name}.bias")
            for name, weight in zip(names, weights, strict=True)
        ]
        spec.weight, spec.bias = np.concatenate(weights), np.concatenate(biases)

    def _attention(self, spec: Any, name: str, *fused_groups: str) -> None:
        self._norm(spec.layer_norm, f"{name}_layer_norm")
        for linear, group in zip(spec.linear, [*fused_groups, ["out"]], strict=True):
            self._linear(linear, *(f"{name}.{part}_proj" for part in group))
