"""SAL's settings, what selection found, and the steps that the phases share."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import pandas as pd

from keras_sal.data.speakers import require_speakers
from keras_sal.networks.sal.closed_form import NOISE_SHAPES, SpeakerStatistics, uniform_scale
from keras_sal.networks.sal.halves import TwoHalves
from keras_sal.networks.sal.layers import GaussianSamplingLayer
from keras_sal.networks.sal.phases import AdditionStep, Phase
from keras_sal.networks.sal.representation import FrozenRepresentation
from keras_sal.networks.sal.rows import Rows, as_rows, hold_out_speakers, validation_rows
from keras_sal.networks.sal.targets import require_fitting_labels
from keras_zoo_core.checks import require_choice
from keras_zoo_core.training.arguments import take_rows
from keras_zoo_core.training.loop import Loop
from keras_zoo_core.training.model import ModelStep

TUNABLE = ("noise_scale", "l1_strength", "adjust_for_label", "noise")
_READERS_OF_X = ("call", "compute_loss", "compute_metrics", "train_step", "test_step")


class SelectingHalves(TwoHalves):
    """What `SALModel`'s public methods are made of. That class documents the arguments."""

    def __init__(
        self,
        representation: keras.Model,
        head: keras.Model,
        *,
        branches: Sequence[int | str] | None = None,
        noise_scale: float = 3.0,
        l1_strength: float = 0.0,
        adjust_for_label: bool = True,
        noise: str = "dimensions",
        trained: bool = False,
        max_cache_bytes: int = 2**31,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(representation, head, seed=seed, **kwargs)
        self.branches = None if branches is None else tuple(branches)
        self.noise_scale = noise_scale
        self.l1_strength = l1_strength
        self.adjust_for_label = adjust_for_label
        self.noise = noise
        self.trained = trained
        self.max_cache_bytes = max_cache_bytes
        self._check_settings()
        with self.training_strategy.scope():
            self.sampling = GaussianSamplingLayer(seed=seed, dtype="float32", name="speaker_noise")
        self.speaker_effects_: Any = None

    def get_config(self) -> dict[str, Any]:
        names = (*TUNABLE, "branches", "trained", "max_cache_bytes")
        return super().get_config() | {name: getattr(self, name) for name in names}

    @property
    def _cache_bytes(self) -> int:
        """A subclass's own steps must see X itself, so for them g(X) is never cached."""
        is_stock = all(getattr(type(self), m) is getattr(TwoHalves, m) for m in _READERS_OF_X)
        return self.max_cache_bytes if is_stock else 0

    def _check_settings(self) -> None:
        require_choice(self.noise, NOISE_SHAPES, "noise")
        for name in ("noise_scale", "l1_strength"):
            if not 0 <= (value := getattr(self, name)) < np.inf:
                raise ValueError(f"`{name}` must be finite and 0 or more. Received: {value}.")

    def _prepare(self, rows: Rows) -> FrozenRepresentation:
        """Build the model, and check that it suits the data."""
        self._check_settings()
        require_speakers(rows.speakers)
        batch = next(rows.batches()) if rows.is_streamed else rows.data
        sample = keras.tree.map_structure(
            keras.ops.convert_to_tensor, take_rows(batch["x"], slice(1))
        )
        with self.training_strategy.scope():
            frozen = FrozenRepresentation(self, rows, sample)
        require_fitting_labels(frozen.label_pairs(batch), self.loss)
        return frozen

    def _phase(
        self,
        x: Any,
        y: Any,
        groups: Any,
        sample_weight: Any = None,
        validation_data: Any = None,
        validation_split: float = 0.0,
        **options: Any,
    ) -> Phase:
        rows = as_rows(x, y, groups, sample_weight, options.get("steps_per_epoch"))
        validation = validation_rows(validation_data, groups, options.get("validation_steps"))
        if validation_split and validation is None:
            rows, validation = hold_out_speakers(rows, validation_split)
        self.require_compiled()
        return Phase(self._prepare(rows), rows, validation, options)

    def _train(self, phase: Phase, **changes: Any) -> keras.callbacks.History:
        loop = Loop(ModelStep(self))
        history = phase.run(loop, **changes)
        # The next phase has another loss, so it starts from the optimizer as this one found it.
        loop.reset_optimizer()
        self.trained, self.speaker_effects_ = True, None
        return history

    def _select(
        self,
        frozen: FrozenRepresentation,
        rows: Rows,
        statistics: SpeakerStatistics | None = None,
        effects: np.ndarray | None = None,
    ) -> None:
        statistics = statistics or frozen.statistics(rows)
        if effects is None:
            effects = statistics.effects(self.l1_strength, self.adjust_for_label)
        self.speakers_, self._speaker_rows = rows.speakers, statistics.counts
        parts = [np.array(part) for part in frozen.split(effects.astype("float32"))]
        self.speaker_effects_ = parts if len(parts) > 1 else parts[0]

    @property
    def _effects(self) -> np.ndarray:
        """h(Z) of all branches, as (speakers, width)."""
        if self.speaker_effects_ is None:
            raise ValueError("There is no h(Z) to add noise by. Call `select` before `add`.")
        parts = keras.tree.flatten(self.speaker_effects_)
        return np.hstack([part.reshape(len(part), -1) for part in parts])

    def _addition_loop(self, phase: Phase) -> Loop:
        effects, speakers = self._effects, phase.rows.speakers
        known = pd.Index(self.speakers_).get_indexer(pd.Index(speakers))
        if (known < 0).any():
            raise ValueError(
                f"`groups` must hold only speakers that `select` saw. Received: "
                f"{speakers[known < 0][:3].tolist()}. Call `select` on the same rows."
            )
        if self.noise == "uniform":
            effects = np.full_like(effects, uniform_scale(effects, self._speaker_rows))
        return Loop(AdditionStep(phase.frozen, effects[known]))
