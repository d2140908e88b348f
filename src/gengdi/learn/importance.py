"""How much a classifier leans on each group of features."""

from collections.abc import Hashable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from gengdi.learn.classifier import Classifier, Matrix, log_softmax

Group = TypeVar("Group", bound=Hashable)


def permutation_importance(
    model: Classifier,
    features: Matrix,
    labels: NDArray[Any],
    log_prior: Matrix,
    groups: Sequence[Group | None],
    strata: NDArray[Any],
    seed: int,
) -> dict[Group, float]:
    """Each group's share of the rise in log-loss that comes from shuffling one group at a time.

    `groups` names the group of each feature. Cells swap values only within a stratum, so that
    shuffling makes no cell that could not exist.
    """

    def loss(values: Matrix) -> float:
        scores = log_softmax(model.evidence(values, log_prior) + log_prior)
        return -float(scores[labels, np.arange(len(labels))].mean(dtype=np.float64))

    partners = np.empty(len(labels), np.intp)
    shuffle = np.random.default_rng(seed).random(len(labels))
    partners[np.argsort(strata, kind="stable")] = np.lexsort((shuffle, strata))
    rises = {}
    with threadpool_limits(1, user_api="blas"):
        intact = loss(features)
        for group in dict.fromkeys(groups):
            if group is not None:
                rows = np.array([each == group for each in groups])
                shuffled = features.copy()
                shuffled[rows] = features[rows][:, partners]
                rises[group] = max(loss(shuffled) - intact, 0)
    total = sum(rises.values()) or 1
    return {group: rises[group] / total for group in sorted(rises, key=lambda g: -rises[g])}
