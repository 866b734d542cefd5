"""This process's place among the workers, readable without TensorFlow.

A process counts as a worker once it has used a multi-worker strategy. A TF_CONFIG that merely
lies in the environment does not stop it from writing its files.
"""

_is_chief = True


def join_cluster(*, as_chief: bool) -> None:
    global _is_chief
    _is_chief = as_chief


def is_chief() -> bool:
    """Whether this process writes the files: true for a lone process and for the first worker."""
    return _is_chief
