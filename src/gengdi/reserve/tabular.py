"""A classifier as an inflow model."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_expit

from gengdi.core.arrays import Mask
from gengdi.learn.choice import Builder
from gengdi.learn.classifier import Classifier, Matrix
from gengdi.reserve.learner import Field, Fit, LogOdds, Task
from gengdi.runtime.state import stateful
from gengdi.runtime.tiles import map_jobs


def _both_classes(log_odds: LogOdds) -> Matrix:
    """ln of the chances of no inflow, and of inflow."""
    return log_expit(np.stack([-log_odds, log_odds]))


@stateful("reserve.tabular", classifier="classifier")
@dataclass(frozen=True)
class Tabular:
    classifier: Classifier

    def decision_function(self, field: Field, wanted: Mask, prior: LogOdds) -> LogOdds:
        found = self.classifier.decision_function(
            field.features.compress(wanted, 1), _both_classes(prior)
        )
        return found[1] - found[0]


def fit_tabular(task: Task, build: Builder, is_users: bool) -> Fit:
    """A user's estimator has its own threads, and may not bear being fitted twice at once."""

    def fit(rows: Mask) -> Tabular | None:
        gained = task.gained[rows]
        if gained.all() or not gained.any():
            return None
        model = build(task.seed, task.factors)
        model.fit(
            task.field.features.compress(rows, 1),
            gained.astype(np.uint8),
            _both_classes(task.prior[rows]),
        )
        return Tabular(model)

    both = [task.taught & ~task.watched, task.taught]
    return Fit(*(map(fit, both) if is_users else map_jobs(fit, both)))
