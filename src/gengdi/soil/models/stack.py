"""Stacked regression: a mean of models, weighted by leave-one-out errors (Breiman 1996)."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import nnls

from gengdi.core.arrays import Floats
from gengdi.soil.kriging.ordinary import Estimate
from gengdi.soil.models.forest import fit_forest
from gengdi.soil.models.gaussian_process import GaussianProcess
from gengdi.soil.models.training import KrigingModel, Locations, Model, TrainingSet

PRIOR_SAMPLES = 60  # The prior weighs as much as this many samples, as their errors are noisy.
SUM_TO_ONE = 1e4


def stack_weights(errors: Floats, prior: Floats) -> Floats:
    """Non-negative least-squares weights that add up to 1, shrunk towards the prior weights."""
    errors = errors / (np.sqrt(np.mean((prior @ errors) ** 2)) or 1)
    shrinkage = PRIOR_SAMPLES**0.5
    rows = np.vstack([errors.T, shrinkage * np.eye(len(prior)), np.full(len(prior), SUM_TO_ONE)])
    weights = nnls(rows, np.r_[np.zeros(errors.shape[1]), shrinkage * prior, SUM_TO_ONE])[0]
    return weights / weights.sum()


class Stack(Model):
    def __init__(self, training: TrainingSet, members: Mapping[str, tuple[float, Model]]) -> None:
        """Each member comes with its prior weight."""
        self._members = {name: model for name, (_, model) in members.items()}
        self._leave_one_out = [model.leave_one_out() for model in self._members.values()]
        errors = np.array([estimate.mean for estimate in self._leave_one_out]) - training.values
        self._weights = stack_weights(errors, np.array([prior for prior, _ in members.values()]))
        self.weights = dict(zip(members, self._weights.tolist(), strict=True))

    def _mix(self, estimates: Sequence[Estimate]) -> Estimate:
        """The variance is that of the mixture, so it grows where the members disagree."""
        means, variances = np.swapaxes(estimates, 0, 1)
        mean = np.average(means, 0, self._weights)
        return Estimate(mean, np.average(variances + (means - mean) ** 2, 0, self._weights))

    def predict(self, locations: Locations) -> Estimate:
        return self._mix([model.predict(locations) for model in self._members.values()])

    def leave_one_out(self) -> Estimate:
        return self._mix(self._leave_one_out)

    def parts(self, locations: Locations) -> dict[str, Floats]:
        return {name: model.predict(locations).mean for name, model in self._members.items()}


def fit_stack(training: TrainingSet) -> Stack:
    members = {
        "kriging": (0.15, KrigingModel(training, exact=False)),
        "forest": (0.35, fit_forest(training)),
        "process": (0.5, GaussianProcess(training)),
    }
    return Stack(training, members)
