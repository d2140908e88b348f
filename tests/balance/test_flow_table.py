"""The flow table adds up, and agrees with the account. The maps are synthetic."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made import NAMES, account_of, parcels, project

import gengdi
from gengdi.balance.flow_table import TOTAL, rounded_flows


def rows_of(table):
    return {(str(row.zone), str(row.land_class)): row.hectares for row in table.rows()}


def test_a_case_by_hand(tmp_path):
    start = np.array([[1, 1, 1, 2], [1, 1, 2, 3]], np.uint8)
    keys = project(tmp_path, {2000: start[::-1], 2010: start}, classes=NAMES, cropland=1)
    end = np.array([[0, 2, 2, 0], [0, 1, 1, 2]], np.uint8)
    (table, _) = account_of(gengdi.check(keys | {"reserve": {}}), end).flow_tables
    # Opening, increase, decrease, closing; then to cropland, to grass and to built land.
    assert rows_of(table) == {
        ("Region", "cropland"): [5, 1, 3, 3, 0, 1, 2],
        ("Region", "grass"): [2, 1, 1, 2, 1, 0, 0],
        ("Region", "built"): [1, 2, 0, 3, 0, 0, 0],
        ("Region", "Total"): [8, 4, 4, 8, 1, 1, 2],
    }


def test_field_ridges_are_a_class_so_that_no_land_goes_missing():
    codes, start = ("0101", "0404", "0702"), np.array([[0, 0, 0, 1], [0, 0, 1, 2]])
    dated = {2015: start[::-1], 2019: start}
    maps = {year: parcels(cells, codes, KCXS=0.1 * (cells == 0)) for year, cells in dated.items()}
    keys = {"land": {"maps": maps, "resolution": 100}, "change": {"years": 2020}, "reserve": {}}
    end = np.array([[0, 2, 2, 0], [0, 0, 1, 2]], np.uint8)
    account = account_of(gengdi.check(keys), end)
    cropland, _, built, ridges, total = (row.hectares for row in account.flow_tables[0].rows())
    assert cropland[:4] == [4.5, 0.9, 1.8, 3.6]
    assert (built[:4], ridges[:4], total[:4]) == ([1, 2, 0, 3], [0.5, 0.1, 0.2, 0.4], [8, 3, 3, 8])
    assert account.table[["lost_ha", "gained_ha"]].iloc[0].tolist() == pytest.approx([1.8, 0.9])


@given(st.integers(0, 2**31), st.integers(1, 30), st.integers(2, 8), st.sampled_from([0.02, 500]))
def test_rounding_keeps_the_accounts_figures(seed, zones, classes, scale):
    rng = np.random.default_rng(seed)
    exact = scale * rng.random((zones, classes, classes)) * (rng.random((classes, classes)) > 0.3)
    exact += np.eye(classes)
    is_cropland = np.arange(classes) < rng.integers(1, classes)
    rounded = rounded_flows(exact, is_cropland) / 100
    assert (rounded >= 0).all() and not rounded[exact == 0].any()
    everything = np.ones(classes, bool)
    for sources, targets in (
        (is_cropland, ~is_cropland),
        (~is_cropland, is_cropland),
        (is_cropland, everything),
    ):
        errors = (rounded - exact)[:, np.outer(sources, targets)].sum(axis=1)
        assert abs(errors).max() < 0.01 and abs(errors.sum()) <= 0.00501


def test_each_scenario_opens_with_the_same_areas_and_the_region_is_its_zones(demo):
    *simulated, _ = demo.balance.flow_tables
    openings = [{key: areas[0] for key, areas in rows_of(table).items()} for table in simulated]
    assert all(
        {k: v for k, v in areas.items() if v} == {k: v for k, v in openings[0].items() if v}
        for areas in openings
    )
    region, *zones = (row.hectares for row in simulated[0].rows() if row.land_class is TOTAL)
    assert np.sum(zones, axis=0) == pytest.approx(region, abs=1e-6)
