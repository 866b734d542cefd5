"""Chooses where to cut a trained model, and SAL's settings there."""

from collections.abc import Sequence
from typing import Any

import keras
import pandas as pd
from numpy.typing import ArrayLike

from keras_sal.networks.sal.model import Grid, SALModel
from keras_zoo_core.tensors import Nest
from keras_zoo_core.training.arguments import Inputs

DEFAULT_GRID = {"noise": ["dimensions", "directions"], "noise_scale": [1.0, 3.0]}


def tune_sal(
    model: keras.Model,
    x: Inputs,
    y: Nest | None = None,
    *,
    groups: ArrayLike | None = None,
    validation_data: Inputs,
    layers: Sequence[str | None],
    grid: Grid | None = None,
    seed: int | None = None,
    **fit_arguments: Any,
) -> tuple[SALModel, pd.DataFrame]:
    """Try SAL at each of `layers` of a trained, compiled model, which is left as it is.

    Parameters
    ----------
    x, y, groups, **fit_arguments
        As in `SALModel.fit`.
    validation_data : tuple (x, y) or tf.data.Dataset
        Rows from speakers who are not in `groups` and whom `model` was not trained on.
    layers : list of str or None
        Names of the layers to cut after. None is the input.
    grid : dict or list of dict, optional
        As in `SALModel.tune`. By default both kinds of noise, at scales 1 and 3.

    Returns
    -------
    SALModel, DataFrame
        The model with the lowest validation loss, and the loss of every trial. The untouched
        model is the first trial, with a `noise_scale` of 0.
    """
    if not len(layers):
        raise ValueError("`layers` must name at least one layer. Received: none.")
    plain: dict[str, Any] = {"grid": {"noise_scale": [0.0]}, "epochs": 0}
    noisy: dict[str, Any] = {"grid": grid or DEFAULT_GRID}
    plans = [(layers[0], plain), *((layer, noisy) for layer in layers)]
    trials: list[pd.DataFrame] = []
    for layer, plan in plans:
        sal = SALModel.from_model(model, layer, seed=seed)
        losses = sal.tune(
            x, y, groups=groups, validation_data=validation_data, **fit_arguments | plan
        )
        if all(losses.val_loss.min() < earlier.val_loss.min() for earlier in trials):
            best = sal
        trials.append(losses.assign(layer=layer or "input"))
    return best, pd.concat(trials, ignore_index=True)
