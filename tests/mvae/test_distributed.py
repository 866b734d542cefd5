import json

import numpy as np

from tests.helpers import run_python
from tests.workers import output_of, two_workers

PROGRAM = """
import json, sys, tensorflow as tf
if sys.argv[1] == "mirrored":
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
from keras_zoo_core.training import resolve_strategy
strategy = resolve_strategy(sys.argv[1])
assert strategy.num_replicas_in_sync == 2
from tests.mvae import test_distributed
if sys.argv[1] == "mirrored":
    test_distributed.check_noise_and_classifier(strategy)
print(json.dumps(test_distributed.weights_without_noise(strategy)))
"""


def weights_without_noise(strategy):
    from keras_mvae import MVAE
    from keras_zoo_core.training import resolve_strategy

    rows = np.random.default_rng(0).normal(size=(33, 5))  # the last batch leaves a replica empty
    with resolve_strategy(strategy).scope():
        model = MVAE({"a": 3, "b": 2}, (4,), 2, variational=False, seed=0)
    model.fit({"a": rows[:, :3], "b": rows[:, 3:]}, epochs=3, batch_size=16, verbose=0)
    return np.concatenate([weight.ravel() for weight in model.get_weights()]).tolist()


def check_noise_and_classifier(strategy):
    from sklearn.base import clone

    from keras_mvae import OneClassTextClassifier, VAEBottleneck
    from tests.mvae.corpus import others, texts

    with strategy.scope():
        layer = VAEBottleneck(2, seed=0)
        layer.build((None, 2))
    draws = strategy.run(lambda: layer(np.ones((3, 2), "float32"), training=True))
    assert not np.allclose(*strategy.experimental_local_results(draws))
    model = clone(OneClassTextClassifier("fast", epochs=2, strategy=strategy)).fit(texts(0, 33))
    assert model.mvae_.trainer.strategy is strategy
    assert (model.predict(others(50)) < 0).mean() > 0.8


def test_two_devices_give_the_weights_of_one():
    two = json.loads(run_python(PROGRAM, "mirrored"))
    np.testing.assert_allclose(two, weights_without_noise(None), atol=1e-5)


def test_two_workers_give_the_weights_of_one():
    with two_workers(lambda _: ["-c", PROGRAM, "multi_worker"]) as workers:
        first, second = (json.loads(output_of(worker)) for worker in workers)
    assert first == second
    np.testing.assert_allclose(first, weights_without_noise(None), atol=1e-5)
