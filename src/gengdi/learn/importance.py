"""Permutation importance: how much each group of features matters to a classifier."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from gengdi.learn.classifier import Classifier, Matrix, log_softmax
from gengdi.runtime.threads import one_blas_thread

Group = TypeVar("Group", bound=Hashable)


def as_shares(amounts: Mapping[Group, float]) -> dict[Group, float]:
    """The amounts as shares that add up to 1, largest first. A negative amount counts as 0."""
    clipped = {group: max(float(amount), 0) for group, amount in amounts.items()}
    total = sum(clipped.values()) or 1
    ranking = sorted(clipped, key=lambda group: -clipped[group])
    return {group: clipped[group] / total for group in ranking}


def permuted_log_probabilities(
    model: Classifier,
    features: Matrix,
    log_prior: Matrix,
    groups: Sequence[Group | None],
    strata: NDArray[Any],
    seed: int,
) -> tuple[Matrix, dict[Group, Matrix]]:
    """Log-probabilities with the features intact, and with one group shuffled at a time.

    `groups` names the group of each feature. Cells swap values only within a stratum, so that
    shuffling makes no cell that could not exist.
    """

    def log_probabilities(values: Matrix) -> Matrix:
        return log_softmax(model.decision_function(values, log_prior) + log_prior)

    permutation = np.empty(len(strata), np.intp)
    shuffle = np.random.default_rng(seed).random(len(strata))
    permutation[np.argsort(strata, kind="stable")] = np.lexsort((shuffle, strata))
    permuted = {}
    with one_blas_thread():
        for group in dict.fromkeys(groups):
            if group is not None:
                rows = np.array([other == group for other in groups])
                shuffled = features.copy()
                shuffled[rows] = features[rows][:, permutation]
                permuted[group] = log_probabilities(shuffled)
        return log_probabilities(features), permuted
