import numpy as np
import pytest
from affine import Affine
from made import TRANSFORM, box, project, raster, refusal, said, shapes

import gengdi
from gengdi.balance.account import Outlook, keep_account

CLASSES = {1: "cropland", 2: "grass", 3: "built", 4: "mixed forest", 5: "water"}
# Cells of 1 ha. The west zone is the first three columns, the east the next two.
BEFORE = np.uint8([[1, 1, 1, 2, 2, 1], [2, 2, 2, 2, 2, 2], [2, 4, 5, 2, 2, 2], [1, 1, 2, 1, 2, 2]])
START = np.uint8([[1, 1, 1, 2, 2, 1], [1, 2, 2, 2, 2, 2], [2, 4, 5, 2, 2, 2], [3, 3, 2, 1, 2, 2]])
END = np.uint8([[3, 3, 3, 1, 2, 1], [2, 1, 3, 2, 2, 2], [2, 4, 5, 2, 2, 2], [3, 3, 2, 1, 2, 2]])
ZONES = shapes([box(0, 0, 4, 3), box(0, 3, 4, 5)], name=["west", "east"])


def keys(folder, balance=None, **land):
    found = project(
        folder, {2005: BEFORE, 2010: START}, **{"classes": CLASSES, "cropland": 1} | land
    )
    return found | {"zones": ZONES, "reserve": {}, "balance": balance or {}}


def test_a_small_county_by_hand(tmp_path):
    inputs = gengdi.check(keys(tmp_path, {"red_line": shapes([box(3, 4, 4, 6)])}))
    chances, closed = np.full(START.shape, 0.5), np.zeros(START.shape, bool)
    chances[3, 2], closed[2, 4] = 0.49, True
    outlook = Outlook("plan", {2020: END - 1}, closed)
    account = keep_account(inputs.land, inputs.zones, [outlook], chances, inputs.screen, 0.5)

    columns = ["cropland_ha", "lost_ha", "gained_ha", "net_ha", "end_cropland_ha"]
    reserve = ["reserve_ha", "eligible_ha", "gap_ha", "surplus_ha"]
    assert list(account.table["zone"]) == ["west", "east"]
    assert np.allclose(account.table[columns], [[4, 4, 1, -3, 1], [1, 0, 1, 1, 2]])
    assert np.allclose(account.table[reserve], [[1, 2, 2, 0], [4, 4, 0, 5]])
    assert np.allclose(account.past[columns], [[5, 2, 1, -1, 4], [1, 0, 0, 0, 1]])
    west = account.lost_to.query("zone == 'west'").set_index("to_class")["lost_ha"]
    assert west.to_dict() == pytest.approx({"grass": 1, "built": 3, "mixed forest": 0, "water": 0})
    assert account.cropland_outside_zones_ha == pytest.approx(1)
    assert account.totals["gap_ha"].item() == pytest.approx(2)


def test_steep_land_is_not_eligible(tmp_path):
    eligible = {}
    for degrees in (24, 26):
        heights = np.indices(START.shape)[1] * 100 * np.tan(np.radians(degrees))
        screen = gengdi.check(
            keys(tmp_path, elevation=raster(tmp_path / "dem.tif", heights))
        ).screen
        eligible[degrees] = screen.eligible
    assert np.array_equal(eligible[24], START == 2)
    assert not eligible[26].any()
    assert screen.not_applied == ["red_line"]


def test_a_rule_without_data_is_never_passed_in_silence(tmp_path):
    screen = gengdi.check(keys(tmp_path, classes={3: "non-urban"}, water=[])).screen
    assert screen.not_applied == ["built", "forest", "slope", "red_line"]
    part = raster(tmp_path / "dem.tif", np.full((4, 3), 50.0))
    assert "slope rule could not be applied to 10" in said(
        gengdi.check(keys(tmp_path, elevation=part))
    )
    scaled = raster(tmp_path / "scaled.tif", np.linspace(0, 1, 24).reshape(4, 6))
    assert "heights in metres" in refusal(keys(tmp_path, elevation=scaled))


def test_sums_close_and_no_hectare_counts_twice(demo):
    table, cell_ha = demo.balance.table, 0.09
    assert np.allclose(table.eval("cropland_ha - lost_ha + gained_ha"), table["end_cropland_ha"])
    assert (table["reserve_ha"] <= table["eligible_ha"]).all()
    start = demo.inputs.land.last + 1
    for (scenario, year), total in demo.balance.totals.iterrows():
        end = demo.change.map(year, scenario).values
        assert total["lost_ha"] == pytest.approx(
            ((start == 1) & (end != 1)).sum() * cell_ha, rel=1e-4
        )
        assert total["gained_ha"] == pytest.approx(
            ((start != 1) & (end == 1)).sum() * cell_ha, rel=1e-4
        )
        assert 0 < total["eligible_ha"] <= ((start == 3) & (end == 3)).sum() * cell_ha


def test_slopes_come_from_the_elevation_models_own_cells(tmp_path):
    ridges = np.tile(np.abs(np.arange(60) % 10 - 5) * 10.0, (40, 1))  # 45 degrees, 100 m apart
    fine = raster(tmp_path / "dem.tif", ridges, transform=TRANSFORM @ Affine.scale(0.1))
    assert not gengdi.check(keys(tmp_path, elevation=fine)).screen.eligible.any()
    assert "need a raster of heights" in refusal(keys(tmp_path, elevation=ZONES))


@pytest.mark.parametrize(
    ("name", "eligible"),
    [
        ("built_up", False),
        ("rural residential", False),
        ("工矿用地", False),
        ("坑塘水域", True),
        ("园地", True),
    ],
)
def test_roles_from_names_are_said(tmp_path, name, eligible):
    inputs = gengdi.check(keys(tmp_path, classes=CLASSES | {2: name}))
    assert inputs.screen.eligible.any() == eligible
    assert f"can be reserve: {f'2 ({name})' if eligible else 'none'}" in said(inputs)
