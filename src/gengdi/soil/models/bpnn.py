"""The back-propagation networks of Zhang et al.: BPNN-G, BPNN-F and MEA-BPNN-F.

One hidden layer of tanh units, trained by Levenberg-Marquardt as in MATLAB's toolbox. A network is
one vector: the hidden units' weights and biases, the output weights, and the output bias.
"""

import numpy as np
from numpy.typing import NDArray

from gengdi.core.arrays import Floats
from gengdi.soil.models.mind_evolution import evolve
from gengdi.soil.models.quadrants import Quadrants
from gengdi.soil.models.training import Locations, TrainingSet

HIDDEN = 8
DECAY = 6.0
STEPS = 40
MAX_TRAINED, MAX_SCORED = 5000, 400


def outputs(networks: NDArray[np.floating], inputs: NDArray[np.floating]) -> Floats:
    """One row per network and one column per place. The last row of `inputs` is ones."""
    hidden = networks[:, : -HIDDEN - 1].reshape(-1, len(inputs)) @ inputs
    hidden = np.tanh(hidden, out=hidden).reshape(len(networks), HIDDEN, -1)
    return (networks[:, None, -HIDDEN - 1 : -1] @ hidden)[:, 0] + networks[:, -1:]


def jacobian(network: Floats, inputs: Floats) -> Floats:
    """The output's derivatives, one row per weight."""
    hidden = np.tanh(network[: -HIDDEN - 1].reshape(HIDDEN, -1) @ inputs)
    back = network[-HIDDEN - 1 : -1, None] * (1 - hidden**2)
    return np.vstack([(back[:, None] * inputs).reshape(-1, inputs.shape[1]), hidden, inputs[-1]])


def train(network: Floats, inputs: Floats, values: Floats) -> Floats:
    """Minimises the squared errors plus DECAY times the squared weights."""

    def loss(weights: Floats) -> tuple[float, Floats]:
        errors = outputs(weights[None], inputs)[0] - values
        return errors @ errors + DECAY * weights @ weights, errors

    (least, errors), damping = loss(network), 10.0
    for _ in range(STEPS):
        slopes = jacobian(network, inputs)
        curvature, gradient = slopes @ slopes.T, slopes @ errors + DECAY * network
        while damping < 1e8:
            ridge = (DECAY + damping) * np.eye(len(network))
            trial = network - np.linalg.solve(curvature + ridge, gradient)
            if (found := loss(trial))[0] < least:
                break
            damping *= 5
        else:
            break
        network, (least, errors), damping = trial, found, damping / 5
    return network


class Network:
    """On x and y alone; with `neighbours`, also on the covariates and the four quadrants."""

    held_out = False

    def __init__(self, training: TrainingSet, neighbours: bool, evolved: bool) -> None:
        self._training, own = training, training.locations
        self._mean, self._spread = training.values.mean(), training.values.std() or 1
        values, self._quadrants = (training.values - self._mean) / self._spread, None
        if neighbours:
            self._quadrants = Quadrants(own.x, own.y, values, training.variogram.effective_range_m)
        rng = np.random.default_rng(training.seed)
        used = rng.permutation(len(values))[:MAX_TRAINED]
        inputs, values = self._inputs(own[used]), values[used]
        size = (len(inputs) + 1) * HIDDEN + 1
        scored = inputs[:, :MAX_SCORED].astype(np.float32)

        def score(networks: Floats) -> Floats:
            errors = outputs(networks.astype(np.float32), scored) - values[:MAX_SCORED]
            return -np.mean(errors**2, axis=1)

        start = evolve(score, size, rng) if evolved else rng.uniform(-1, 1, size)
        self._network = train(start, inputs, values)

    def _inputs(self, locations: Locations) -> Floats:
        features, ones = self._training.features(locations), np.ones(len(locations))
        if self._quadrants is None:
            return np.vstack([features[-2:], ones])
        around = self._quadrants.around(locations.x, locations.y)
        empty = np.isnan(around)
        # An empty quadrant takes the mean of the others, or with none that of all samples.
        others = np.nansum(around, 0) / np.maximum((~empty).sum(0), 1)
        return np.vstack([features, np.where(empty, others, around), ones])

    def at_samples(self) -> Floats:
        return self.predict(self._training.locations)

    def predict(self, locations: Locations) -> Floats:
        return self._mean + self._spread * outputs(self._network[None], self._inputs(locations))[0]
