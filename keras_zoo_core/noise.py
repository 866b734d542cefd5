"""Random noise that differs between replicas."""

import keras
import tensorflow as tf

from keras_zoo_core.tensors import Shape, Tensor

# Far from the small steps by which neighbouring layers' seeds usually differ.
_SEED_STRIDE = 1_000_003


def replica_seed_offset(dtype: str) -> Tensor:
    """What to add to a seed generator's state to give this replica a stream of its own."""
    context = tf.distribute.get_replica_context()
    replica = 0 if context is None else context.replica_id_in_sync_group
    return tf.cast(replica, dtype) * tf.constant([_SEED_STRIDE, 0], dtype)


def replica_seed(seed_generator: keras.random.SeedGenerator) -> Tensor:
    """The next seed for this replica. A plain `SeedGenerator` gives every replica the same."""
    return seed_generator.next() + replica_seed_offset(seed_generator.state.dtype)


def replica_normal(
    shape: Shape | Tensor, seed_generator: keras.random.SeedGenerator, dtype: str | None = None
) -> Tensor:
    """Draw standard normal noise, which differs between replicas."""
    seed = replica_seed(seed_generator)
    return tf.random.stateless_normal(shape, seed, dtype=dtype or keras.config.floatx())
