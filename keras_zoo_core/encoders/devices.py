"""Where the encoders run, and in which number format."""

import os

import joblib

from keras_zoo_core.cluster import grow_gpu_memory_on_demand

grow_gpu_memory_on_demand()


def number_format(precision: str) -> str:
    """What a precision means on this machine: "float32", "float16" or "int8"."""
    if precision == "float32":
        return precision
    import tensorflow as tf

    return "float16" if tf.config.get_visible_devices("GPU") else "int8"


def cores() -> int:
    """How many CPU cores to use: as many as TensorFlow's own operations may."""
    import tensorflow as tf

    return (
        tf.config.threading.get_intra_op_parallelism_threads()
        or int(os.environ.get("TF_NUM_INTRAOP_THREADS") or 0)
        or joblib.cpu_count()
    )
