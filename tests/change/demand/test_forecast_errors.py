import numpy as np
import pandas as pd
import pytest
from made import NAMES, box, county, project, raster, shapes
from scipy.stats import lognorm

import gengdi
from gengdi.change.demand.forecast_errors import REGION_STD, ForecastErrors

EXPECTED = np.array([[9000.0, 3000, 30, 0], [2000, 500, 4000, 0]])
CAPACITY = np.full((2, 4), 1e9)
HALVES = shapes([box(0, 0, 60, 40), box(0, 40, 60, 80)], name=["west", "east"])


def draws(capacity=CAPACITY, **settings):
    return ForecastErrors(**settings).draw(EXPECTED, capacity, np.random.default_rng(0), 20_000)


def test_the_region_is_lognormal_around_its_expected_amount_and_small_zones_vary_more():
    lost = draws()[0]
    true = lognorm(REGION_STD, scale=EXPECTED[0].sum() * np.exp(-(REGION_STD**2) / 2))
    assert np.quantile(lost.sum(axis=1), (0.05, 0.95)) == pytest.approx(
        true.interval(0.9), rel=0.02
    )
    assert lost.mean(axis=0)[:2] == pytest.approx(EXPECTED[0, :2], rel=0.05)
    large, _, small = lost[:, :3].std(axis=0) / EXPECTED[0, :3]
    assert small > 1.5 * large


def test_a_zone_with_no_expected_loss_may_lose_unless_it_is_closed():
    assert np.quantile(draws()[0, :, 3], 0.95) >= 1
    assert not draws(CAPACITY * [1, 1, 1, 0])[0, :, 3].any()


def test_full_zones_pass_their_excess_on_so_that_small_zones_do_not_narrow_the_regions_interval():
    expected, capacity = np.full((2, 900), 1.3), np.full((2, 900), 6.0)
    lost = ForecastErrors().draw(expected, capacity, np.random.default_rng(0), 2000)[0]
    assert lost.max() == 6
    assert lost.sum(axis=1).mean() == pytest.approx(900 * 1.3, rel=0.03)
    assert np.quantile(lost.sum(axis=1), 0.95) > 1.9 * 900 * 1.3


def test_a_demand_table_fixes_the_net_change_of_the_region_or_of_each_zone():
    net = EXPECTED[1] - EXPECTED[0]
    lost, gained = draws(fixed_net="region")
    assert abs((gained - lost).sum(axis=1) - net.sum()).max() <= 3
    assert (gained - lost)[:, 0].std() > 500
    lost, gained = draws(fixed_net="zones")
    assert abs(gained - lost - net).max() <= 1
    assert lost[:, 0].std() > 500 and min(lost.min(), gained.min()) >= 0


def test_a_backtest_moves_the_zones_variance_towards_its_errors():
    rng = np.random.default_rng(0)
    expected = rng.uniform(200, 2000, (2, 100))
    scales = [
        ForecastErrors()
        .with_backtest(expected, 3 * expected * rng.lognormal(0, std, (2, 100)))
        .zone_scale
        for std in (0.05, 0.36, 1)
    ]
    assert scales[0] < 0.5 and scales[1] == pytest.approx(1, abs=0.15) and scales[2] > 1.7


def totals(folder, maps, **change):
    keys = project(folder, maps, classes=NAMES, cropland=1) | {"zones": HALVES}
    keys["change"] |= {"years": max(maps) + 5} | change
    return gengdi.compute(keys | {"reserve": {"model": "logistic"}}).balance.totals.iloc[0]


def test_a_long_and_steady_record_narrows_the_prediction_interval(tmp_path):
    maps = county((60, 80), dates=8)[0]
    short, long = (totals(tmp_path, dict([*maps.items()][first:])) for first in (-2, 0))
    widths = [
        (row["lost_upper_ha"] - row["lost_lower_ha"]) / row["lost_ha"] for row in (short, long)
    ]
    assert widths[1] < 0.75 * widths[0]


def test_prediction_intervals_under_a_table_are_conditional_on_it(tmp_path):
    maps = county((60, 80))[0]
    cells = np.bincount(maps[2010].ravel())[1:] + np.array([-100, -50, 150])
    row = totals(tmp_path, maps, demand=pd.DataFrame([[2015, *cells]], columns=["year", 1, 2, 3]))
    assert row[["net_lower_ha", "net_upper_ha"]].tolist() == pytest.approx([-100, -100], abs=2)
    assert row["lost_lower_ha"] < row["lost_ha"] < row["lost_upper_ha"]


def test_what_a_plan_requires_is_certain(tmp_path):
    maps = county((60, 80))[0]
    plan = {"path": shapes([box(0, 0, 30, 80)]), "to": "built"}
    row = totals(tmp_path, maps, required=plan)
    required = (maps[2010][:30] == 1).sum()
    assert min(row["lost_lower_ha"], row["lost_to_built_lower_ha"]) >= required - 1e-2


def test_no_part_of_the_loss_exceeds_its_own_stock(tmp_path):
    maps = county((60, 80))[0]
    keys = project(tmp_path, maps, classes=NAMES, cropland=1) | {"reserve": {"model": "logistic"}}
    lost = (gengdi.compute(keys).change.map(2020).values != 1) & (maps[2010] == 1)
    doomed = {"path": raster(tmp_path / "doomed.tif", np.uint8(lost)), "value": 1}
    row = gengdi.compute(keys | {"balance": {"basic_farmland": doomed}}).balance.totals.iloc[0]
    assert row["basic_lost_upper_ha"] == pytest.approx(row["basic_ha"])
    assert row["lost_upper_ha"] > 1.2 * row["basic_ha"]
