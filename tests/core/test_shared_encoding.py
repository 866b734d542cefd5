"""Two worker processes, each with two logical devices. This file is also what they run."""

import json
import os
import sys

import numpy as np

from keras_zoo_core.encoders import load_encoder, share_encoding
from tests.core.tiny_checkpoint import WORDS, reference_states, write_checkpoint
from tests.helpers import word_encoder
from tests.workers import output_of, two_workers

TEXTS = [f"{first} {second}" for first in WORDS for second in WORDS[:10]]


def work(folder, index):
    import tensorflow as tf

    from keras_zoo_core.encoders.network import FloatNetwork
    from keras_zoo_core.training import resolve_strategy, strategies

    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    workers = resolve_strategy("multi_worker")
    os.environ["KERAS_ZOO_CACHE"] = f"{folder}/cache {index}"
    computed, devices, summed = {}, set(), strategies.sum_across_workers

    def as_on_gpus(array, strategy):
        assert array.dtype == np.float32
        return summed(array, strategy)

    strategies.sum_across_workers = as_on_gpus

    def count(case, texts, cached=()):
        calls = []
        encoder = load_encoder(lambda new: calls.extend(new) or word_encoder(new), case)
        if cached:
            encoder.encode(cached)
            calls.clear()
        with share_encoding(workers):
            np.testing.assert_array_equal(encoder.encode(texts), word_encoder(texts))
        computed[case] = len(calls)

    count("same texts", TEXTS)
    count("one text", TEXTS[:1])
    count("different texts", TEXTS[index::2])
    count("one warm cache", TEXTS, cached=TEXTS if index == 0 else ())

    encoder, apply = load_encoder(f"{folder}/model"), FloatNetwork._apply
    with workers.scope(), share_encoding(None):
        states = encoder.layer_states([[2, 5, 3], [2, 5, 6, 3], [2, 3]], 1)
    for found, text in zip(states, ["w1", "w1 w2", ""], strict=True):
        np.testing.assert_allclose(found, reference_states(folder / "model", text, 1), atol=1e-5)

    def noting_the_device(*arguments):
        output = apply(*arguments)
        devices.add(output.backing_device.rpartition("device:")[2])
        return output

    FloatNetwork._apply = noting_the_device
    with share_encoding(tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])):
        vectors = encoder.encode(TEXTS)
    expected = [reference_states(folder / "model", text).mean(0) for text in TEXTS[::20]]
    np.testing.assert_allclose(vectors[::20], expected, atol=1e-5)
    count("both are done", TEXTS)
    print(json.dumps([computed, sorted(devices)]))


def test_workers_and_replicas_share_the_texts(tmp_path):
    write_checkpoint(tmp_path / "model")
    with two_workers(lambda index: ["-m", __spec__.name, tmp_path, index]) as workers:
        (first, devices), (second, _) = (json.loads(output_of(worker)) for worker in workers)
    assert {case: (first[case], second[case]) for case in first} == {
        "same texts": (200, 200),
        "one text": (1, 0),
        "different texts": (200, 200),
        "one warm cache": (0, 200),
        "both are done": (200, 200),
    }
    assert devices == ["CPU:0", "CPU:1"]


if __name__ == "__main__":
    from pathlib import Path

    work(Path(sys.argv[1]), int(sys.argv[2]))
