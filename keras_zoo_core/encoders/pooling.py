"""From token states to a sentence vector, as a checkpoint's modules.json describes."""

from collections.abc import Callable
from functools import partial

import numpy as np

from keras_zoo_core.checks import require_choice
from keras_zoo_core.encoders.checkpoint import Checkpoint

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


def _dense(kernel: np.ndarray, bias: np.ndarray, activation: Step, rows: np.ndarray) -> np.ndarray:
    return activation(rows @ kernel + bias)


def unit_rows(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)


def _pooling_modes(config: dict) -> list[str]:
    named = config.get("pooling_mode")
    by_flag = {flag: mode for mode, (flag, _) in _MODES.items()}
    unknown = [key for key in config if key.startswith("pooling_mode_") and key not in by_flag]
    flags = [by_flag.get(flag, flag) for flag in [*by_flag, *unknown] if config.get(flag)]
    modes = [named] if isinstance(named, str) else named or flags
    for mode in modes:
        require_choice(mode, _MODES, "encoder's pooling mode")
    return modes


class SentenceHead:
    """Pooling, then any dense and normalising steps. A plain checkpoint gets mean pooling."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._modes = ["mean"]
        self._steps: list[Step] = []
        for module in checkpoint.read_json("modules.json", []):
            kind = module["type"].rpartition(".")[2]
            require_choice(kind, ("Transformer", "Pooling", "Dense", "Normalize"), "encoder module")
            if kind == "Pooling":
                self._modes = _pooling_modes(checkpoint.read_json(f"{module['path']}/config.json"))
            elif kind == "Normalize":
                self._steps.append(unit_rows)
            elif kind == "Dense":
                config = checkpoint.read_json(f"{module['path']}/config.json")
                activation = config["activation_function"].rpartition(".")[2]
                require_choice(activation, _ACTIVATIONS, "encoder's dense activation")
                weights = checkpoint.weights(module["path"])
                bias = weights["linear.bias"] if config["bias"] else np.zeros(1, np.float32)
                kernel = weights["linear.weight"].T
                self._steps.append(partial(_dense, kernel, bias, _ACTIVATIONS[activation]))

    def pool(self, states: np.ndarray) -> np.ndarray:
        """One window's states (tokens, width) as one vector."""
        return np.concatenate([_MODES[mode][1](states) for mode in self._modes])

    def finish(self, pooled: np.ndarray) -> np.ndarray:
        for step in self._steps:
            pooled = step(pooled)
        return pooled
