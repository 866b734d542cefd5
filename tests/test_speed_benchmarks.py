"""The timings are no test's business, but both sides of a comparison must do the same work."""

import numpy as np
import pytest
from scipy.stats import spearmanr

from benchmarks.speed import networks, stock_keras


@pytest.fixture(scope="module")
def sides():
    return [kind(networks.WIDTH, (2, 3)) for kind in (networks.Protocol, stock_keras.Protocol)]


def test_both_protocols_train_a_network_of_the_same_size(sides):
    ours, theirs = (sum(w.numpy().size for w in side.model.trainable_weights) for side in sides)
    assert ours == theirs


def test_both_protocols_give_the_training_rows_the_same_density(sides):
    train = networks.embeddings(np.arange(60) % 3, seed=0)
    ours, theirs = (side.density(train, train)[0] for side in sides)
    np.testing.assert_allclose(ours, theirs, atol=0.02)
    assert np.abs(ours - theirs[::-1, ::-1]).max() > 0.02


def test_both_protocols_rank_and_accept_the_same_rows(sides):
    train, test = (networks.embeddings(np.arange(120) % topics, topics) for topics in (3, 12))
    nus = [0.05, 0.5]
    for ours, theirs in zip(*(side.scores(train, test, nus) for side in sides), strict=True):
        assert spearmanr(ours, theirs).statistic > 0.999
        assert np.mean((ours > 0) == (theirs > 0)) > 0.98


@pytest.mark.parametrize("kind", [networks.Protocol, stock_keras.Protocol])
def test_the_timed_protocol_solves_its_task(kind):
    assert networks.paper_protocol(kind, 1, 120, (1, 2))["Best setting's AUROC"] > 0.7
