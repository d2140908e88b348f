import numpy as np
import pytest
from made import NAMES, box, county, noise, project, shapes

import gengdi
from gengdi.reserve.scaling import over_periods

HALVES = shapes([box(0, 0, 60, 40), box(0, 40, 60, 70)], name=["west", "east"])
QUICK = {"model": "logistic", "square_m": 300}


def test_a_probability_over_several_periods_by_hand():
    assert over_periods(np.float32([0, 0.5, 1]), 2).tolist() == [0, 0.75, 1]


def test_a_period_has_one_figure_for_its_inflow(tmp_path):
    keys = project(tmp_path, county((60, 80))[0], classes=NAMES, cropland=1)
    results = gengdi.compute(keys | {"zones": HALVES, "reserve": QUICK})
    reserve, account = results.reserve, results.balance
    assert reserve.scaling.years == 10
    assert np.allclose(reserve.zones["expected_inflow_ha"], account.table["gained_ha"])
    gained = (results.change.map(2020).values == 1) & (results.inputs.land.last != 0)
    assert float(reserve.expected_inflow().sum()) == pytest.approx(gained.sum(), rel=1e-4)


def test_the_test_of_the_next_period_expects_what_the_backtest_does(tmp_path):
    keys = project(tmp_path, classes=NAMES, cropland=1)
    results = gengdi.compute(keys | {"reserve": QUICK})
    forecast = results.balance.backtest.total_ha("forecast", "gained")
    assert results.reserve.next_period.expected_ha == pytest.approx(forecast, rel=1e-4)


def test_the_score_hardly_depends_on_how_the_maps_are_spaced(tmp_path):
    """In these synthetic maps each grass cell has a fixed yearly probability of being ploughed."""
    hazard = 0.02 * np.exp(noise((120, 120), 6, 0))
    ploughed = 2000 + np.random.default_rng(0).exponential(1 / hazard)

    def reserve(step, **settings):
        maps = {year: np.uint8(2 - (ploughed <= year)) for year in range(2010, 2021, step)}
        land = project(tmp_path, maps, classes=NAMES, cropland=1)["land"]
        return gengdi.compute({"land": land, "reserve": QUICK | settings}).reserve

    often, seldom = reserve(2), reserve(10)
    assert seldom.probabilities.mean() > 2 * often.probabilities.mean()
    assert seldom.score.mean() == pytest.approx(often.score.mean(), rel=0.2)
    unscaled = reserve(10, level="last period")
    assert np.array_equal(unscaled.score, seldom.probabilities)


def test_a_saved_model_gives_the_same_score_on_the_same_maps(tmp_path):
    land = project(tmp_path, classes=NAMES, cropland=1)["land"]
    first = gengdi.run({"land": land, "reserve": QUICK}, tmp_path / "out").reserve
    saved = {"trained": tmp_path / "out/reserve/model.npz", "square_m": 300}
    assert np.allclose(gengdi.compute({"land": land, "reserve": saved}).reserve.score, first.score)
