"""Weighs the experts' scores into calibrated predictions, from held-out speakers alone."""

import math
from itertools import product
from typing import Any

import keras
import numpy as np
from keras import ops
from scipy.optimize import nnls

from keras_sal.data.speakers import clear_gain
from keras_sal.estimators.base import Task, Training
from keras_zoo_core.training import train

_FEWEST_ROWS = 20
_STEPS = 250
_BATCH_SIZE = 2048


@keras.saving.register_keras_serializable(package="keras_sal")
class ExpertMixture(keras.layers.Layer):
    """Maps scores (rows, experts, outputs) and presence (rows, modalities) to logits.

    Each subset of the modalities has its own weights, so a modality that adds nothing beside the
    text still counts where the text is missing.
    """

    def build(self, scores_shape: Any, present_shape: Any) -> None:
        _, experts, outputs = scores_shape
        subsets = 2 ** present_shape[1]
        self.gate = self.add_weight((subsets, experts), "zeros", trainable=False, name="gate")
        self.kernel = self.add_weight(
            (subsets, experts), "zeros", constraint=keras.constraints.NonNeg(), name="kernel"
        )
        self.bias = self.add_weight((subsets, outputs), "zeros", name="bias")

    def call(self, scores: Any, present: Any) -> Any:
        bits = 2 ** np.arange(present.shape[1], dtype="int32")[::-1]
        subset = ops.one_hot(ops.sum(ops.cast(present, "int32") * bits, 1), self.gate.shape[0])
        weights = ops.matmul(subset, self.kernel * self.gate)
        return ops.sum(scores * weights[:, :, None], 1) + ops.matmul(subset, self.bias)


def subsets_of(modalities: int) -> np.ndarray:
    """(subsets, modalities), in the order of `ExpertMixture`'s weights. The last has them all."""
    return np.array(list(product([False, True], repeat=modalities)))


def mixed(scores: np.ndarray, present: np.ndarray, mixture: list[np.ndarray]) -> np.ndarray:
    layer = ExpertMixture()
    layer.build(scores.shape, present.shape)
    layer.set_weights(mixture)
    return np.asarray(layer(scores.astype(np.float32), present), float)


def unexplained(scores: np.ndarray, training: Training) -> np.ndarray:
    """What the best sum of these experts' scores (rows, experts, outputs) leaves of the targets."""
    weights = training.weights
    scores, targets = (x - np.average(x, 0, weights) for x in (scores, training.targets))
    if not scores.shape[1]:
        return targets
    design = scores.transpose(0, 2, 1).reshape(targets.size, -1)
    root = np.repeat(np.sqrt(weights), targets.shape[1])
    shares = nnls(design * root[:, None], targets.ravel() * root)[0]
    return targets - (design @ shares).reshape(targets.shape)


def _rows_with(subset: np.ndarray, present: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(present[:, subset].all(1))
    return rows if len(rows) >= _FEWEST_ROWS else np.arange(len(present))


def _useful_experts(
    scores: np.ndarray, teams: list[list[int]], training: Training, keep_best: bool
) -> list[int]:
    """Take each team of experts, best first, that clearly adds to those before it."""

    def errors(experts: list[int]) -> np.ndarray:
        return (unexplained(scores[:, experts], training) ** 2).sum(1) * training.weights

    kept: list[int] = []
    for team in sorted(teams, key=lambda team: errors(team).sum()):
        is_needed = keep_best and not kept
        if is_needed or clear_gain(errors(kept) - errors(kept + team), training.speakers):
            kept += team
    return kept


def choose_experts(
    scores: np.ndarray, present: np.ndarray, reads: np.ndarray, training: Training
) -> np.ndarray:
    """Which experts count for each subset of the modalities: (subsets, experts).

    `reads` (experts, modalities) says what each expert needs. Those that need the same are a team.
    """
    subsets = subsets_of(present.shape[1])
    gate = np.zeros((len(subsets), len(reads)), bool)
    teams = [np.flatnonzero((reads == own).all(1)).tolist() for own in np.unique(reads, axis=0)]
    row_counts = np.array([len(_rows_with(subset, present)) for subset in subsets])
    for index, subset in reversed(list(enumerate(subsets))):
        usable = reads[:, ~subset].sum(1) == 0
        # Taking away a modality that was not used changes nothing.
        alike = subsets[:, subset].all(1) & (row_counts == row_counts[index])
        alike &= ~gate[:, ~usable].any(1) & (np.arange(len(subsets)) > index)
        if alike.any():
            gate[index] = gate[alike][-1]
            continue
        rows, own = _rows_with(subset, present), [team for team in teams if usable[team[0]]]
        gate[index, _useful_experts(scores[rows], own, training.of_rows(rows), subset.all())] = True
    return gate


def trusted_shares(members: np.ndarray, speakers: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The shares of the classes (one-hot `members`) to expect among new speakers.

    Where speakers keep to one label, the shares in training mostly tell who happened to talk most.
    They move towards equal shares as far as that explains their difference (James-Stein).
    """
    shares, equal = np.average(members, 0, weights), 1 / members.shape[1]
    deviations = (members - shares) * (weights / weights.sum())[:, None]
    by_speaker = np.stack([np.bincount(speakers, column) for column in deviations.T])
    from_speakers = (by_speaker**2).sum() - (deviations**2).sum()
    pull = np.clip(from_speakers / max(((shares - equal) ** 2).sum(), 1e-12), 0, 1)
    return shares + pull * (equal - shares)


def fit_mixture(
    scores: np.ndarray, present: np.ndarray, gate: np.ndarray, task: Task, training: Training
) -> list[np.ndarray]:
    """The weights of an `ExpertMixture` with this `gate`."""
    subsets = subsets_of(present.shape[1])
    spread = np.sqrt((scores**2).mean((0, 2)))
    inverse = np.divide(1, spread, np.zeros_like(spread), where=spread > 1e-12)
    scores, targets, weights = scores * inverse[:, None], training.targets, training.weights
    if task.classes:
        classes = targets if task.classes > 2 else np.hstack([1 - targets, targets])
        wanted = trusted_shares(classes, training.speakers, weights)
        weights = weights * (classes @ (wanted / np.average(classes, 0, weights)))
        # One made-up row of each class keeps separable data from giving certainty.
        targets = (targets * len(targets) + 1) / (len(targets) + task.classes)
    # Subsets with the same experts and rows are trained once.
    members = [_rows_with(subset, present) for subset in subsets]
    keys = [(gate[index].tobytes(), hash(rows.tobytes())) for index, rows in enumerate(members)]
    source = [keys.index(key) for key in keys]
    trained = np.unique(source)
    rows = np.concatenate([members[index] for index in trained])
    data = {
        "scores": scores[rows],
        "present": np.repeat(subsets[trained], [len(members[i]) for i in trained], 0).astype(float),
        "targets": targets[rows],
        "weights": weights[rows],
    }
    steps_per_epoch = math.ceil(len(rows) / _BATCH_SIZE)
    epochs = math.ceil(_STEPS / steps_per_epoch)
    with training.strategy.scope():
        inputs = [keras.Input(data[name].shape[1:]) for name in ("scores", "present")]
        mixture = ExpertMixture()
        model = keras.Model(inputs, mixture(*inputs))
        mixture.gate.assign(gate.astype(np.float32))
        rate = keras.optimizers.schedules.CosineDecay(0.15, epochs * steps_per_epoch)
        optimizer = keras.optimizers.Adam(rate, beta_2=0.99)

    def loss(batch: dict[str, Any], _: bool) -> Any:
        logits = mixture(batch["scores"], batch["present"])
        return task.loss(batch["targets"], logits) * batch["weights"]

    train(
        loss,
        mixture.trainable_weights,
        data,
        optimizer=optimizer,
        model=model,
        epochs=epochs,
        batch_size=_BATCH_SIZE,
        callbacks=training.callbacks,
        seed=training.seed,
    )
    mixture.kernel.assign(mixture.kernel.numpy()[source] * gate * inverse)
    mixture.bias.assign(mixture.bias.numpy()[source])
    return mixture.get_weights()
