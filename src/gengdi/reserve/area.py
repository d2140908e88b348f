"""The area that a unit gains, given that it gains any.

Only part of such a unit becomes cropland, so chance x unit area would overstate the inflow
several times over.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from gengdi.learn.classifier import Matrix
from gengdi.learn.models.boosted import train_trees
from gengdi.runtime.state import stateful

MIN_FOR_TREES = 100


@stateful("reserve.area", intercept="_usual", trees="_trees", scale="_scale")
class AreaModel:
    """Boosted trees on the part of a unit's open land that became cropland, or its mean."""

    def __init__(self, features: Matrix, parts: NDArray[np.float64], seed: int) -> None:
        self._usual = float(logit((parts.sum() + 0.5) / (len(parts) + 1)))
        self._trees, self._scale = None, 1.0
        if len(parts) >= MIN_FOR_TREES:
            start = np.full(len(parts), self._usual)
            settings = {"objective": "cross_entropy", "learning_rate": 0.2}
            self._trees = train_trees(features, np.minimum(parts, 1), start, 50, seed, **settings)

    def parts(self, features: Matrix) -> NDArray[np.float64]:
        score = np.full(features.shape[1], self._usual)
        if self._trees is not None:
            score += self._trees.scores(features)[0]
        return np.clip(expit(score) * self._scale, 1e-6, 1)

    def match_total(
        self, features: Matrix, likely_ha: NDArray[np.float64], observed_ha: float
    ) -> None:
        """Scales the parts so that, taken of chance x open land, they add up to what was seen."""
        if observed_ha > 0:
            self._scale *= observed_ha / (likely_ha * self.parts(features)).sum()
