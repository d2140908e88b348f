"""Gaussian variograms that would make kriging oscillate. All data is synthetic."""

import numpy as np
import pytest
from made import notes_text, soil_project, soil_samples

import gengdi
from gengdi.soil.kriging.variogram import sample_variogram
from gengdi.soil.models.training import Locations, TrainingSet

SAMPLES = soil_samples()[0]


def overshoot(mapped, values):
    return max(values.min() - mapped.min(), mapped.max() - values.max()) / values.std()


@pytest.mark.parametrize(
    ("range_m", "nugget", "neighbours"),
    [(900, 0, None), (1500, 1e-6, None), (1500, 0, 12)],
)
def test_a_fixed_model_gives_a_map_near_the_samples(range_m, nugget, neighbours):
    model = {"model": "gaussian", "nugget": nugget, "partial_sill": 16, "range": range_m}
    keys = soil_project(SAMPLES, variogram=model, neighbours=neighbours, resolution=60)
    results = gengdi.compute(keys)
    assert "its nugget is raised" in notes_text(results.inputs)
    assert overshoot(results.soil.map(), SAMPLES.om) < 0.6


def test_a_stable_model_without_a_nugget_stays_as_given():
    model = {"model": "gaussian", "partial_sill": 16, "range": 100}
    assert (
        gengdi.check(soil_project(SAMPLES, variogram=model)).soil.first.training.variogram.nugget
        == 0
    )


def test_a_fitted_model_is_stabilised_too():
    probes = np.reshape(np.meshgrid(*[np.linspace(0, 3000, 40)] * 2), (2, -1))
    before, after = [], []
    for seed in range(40):
        x, y = np.random.default_rng(seed).uniform(0, 3000, (2, 20))
        values = np.exp(2 * np.sin(x / 400) * np.cos(y / 500))
        training = TrainingSet(Locations(x, y, np.empty((0, 20))), values)
        fitted = sample_variogram(x, y, values).fits()[0]
        for overshoots, model in ((before, fitted), (after, training.variogram)):
            mapped = training.kriging(values, model).predict(*probes).mean
            overshoots.append(overshoot(mapped, values))
    assert max(after) < 1.1 < max(before)
