"""Scores of a map of classes, from its confusion matrix."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengdi.core.arrays import ratio


@dataclass(frozen=True)
class Confusion:
    """A score is NaN where its denominator is 0."""

    matrix: NDArray[Any]
    """One row per true class, and one column per mapped class."""

    @classmethod
    def of(cls, true: NDArray[Any], mapped: NDArray[Any], classes: int) -> "Confusion":
        """Positions of `classes` or more, such as nodata, are left out."""
        known = (true < classes) & (mapped < classes)
        pairs = true[known].astype(np.intp) * classes + mapped[known]
        return cls(np.bincount(pairs, minlength=classes**2).reshape(classes, classes))

    @property
    def overall_accuracy(self) -> float:
        return float(ratio(self.matrix.trace(), self.matrix.sum()))

    @property
    def kappa(self) -> float:
        shares = ratio(self.matrix, self.matrix.sum())
        chance_agreement = shares.sum(0) @ shares.sum(1)
        return float(ratio(self.overall_accuracy - chance_agreement, 1 - chance_agreement))

    @property
    def precision(self) -> NDArray[np.float64]:
        """The user's accuracy."""
        return ratio(self.matrix.diagonal(), self.matrix.sum(0))

    @property
    def recall(self) -> NDArray[np.float64]:
        """The producer's accuracy."""
        return ratio(self.matrix.diagonal(), self.matrix.sum(1))

    @property
    def f1(self) -> NDArray[np.float64]:
        return ratio(2 * self.matrix.diagonal(), self.matrix.sum(0) + self.matrix.sum(1))

    @property
    def mean_f1(self) -> float:
        """The macro average over the classes that truly occur."""
        present = self.matrix.sum(1) > 0
        return float(ratio(self.f1[present].sum(), present.sum()))
