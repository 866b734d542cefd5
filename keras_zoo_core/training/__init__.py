"""The one training loop, and what it needs to run on several devices and machines."""

import keras_zoo_core.saving.saved_state  # noqa: F401  (lets keras.saving.load_model open our files)
from keras_zoo_core.cluster import is_chief
from keras_zoo_core.training.checkpoints import resumable
from keras_zoo_core.training.fused_adam import FusedAdam
from keras_zoo_core.training.strategies import (
    StrategyLike,
    describe_devices,
    from_chief,
    resolve_strategy,
    strategy_of,
    sum_across_workers,
    worker_position,
)
from keras_zoo_core.training.trainer import Trainer, train

__all__ = [
    "FusedAdam",
    "StrategyLike",
    "Trainer",
    "describe_devices",
    "from_chief",
    "is_chief",
    "resolve_strategy",
    "resumable",
    "strategy_of",
    "sum_across_workers",
    "train",
    "worker_position",
]
