"""Whisper's decoder, converted once for CTranslate2."""

from typing import TYPE_CHECKING

import numpy as np

from keras_zoo_core.files import scratch_folder
from keras_zoo_core.media.extras import import_extra
from keras_zoo_core.media.resume import digest_of, load_arrays, store_arrays
from keras_zoo_core.media.speech.checkpoint import WhisperCheckpoint

if TYPE_CHECKING:
    from ctranslate2.models import Whisper
    from ctranslate2.specs import LayerSpec, WhisperSpec


def load_decoder(
    checkpoint: WhisperCheckpoint, vocabulary: dict[str, int], **threads: int
) -> "Whisper":
    """Return a CTranslate2 Whisper with 8-bit weights, which reads the Keras encoder's output."""
    ctranslate2 = import_extra("ctranslate2")
    key = digest_of([checkpoint.fingerprint, ctranslate2.__version__])
    if not (converted := load_arrays("decoders", key)):
        with scratch_folder() as folder:
            _specification(checkpoint, vocabulary).save(str(folder))
            converted = {file.name: np.fromfile(file, np.uint8) for file in folder.iterdir()}
        store_arrays("decoders", key, converted)
    files = {name: data.tobytes() for name, data in converted.items()}
    return ctranslate2.models.Whisper("whisper", files=files, **threads)


def _specification(checkpoint: WhisperCheckpoint, vocabulary: dict[str, int]) -> "WhisperSpec":
    config, generation = checkpoint.config, checkpoint.files.read_json("generation_config.json")
    # CTranslate2 insists on an encoder, which never runs: one block of it is enough.
    spec = import_extra("ctranslate2.specs").WhisperSpec(
        1,
        config["encoder_attention_heads"],
        config["decoder_layers"],
        config["decoder_attention_heads"],
    )
    _Weights(checkpoint).fill(spec)
    # One token is the empty string, by which CTranslate2 knows a multilingual model.
    tokens = {index: token for token, index in vocabulary.items()}
    spec.register_vocabulary([tokens.get(i, f"<|{i}|>") for i in range(config["vocab_size"])])
    spec.config.suppress_ids = generation.get("suppress_tokens") or []
    spec.config.suppress_ids_begin = generation.get("begin_suppress_tokens") or []
    spec.config.lang_ids = sorted(generation.get("lang_to_id", {}).values())
    spec.validate()
    spec.optimize(quantization="int8")
    return spec


class _Weights:
    """Copies a checkpoint's tensors to their places in CTranslate2's description of Whisper."""

    def __init__(self, checkpoint: WhisperCheckpoint) -> None:
        self._checkpoint = checkpoint

    def fill(self, spec: "WhisperSpec") -> None:
        tensor = self._checkpoint.tensor
        for side, stack in (("encoder", spec.encoder), ("decoder", spec.decoder)):
            stack.position_encodings.encodings = tensor(f"{side}.embed_positions.weight")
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
        token_table = tensor("decoder.embed_tokens.weight")
        spec.decoder.embeddings.weight = spec.decoder.projection.weight = token_table

    def _norm(self, spec: "LayerSpec", name: str) -> None:
        spec.gamma, spec.beta = self._checkpoint.layer(name)

    def _linear(self, spec: "LayerSpec", *names: str) -> None:
        """Fill one layer with the named layers, stacked."""
        parts = zip(*map(self._checkpoint.layer, names), strict=True)
        spec.weight, spec.bias = map(np.concatenate, parts)

    def _attention(self, spec: "LayerSpec", name: str, *fused_groups: str) -> None:
        self._norm(spec.layer_norm, f"{name}_layer_norm")
        for linear, group in zip(spec.linear, [*fused_groups, ["out"]], strict=True):
            self._linear(linear, *(f"{name}.{part}_proj" for part in group))
