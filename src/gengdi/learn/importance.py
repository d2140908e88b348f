"""How much each group of features matters to a classifier."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from gengdi.learn.classifier import Classifier, Matrix, log_softmax
from gengdi.runtime.threads import one_blas_thread

Group = TypeVar("Group", bound=Hashable)


def as_shares(amounts: Mapping[Group, float]) -> dict[Group, float]:
    """They add up to 1, largest first."""
    kept = {group: max(float(amount), 0) for group, amount in amounts.items()}
    total = sum(kept.values()) or 1
    return {group: kept[group] / total for group in sorted(kept, key=lambda own: -kept[own])}


def shuffled_scores(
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

    def scores(values: Matrix) -> Matrix:
        return log_softmax(model.decision_function(values, log_prior) + log_prior)

    partners = np.empty(len(strata), np.intp)
    shuffle = np.random.default_rng(seed).random(len(strata))
    partners[np.argsort(strata, kind="stable")] = np.lexsort((shuffle, strata))
    found = {}
    with one_blas_thread():
        for group in dict.fromkeys(groups):
            if group is not None:
                rows = np.array([each == group for each in groups])
                shuffled = features.copy()
                shuffled[rows] = features[rows][:, partners]
                found[group] = scores(shuffled)
        return scores(features), found
