import json

import numpy as np
from sklearn.base import clone

from tests.helpers import run_python
from tests.workers import output_of, two_workers

PROGRAM = """
import json, sys, tensorflow as tf
if sys.argv[1] == "mirrored":
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
from keras_zoo_core.training import resolve_strategy
assert resolve_strategy(sys.argv[1]).num_replicas_in_sync == 2
from tests.sal.test_distributed import results
print(json.dumps(results(sys.argv[1])))
"""


def results(strategy):
    import tensorflow as tf

    from keras_sal import SALModel, SentimentClassifier
    from keras_zoo_core.training import resolve_strategy
    from tests.sal.made_up import arrays, halves, utterances

    x, y, groups = arrays(rows=49)  # the last batch has one row, so one replica gets none
    with resolve_strategy(strategy).scope():
        model = SALModel(*halves(), noise_scale=0, max_cache_bytes=0, seed=0)
    model.compile("adam", "binary_crossentropy", ["accuracy"])
    history = model.fit(tf.data.Dataset.from_tensor_slices((x, y, groups)).batch(16), epochs=2)
    quiet = np.array(model(x))
    model.noise_scale = 3
    model.add(x, y, groups=groups, epochs=1)
    assert not np.array_equal(quiet, model(x))
    table = utterances().drop(columns="text")
    classifier = clone(SentimentClassifier(strategy=resolve_strategy(strategy))).fit(table)
    found = (
        model.speaker_effects_,
        quiet,
        history.history["accuracy"],
        classifier.predict_proba(table),
    )
    return np.concatenate([np.ravel(part) for part in found]).tolist()


def test_two_devices_give_the_results_of_one():
    np.testing.assert_allclose(
        json.loads(run_python(PROGRAM, "mirrored")), results(None), atol=1e-3
    )


def test_two_workers_sum_their_speaker_statistics_and_give_the_results_of_one():
    with two_workers(lambda _: ["-c", PROGRAM, "multi_worker"]) as workers:
        first, second = (json.loads(output_of(worker)) for worker in workers)
    assert first == second
    np.testing.assert_allclose(first, results(None), atol=1e-3)
