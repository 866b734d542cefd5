"""Choosing a tf.distribute strategy, and exchanging arrays between its workers."""

import os
import warnings
from collections.abc import Sequence
from functools import cache
from typing import TypeAlias, TypeVar

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from keras_zoo_core.cluster import grow_gpu_memory_on_demand, join_cluster

StrategyLike: TypeAlias = str | tf.distribute.Strategy | None
Stateful = TypeVar("Stateful", keras.optimizers.Optimizer, keras.metrics.Metric)


def resolve_strategy(strategy: StrategyLike) -> tf.distribute.Strategy:
    """Turn a `strategy=` argument into a strategy. A name always gives the same object.

    Parameters
    ----------
    strategy : None, "mirrored", "multi_worker" or tf.distribute.Strategy
        None is the strategy in scope, if any. "mirrored" uses every visible GPU, or every logical
        CPU device when there is none. "multi_worker" reads TF_CONFIG, and must come before any
        other use of TensorFlow in the process.
    """
    if strategy is None:
        strategy = tf.distribute.get_strategy()
    elif strategy == "mirrored":
        strategy = _mirrored()
    elif strategy == "multi_worker":
        strategy = _multi_worker()
    # The default strategy is not an instance of tf.distribute.Strategy.
    elif not hasattr(strategy, "num_replicas_in_sync"):
        raise ValueError(
            'strategy must be None, "mirrored", "multi_worker" or a tf.distribute.Strategy; '
            f"received {strategy!r}. Leave it out to train on one device."
        )
    index, count = worker_position(strategy)
    if count > 1:
        join_cluster(as_chief=index == 0)
    return strategy


def strategy_of(variables: Sequence[keras.Variable]) -> tf.distribute.Strategy:
    """The strategy in whose scope these Keras variables were made."""
    built_in = getattr(variables[0].value, "distribute_strategy", None) if variables else None
    return resolve_strategy(built_in)


def in_scope(thing: Stateful, strategy: tf.distribute.Strategy) -> Stateful:
    """This optimizer or metric, or a copy if it was made outside the strategy's scope."""
    if all(strategy.extended.variable_created_in_scope(each.value) for each in thing.variables):
        return thing
    with strategy.scope():
        return type(thing).from_config(thing.get_config())


def describe_devices(strategy: StrategyLike = None) -> str:
    """The devices that training uses, such as "the CPU" or "2 GPUs on each of 3 workers"."""
    strategy = resolve_strategy(strategy)
    workers = worker_position(strategy)[1]
    placed = tf.distribute.MirroredStrategy | tf.distribute.MultiWorkerMirroredStrategy
    if isinstance(strategy, placed | tf.distribute.OneDeviceStrategy):
        devices = strategy.extended.worker_devices
        kind, count = tf.DeviceSpec.from_string(devices[0]).device_type, len(devices)
    else:
        kind, count = "GPU" if tf.config.get_visible_devices("GPU") else "CPU", 1
    if kind == "CPU":
        local = "the CPU" if count == 1 else f"the CPU, as {count} logical devices"
    else:
        local = f"{count} {kind}{'s' * (count > 1)}"
    return local if workers == 1 else f"{local} on each of {workers} workers"


def worker_position(strategy: tf.distribute.Strategy) -> tuple[int, int]:
    """This worker's index and the number of workers: (0, 1) on one machine. The chief is 0."""
    if not isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy):
        return 0, 1
    resolver = strategy.cluster_resolver
    jobs = resolver.cluster_spec().as_dict()
    chiefs = len(jobs.get("chief", ()))
    index = (resolver.task_id or 0) + (chiefs if resolver.task_type == "worker" else 0)
    return index, max(1, chiefs + len(jobs.get("worker", ())))


def sum_across_workers(array: ArrayLike, strategy: tf.distribute.Strategy) -> np.ndarray:
    """Add up each worker's array. Every worker must call this, with one shape and dtype."""
    array = np.asarray(array)
    workers = worker_position(strategy)[1]
    if workers == 1:
        return array
    local_replicas = strategy.num_replicas_in_sync // workers

    def once_per_worker(context: tf.distribute.experimental.ValueContext) -> tf.Tensor:
        is_first = context.replica_id_in_sync_group % local_replicas == 0
        return tf.constant(array if is_first else np.zeros_like(array))

    shares = strategy.experimental_distribute_values_from_function(once_per_worker)
    return np.asarray(strategy.reduce("SUM", shares, axis=None))


def from_chief(array: ArrayLike, strategy: tf.distribute.Strategy) -> np.ndarray:
    """Give every worker the chief's array. The others pass one of the same shape and dtype."""
    is_first = worker_position(strategy)[0] == 0
    return sum_across_workers(array if is_first else np.zeros_like(array), strategy)


@cache
def _mirrored() -> tf.distribute.Strategy:
    grow_gpu_memory_on_demand()
    devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    if len(devices) == 1 and devices[0].device_type == "CPU":
        warnings.warn(
            'The "mirrored" strategy found no GPU, so this runs on the CPU. If the machine has '
            'one, install the CUDA libraries. In the project\'s folder, run: pip install ".[gpu]"',
            stacklevel=3,
        )
    return tf.distribute.MirroredStrategy([device.name for device in devices])


@cache
def _multi_worker() -> tf.distribute.Strategy:
    if not os.environ.get("TF_CONFIG"):
        raise ValueError(
            'strategy "multi_worker" needs the TF_CONFIG environment variable, which is not set. '
            'Describe the cluster there, or use "mirrored" on one machine.'
        )
    grow_gpu_memory_on_demand()
    return tf.distribute.MultiWorkerMirroredStrategy()
