"""The one interface of every classifier, and two ways to make one from others."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from gengdi.runtime.state import stateful
from gengdi.runtime.tiles import map_jobs

Matrix = NDArray[np.float32]
"""One row per feature or class, one column per cell."""


class Classifier(Protocol):
    """Learns what the features add to each cell's prior log-probabilities.

    The prior carries what differs between periods and what sampling did to the class shares, so
    that one model learns from several periods and its logits can be added to new rates.
    """

    def fit(self, features: Matrix, labels: NDArray[Any], log_prior: Matrix) -> None: ...

    def decision_function(self, features: Matrix, log_prior: Matrix) -> Matrix:
        """The logits to add to a prior. `log_prior` is the one that such cells had in training."""


Groups = Sequence[Hashable]
"""For each feature, the group that it belongs to."""
Builder = Callable[[int, Groups], Classifier]
"""Makes an untrained classifier from a seed and the features' groups."""


def estimator_name(estimator: Any) -> str:
    return " ".join(repr(estimator).split())


def log_softmax(logits: Matrix) -> Matrix:
    shifted = logits - logits.max(axis=0)
    return shifted - np.log(np.exp(shifted).sum(axis=0))


@stateful("blend", members="_members")
class Blend:
    """The weighted mean of several classifiers' logits."""

    def __init__(self, members: Sequence[tuple[float, Classifier]]) -> None:
        self._members = members

    def fit(self, features: Matrix, labels: NDArray[Any], log_prior: Matrix) -> None:
        map_jobs(lambda member: member[1].fit(features, labels, log_prior), self._members)

    def decision_function(self, features: Matrix, log_prior: Matrix) -> Matrix:
        total = np.zeros_like(log_prior)
        for weight, member in self._members:
            total += weight * member.decision_function(features, log_prior)
        return total


def set_nested_parameter(
    estimator: Any, parameter: str, value: int, only_unset: bool = False
) -> None:
    """Sets a parameter of a scikit-learn estimator, and of those inside it."""
    parameters = {
        name: value
        for name, old in estimator.get_params().items()
        if name.rpartition("__")[2] == parameter and (old is None) == only_unset
    }
    if parameters:  # Once fitted, CatBoost refuses even an empty change.
        estimator.set_params(**parameters)


def seeded_clone(estimator: Any, seed: int) -> Any:
    from sklearn.base import clone

    copy = clone(estimator)
    set_nested_parameter(copy, "random_state", seed, only_unset=True)
    return copy


class SklearnClassifier:
    """Any scikit-learn classifier with `predict_proba`. The one passed in is left unfitted."""

    PRIOR_WEIGHT = 0.02  # Some of the prior is mixed in, as forests give probabilities of 0.

    def __init__(self, estimator: Any, seed: int) -> None:
        self._estimator = seeded_clone(estimator, seed)

    def fit(self, features: Matrix, labels: NDArray[Any], log_prior: Matrix) -> None:
        self._classes, positions = np.unique(labels, return_inverse=True)
        if len(self._classes) > 1:
            self._estimator.fit(features.T, positions)
            # The tiles fill the threads already.
            set_nested_parameter(self._estimator, "n_jobs", 1)

    def decision_function(self, features: Matrix, log_prior: Matrix) -> Matrix:
        if len(self._classes) < 2:
            return np.zeros_like(log_prior)
        probabilities = self.PRIOR_WEIGHT * np.exp(log_prior)
        probabilities[self._classes] += self._estimator.predict_proba(features.T).T
        return np.log(probabilities) - log_prior


def estimator_builder(estimator: Any) -> Builder:
    return lambda seed, _: SklearnClassifier(estimator, seed)
