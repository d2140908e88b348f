import numpy as np
import pandas as pd
import pytest
from made import (
    NAMES,
    box,
    county,
    noise,
    project,
    raster,
    read,
    shapes,
)

import gengdi
from gengdi.change.allocation.ensemble_noise import calibrate_noise, with_noise

MAPS, DRIVER = county((60, 80))


def keys(folder, **change):
    drivers = [
        raster(folder / "pull.tif", DRIVER),
        raster(folder / "idle.tif", noise((60, 80), 3, 7)),
    ]
    settings = project(folder, MAPS, classes=NAMES, cropland=1, drivers=drivers)
    settings["change"] |= change
    return settings


def test_an_ensemble_gives_probabilities_and_intervals_around_the_scenarios_map(tmp_path):
    zones = shapes([box(0, 0, 60, 40), box(0, 40, 60, 80)], name=["west", "east"])
    settings = keys(tmp_path, runs=12) | {"zones": zones, "language": "zh"}
    change = gengdi.run(settings, tmp_path / "out").change
    end, frequencies = (
        change.map(2020).values,
        read(tmp_path / "out/change/baseline/chance_2020.tif"),
    )
    assert np.array_equal(end, gengdi.compute(keys(tmp_path) | {"zones": zones}).change.map(2020))
    # The runs draw the region's amount too, around the scenario's own.
    assert 0 < abs(frequencies.sum() / (end != MAPS[2010]).sum() - 1) < 0.25
    assert np.array_equal(frequencies, change.chance_of_change(2020))
    losses = pd.read_csv(tmp_path / "out/change/losses.csv")
    halves = np.hsplit((MAPS[2010] == 1) & (end != 1), 2)
    assert losses["lost_ha"].tolist() == pytest.approx([half.sum() for half in halves], rel=1e-4)
    expected = [half.sum() for half in np.hsplit(frequencies * (MAPS[2010] == 1), 2)]
    assert losses["mean_ha"].tolist() == pytest.approx(expected, rel=1e-4)
    assert losses.eval("lower_ha < mean_ha < upper_ha").all()


@pytest.mark.parametrize("true", [0.3, 1.5])
def test_calibration_finds_the_noise_that_made_a_synthetic_observation(true):
    costs = np.uint16(2048 * (6 + noise((240, 240), 2, 0)))[..., None]
    start = np.zeros((240, 240), np.uint8)

    def simulate(noise_std, seed):
        noisy = with_noise(costs, noise_std, seed)[..., 0]
        return np.uint8(noisy < np.quantile(noisy, 0.1))

    calibrated = calibrate_noise(start, simulate(true, 99), simulate(0, 0), simulate, 100)
    assert calibrated == pytest.approx(true, rel=0.35)
