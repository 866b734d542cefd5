"""The timings are no test's business, but what is timed must exist and do the same work."""

from importlib import import_module
from inspect import signature

import numpy as np
import pytest
from sklearn.cluster import KMeans

from benchmarks.speed import __main__ as speed
from benchmarks.speed import usual
from benchmarks.speed.inputs import vectors
from keras_mvae import DensityFeatures

SETUPS = {
    **{work: row[2:] for work, row in speed.COMPARISONS.items()},
    **{work: row[1:] for work, row in speed.GROWTH.items()},
}


@pytest.mark.parametrize("work", SETUPS)
def test_each_row_fits_its_setup(work):
    name, *arguments = SETUPS[work]
    module, function = name.split(".")
    setup = getattr(import_module(f"benchmarks.speed.{module}"), function)
    assert len(signature(setup).parameters) == len(arguments) + 1  # the side, or the size


def test_the_usual_density_is_ours_on_the_training_rows():
    rows = vectors(60, 8).astype(float)
    theirs = usual.silhouettes([KMeans(k, random_state=0).fit(rows) for k in (2, 5)], rows)
    np.testing.assert_allclose(DensityFeatures((2, 5)).fit_transform(rows), theirs, atol=1e-6)
