"""The backtest of the balance on the last observed period."""

import json

import numpy as np
import pandas as pd
import pytest
from made import NAMES, box, county, project, raster, read, shapes

import gengdi

MAPS, DRIVER = county((60, 80), dates=4)
HALVES = shapes([box(0, 0, 60, 40), box(0, 40, 60, 80)], name=["west", "east"])


def keys(folder, maps=MAPS, **change):
    sections = project(
        folder, maps, classes=NAMES, cropland=1, drivers=raster(folder / "d.tif", DRIVER)
    )
    sections["change"] |= change
    return sections | {"zones": HALVES, "reserve": {"model": "logistic"}}


def by_zone(cells):
    return np.array([half.sum() for half in np.hsplit(cells, 2)])


def moved(start, end):
    was, now = MAPS[start] == 1, MAPS[end] == 1
    return by_zone(was & ~now), by_zone(now & ~was)


@pytest.mark.parametrize(
    "method", [{}, {"demand": "markov", "zone_quotas": False}, {"demand_by_zone": True}]
)
def test_the_backtest_is_what_a_run_without_the_last_map_forecasts(tmp_path, method):
    tested = gengdi.compute(keys(tmp_path, **method)).balance.backtest.table
    earlier = {year: MAPS[year] for year in (2000, 2005, 2010)}
    forecast = gengdi.compute(keys(tmp_path, earlier, years=2015, **method)).balance.table
    for part in ("lost", "gained", "net"):
        assert np.allclose(tested[f"forecast_{part}_ha"], forecast[f"{part}_ha"], atol=0.01)


def test_the_files_and_the_rule_by_hand(tmp_path):
    maps = {2000: MAPS[2000], 2005: MAPS[2005], 2015: MAPS[2015]}
    results = gengdi.run(keys(tmp_path, maps), out := tmp_path / "out")
    table = pd.read_csv(out / "balance/backtest.csv")
    (lost, gained), (last_loss, last_gain) = moved(2005, 2015), moved(2000, 2005)
    rule = by_zone(MAPS[2005] == 1) * (1 - (1 - last_loss / by_zone(MAPS[2000] == 1)) ** 2)
    columns = ["observed_lost_ha", "observed_net_ha", "naive_lost_ha", "naive_net_ha"]
    assert np.allclose(
        table[columns].T, [lost, gained - lost, rule, 2 * last_gain - rule], atol=0.01
    )

    summary = json.loads((out / "summary.json").read_text("utf-8"))
    errors = summary["balance"]["backtest"]["zone_error_ha"]
    assert errors["lost"]["naive"] == pytest.approx(abs(rule - lost).sum(), abs=0.01)
    assert errors["net"]["no_change"] == pytest.approx(abs(gained - lost).sum(), abs=0.01)
    totals, zones = (pd.read_csv(out / f"balance/{name}.csv") for name in ("totals", "balance"))
    assert set(zones) - set(totals) == {"zone", "mapped_share"}
    assert totals["credited_ha"].item() == pytest.approx(zones["credited_ha"].sum())

    simulated, test = read(out / "change/hindcast.tif"), summary["change"]["validation"]
    changed = MAPS[2015] != MAPS[2005]
    merit = (changed & (simulated == MAPS[2015])).sum() / (
        changed | (simulated != MAPS[2005])
    ).sum()
    assert test["scores"]["figure_of_merit"] == pytest.approx(merit)
    assert test["given_true_totals"] and test["quantity_accuracy"] is None

    sites = results.balance.backtest.sites
    grass = MAPS[2005] == 2
    assert sites.eligible_share == pytest.approx((MAPS[2015][grass] == 1).mean(), rel=1e-4)
    assert sites.top_share > sites.eligible_share and sites.top_ha >= 0.1 * grass.sum()


def test_nothing_of_the_last_map_reaches_the_backtests_forecast(tmp_path):
    other = MAPS | {2015: np.where(DRIVER < -1, np.uint8(3), MAPS[2015])}
    one, two = (
        gengdi.compute(keys(tmp_path, maps)).balance.backtest.table for maps in (MAPS, other)
    )
    assert one.filter(regex="forecast|naive").equals(two.filter(regex="forecast|naive"))
    assert (two["observed_lost_ha"] > one["observed_lost_ha"]).all()


@pytest.mark.parametrize("cause", ["two maps", "given probabilities"])
def test_amounts_that_cannot_be_tested_are_said_to_be_so_and_keep_their_intervals(tmp_path, cause):
    given = {"model": "auto", "probabilities": {"built": raster(tmp_path / "p.tif", abs(DRIVER))}}
    two = {year: MAPS[year] for year in (2010, 2015)}
    project_keys = keys(tmp_path, two) if cause == "two maps" else keys(tmp_path, **given)
    table = gengdi.run(project_keys, tmp_path / "out").balance.table
    assert table.eval("lost_lower_ha < lost_ha < lost_upper_ha").all()
    assert not (tmp_path / "out/balance/backtest.csv").exists()
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert cause in page.partition("These amounts cannot be tested")[2].partition("</p>")[0]


def test_a_scenario_that_the_backtest_does_not_cover_says_so(tmp_path):
    given = {"probabilities": {"built": raster(tmp_path / "p.tif", abs(DRIVER))}}
    account = gengdi.compute(keys(tmp_path, scenarios={"given": given})).balance
    assert account.backtest
    assert [assumptions.backtest_obstacle for assumptions in account.assumptions.values()] == [
        None,
        "given_model",
    ]


def test_a_cached_backtest_follows_the_role_that_its_demand_reads(tmp_path):
    first = keys(tmp_path)
    gengdi.run(first, tmp_path / "out")
    again = gengdi.run(first | {"land": first["land"] | {"built": []}}, tmp_path / "out")
    assert "change model" in again.reused and "change test" not in again.reused
