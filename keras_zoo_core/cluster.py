"""This process's place among the workers and on their GPUs, usable without TensorFlow.

A process counts as a worker once it has used a multi-worker strategy. A TF_CONFIG that merely
lies in the environment does not stop it from writing its files.
"""

import os

_is_chief = True


def grow_gpu_memory_on_demand() -> None:
    """Call before TensorFlow starts, which otherwise takes nearly all of each GPU's memory."""
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")


def join_cluster(*, as_chief: bool) -> None:
    global _is_chief
    _is_chief = as_chief


def is_chief() -> bool:
    """Whether this process writes the files: true for a lone process and for the first worker."""
    return _is_chief
