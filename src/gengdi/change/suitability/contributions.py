"""How much a model leans on each factor, overall and for the growth of each class."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengdi.change.suitability.features import Factor
from gengdi.learn.classifier import Matrix
from gengdi.learn.importance import as_shares
from gengdi.runtime.state import stateful

Shares = dict[Factor, float]
"""They add up to 1, largest first."""


@stateful("change.contributions", overall="overall", by_class="by_class")
@dataclass(frozen=True)
class Contributions:
    overall: Shares
    by_class: dict[int, Shares]
    """For each class that grew, by its position in the legend."""

    @classmethod
    def of(
        cls,
        intact: Matrix,
        shuffled: Mapping[Factor, Matrix],
        source: NDArray[Any],
        target: NDArray[Any],
    ) -> "Contributions":
        """The rises in log-loss, from log-probabilities with each factor shuffled in turn."""
        classes = np.arange(len(intact))[:, None]
        became, could = target == classes, source != classes

        def losses(scores: Matrix) -> NDArray[np.float64]:
            missed = np.log1p(-np.minimum(np.exp(scores, dtype=np.float64), 1 - 1e-7))
            growth = (np.where(became, scores, missed) * could).sum(axis=1)
            return -np.append(growth, scores[became].sum(dtype=np.float64))

        rises = {factor: losses(scores) - losses(intact) for factor, scores in shuffled.items()}
        shares = [
            as_shares({factor: rise[row] for factor, rise in rises.items()})
            for row in range(len(intact) + 1)
        ]
        grown = np.flatnonzero((became & could).any(axis=1)).tolist()
        return cls(shares[-1], {own: shares[own] for own in grown})

    @classmethod
    def mean(cls, several: Sequence["Contributions"]) -> "Contributions":
        def mean(parts: list[Shares]) -> Shares:
            factors = dict.fromkeys(factor for own in parts for factor in own)
            return as_shares({each: sum(own.get(each, 0) for own in parts) for each in factors})

        classes = sorted({own for each in several for own in each.by_class})
        return cls(
            mean([each.overall for each in several]),
            {own: mean([each.by_class.get(own, {}) for each in several]) for own in classes},
        )
