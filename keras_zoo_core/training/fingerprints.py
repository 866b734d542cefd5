"""Digests of what a fit depends on, so that a checkpoint serves only the same fit."""

import hashlib
from collections.abc import Iterable
from typing import Any

import numpy as np
import tensorflow as tf


def digest_of(values: Any) -> str:
    """A digest of any nest of arrays, tensors, texts and numbers."""
    digest = hashlib.sha256()
    for leaf in tf.nest.flatten(values, expand_composites=True):
        array = np.asarray(leaf)
        digest.update(f"{array.dtype}{array.shape}".encode())
        digest.update(repr(array.tolist()).encode() if array.dtype == object else array.tobytes())
    return digest.hexdigest()


def digest_of_rows(batches: Iterable[Any]) -> str:
    """A digest that is the same in whatever order the rows come."""
    total = 0
    for batch in batches:
        leaves = [leaf.numpy() for leaf in tf.nest.flatten(batch)]
        total += sum(int(digest_of(row), 16) for row in zip(*leaves, strict=True))
    return f"{total:x}"


def digest_of_constants(trace: Any) -> str:
    """A digest of the numbers that a traced function took from outside its arguments."""
    graph = trace.graph.as_graph_def()
    nodes = [*graph.node, *(node for inner in graph.library.function for node in inner.node_def)]
    # Texts are left out, since they hold the layers' names, which a rerun need not repeat.
    constants = [
        node.attr["value"].tensor.SerializeToString()
        for node in nodes
        if node.op == "Const" and node.attr["dtype"].type != tf.string.as_datatype_enum
    ]
    captured = [
        tensor for tensor in trace.captured_inputs if tensor.dtype not in (tf.resource, tf.variant)
    ]
    return digest_of([sorted(hashlib.sha256(part).hexdigest() for part in constants), captured])
