"""The base of the estimators that train networks."""

import copy
from typing import Self

from sklearn.base import BaseEstimator

from keras_zoo_core.training import StrategyLike


class StrategyEstimator(BaseEstimator):
    """A strategy stands for devices and connections, so clones share it."""

    strategy: StrategyLike

    def __sklearn_clone__(self) -> Self:
        local = copy.copy(self).set_params(strategy=None)
        return BaseEstimator.__sklearn_clone__(local).set_params(strategy=self.strategy)
