"""From token states to a sentence vector, as a checkpoint's modules.json describes."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from keras_zoo_core.checks import require_choice
from keras_zoo_core.encoders.checkpoint import TextCheckpoint
from keras_zoo_core.encoders.settings import require_defaults
from keras_zoo_core.huggingface import Config

Step = Callable[[np.ndarray], np.ndarray]

# In the order in which sentence-transformers joins them: mode -> (its flag, the reduction).
_MODES: dict[str, tuple[str, Step]] = {
    "cls": ("pooling_mode_cls_token", lambda states: states[0]),
    "max": ("pooling_mode_max_tokens", lambda states: states.max(0)),
    "mean": ("pooling_mode_mean_tokens", lambda states: states.mean(0)),
    "mean_sqrt_len_tokens": (
        "pooling_mode_mean_sqrt_len_tokens",
        lambda states: states.sum(0) / len(states) ** 0.5,
    ),
}
_ACTIVATIONS: dict[str, Step] = {"Tanh": np.tanh, "Identity": np.asarray}
_WORKS_ON_SENTENCES = dict.fromkeys(
    ("module_input_name", "module_output_name"), "sentence_embedding"
)


def unit_rows(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)


def _pooling_modes(config: Config) -> list[str]:
    named = config.get("pooling_mode")
    by_flag = {flag: mode for mode, (flag, _) in _MODES.items()}
    unknown = [key for key in config if key.startswith("pooling_mode_") and key not in by_flag]
    flags = [by_flag.get(flag, flag) for flag in [*by_flag, *unknown] if config.get(flag)]
    modes = [named] if isinstance(named, str) else named or flags
    for mode in modes:
        require_choice(mode, _MODES, "encoder's pooling mode")
    return modes


class _Dense:
    def __init__(
        self, checkpoint: TextCheckpoint, module: str, config: Config, residual: bool
    ) -> None:
        checkpoint.files.require(f"{module}/model.safetensors")
        activation = config["activation_function"].rpartition(".")[2]
        require_choice(activation, _ACTIVATIONS, "encoder's dense activation")
        self._activation = _ACTIVATIONS[activation]
        self._checkpoint, self._module, self._residual = checkpoint, module, residual

    @cached_property
    def _weights(self) -> dict[str, np.ndarray]:
        stored = self._checkpoint.weights(self._module)
        names = "linear.weight", "linear.bias", "residual.weight"
        return {name: stored[name].T for name in names if name in stored}

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        weights = self._weights
        output = self._activation(rows @ weights["linear.weight"] + weights.get("linear.bias", 0))
        if self._residual:
            output += rows @ weights["residual.weight"] if "residual.weight" in weights else rows
        return output


class SentenceHead:
    """Pooling, then any dense and normalising steps. A plain checkpoint gets mean pooling.

    With a `width`, only so many leading columns are kept.
    """

    def __init__(self, checkpoint: TextCheckpoint, width: int | None) -> None:
        self._modes = ["mean"]
        self._steps: list[Step] = []
        self._width = width
        self.pools_prefix = True
        for module in checkpoint.files.read_json("modules.json", []):
            kind, path = module["type"].rpartition(".")[2], module["path"]
            require_choice(kind, ("Transformer", "Pooling", "Dense", "Normalize"), "encoder module")
            if kind == "Normalize":
                self._options(checkpoint, path)
                self._steps.append(unit_rows)
            elif kind == "Pooling":
                config = checkpoint.files.read_json(f"{path}/config.json")
                self._modes = _pooling_modes(config)
                self.pools_prefix = config.get("include_prompt", True)
            elif kind == "Dense":
                config = checkpoint.files.read_json(f"{path}/config.json")
                residual = self._options(checkpoint, path).get("use_residual", False)
                self._steps.append(_Dense(checkpoint, path, config, residual))

    def _options(self, checkpoint: TextCheckpoint, module: str) -> Config:
        options = checkpoint.files.read_json(f"{module}/config.json", {})
        require_defaults(options, _WORKS_ON_SENTENCES)
        return options

    @property
    def reads_first_only(self) -> bool:
        return self._modes == ["cls"]

    def pool(self, states: np.ndarray) -> np.ndarray:
        """One window's states (tokens, width) as one vector."""
        return np.concatenate([_MODES[mode][1](states) for mode in self._modes])

    def finish(self, pooled: np.ndarray) -> np.ndarray:
        for step in self._steps:
            pooled = step(pooled)
        return pooled[:, : self._width]
