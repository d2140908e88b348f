import numpy as np
import pytest
from affine import Affine
from made import CRS, TRANSFORM, county, project, raster, refusal
from sklearn.naive_bayes import GaussianNB

import gengdi

MAPS, DRIVER = county((120, 150))
FINE = TRANSFORM @ Affine.scale(0.3)


def keys(folder, maps=MAPS, transform=FINE, crs=CRS, drivers=(), **reserve):
    layers = {
        y: raster(folder / f"{y}.tif", m, transform=transform, crs=crs) for y, m in maps.items()
    }
    return {"land": {"maps": layers, "cropland": 1, "drivers": list(drivers)}, "reserve": reserve}


@pytest.mark.parametrize("model", ["auto", "boosted", "logistic", "mlp", GaussianNB()], ids=str)
def test_every_model_ranks_a_synthetic_rule_and_sizes_it(tmp_path, model):
    reserve = gengdi.compute(keys(tmp_path, model=model)).reserve
    for test in (reserve.blocks, reserve.next_period):
        assert test.average_precision > test.random_average_precision + 0.15
    assert reserve.blocks.observed_ha == pytest.approx(
        ((MAPS[2005] != 1) & (MAPS[2010] == 1)).sum() * 0.09, rel=1e-4
    )
    assert reserve.blocks.expected_ha == pytest.approx(reserve.blocks.observed_ha, rel=0.1)
    assert reserve.blocks.whole_unit_ha > 3 * reserve.blocks.observed_ha
    probabilities = reserve.probability()
    assert probabilities.rio.crs.to_epsg() == 4326
    assert 0 <= probabilities.min() <= probabilities.max() <= 1


def test_a_unit_of_cropland_alone_cannot_gain_any(tmp_path):
    reserve = gengdi.compute(keys(tmp_path, {y: MAPS[y] for y in (2005, 2010)})).reserve
    units = reserve.units.of_pixel
    full = np.setdiff1d(units, units[MAPS[2010] != 1])
    assert len(full)
    assert not reserve.probabilities.ravel()[full].any()
    assert not np.isnan(reserve.probabilities.take(units)).any()
    assert reserve.next_period is None


def test_without_inflow_there_is_nothing_to_learn(tmp_path):
    land = project(tmp_path, cropland=2)["land"]
    assert "no cell became cropland" in refusal({"land": land, "reserve": {}})


@pytest.mark.parametrize("gaining", [2005, 2010])
def test_a_single_cell_of_inflow_is_enough_to_run(tmp_path, gaining):
    maps = {year: np.full((12, 12), 2, np.uint8) for year in MAPS}
    for row, (year, values) in enumerate(maps.items()):
        values[row] = 3
        values[8, 8] = 1 if year >= gaining else 2
    reserve = gengdi.compute(keys(tmp_path, maps)).reserve
    assert 0 <= reserve.total_expected_ha < 1
