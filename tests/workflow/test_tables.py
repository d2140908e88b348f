"""Tables of results, as Excel and field crews meet them. The maps are synthetic."""

import csv
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pyproj
import pytest
import shapely
from made import NAMES, account_of, box, county, notes_text, project, raster, scene, shapes
from numpy.testing import assert_allclose

import gengdi
from gengdi.balance.tables import workbook
from gengdi.geo.io.tables.table import read_table
from gengdi.geo.io.write import write_csv
from gengdi.geo.settings import Layer
from gengdi.land.exchange import ForecastAssumptions
from gengdi.land.settings import CommonSettings
from gengdi.reserve.data import units

XIAN, BEIJING = "EPSG:2383", "EPSG:2435"  # both around 114°E, as the tests' maps are
MAPS, _ = county()


def test_names_stay_text_and_are_read_back_as_given(tmp_path):
    names = ["=1+1", "+north", "-", "@A1", "＝B2", "'=C3", "'quoted", "a=b", "-1.5"]
    table = pd.DataFrame({"zone": names, "=SUM(A:A)": -2.5, "kind": pd.Categorical(names)})
    write_csv(tmp_path / "t.csv", table)
    with (tmp_path / "t.csv").open(encoding="utf-8-sig") as file:
        header, *rows = csv.reader(file)
    assert header == ["zone", "'=SUM(A:A)", "kind"]
    written = ["'=1+1", "'+north", "'-", "'@A1", "'＝B2", "''=C3", "'quoted", "a=b", "-1.5"]
    assert rows == [[name, "-2.5", name] for name in written]
    found = read_table(Layer(path=tmp_path / "t.csv"), ["zone"])
    assert found.headers == list(table.columns)
    assert [row[0] for row in found.rows.values()] == table["zone"].tolist() == names


def checked(folder, crs="EPSG:4547", **keys):
    maps = {year: raster(folder / f"{year}.tif", cells, crs=crs) for year, cells in MAPS.items()}
    land = project(folder, maps, classes=NAMES, cropland=1)
    return gengdi.check(land | {"reserve": {}, "balance": {}} | keys)


def with_losses(inputs):
    end = MAPS[2010] - 1
    end[::4][end[::4] == 0] = 2
    return replace(
        account_of(inputs, end),
        assumptions={"plan": ForecastAssumptions(backtest_obstacle="two_maps")},
    )


def written(path, account, notes=()):
    workbook.write_workbook(path, account, CommonSettings(name="county"), notes)
    return {page.title: list(page.values) for page in openpyxl.load_workbook(path)}


def degrees(x, y, crs):
    """On the map's own datum."""
    transformer = pyproj.Transformer.from_crs(crs, pyproj.CRS(crs).geodetic_crs, always_xy=True)
    return transformer.transform(x, y)


@pytest.mark.parametrize("crs", [XIAN, BEIJING])
def test_results_on_an_old_datum_have_the_maps_coordinates(tmp_path, crs):
    inputs = checked(tmp_path, crs)
    assert "are unshifted" in notes_text(inputs)
    account = with_losses(inputs)
    sites = account.sites_on_map()
    assert len(sites) and shapely.contains_xy(sites.geometry, sites["x"], sites["y"]).all()
    cells = inputs.reserve.dataset.units.keys(np.arange(5))
    sample = gengdi.draw_sample(
        raster(tmp_path / "crops.tif", scene()[1] + 1, crs=crs), tmp_path / "sample.csv", 30
    )
    for table in (sites, cells, sample):
        assert_allclose(
            degrees(table["x"], table["y"], crs), [table["lon"], table["lat"]], rtol=1e-9
        )
    assert sample["lon_lat"][0].startswith("unshifted from")
    assert "Easting on the map" in written(tmp_path / "a.xlsx", account)["Candidate sites"][1]


def test_results_on_a_modern_datum_have_degrees_alone(tmp_path):
    inputs = checked(tmp_path)
    assert "unshifted" not in notes_text(inputs)
    assert "x" not in with_losses(inputs).sites
    assert "x" not in inputs.reserve.dataset.units.keys(np.arange(5))


def test_what_excel_has_no_room_for_goes_on_to_more_sheets(tmp_path, monkeypatch):
    names = [f"z{number:02}" for number in range(25)]
    zones = shapes([box(0, 2 * n, 40, 2 * n + 2) for n in range(25)], name=names)
    account = with_losses(checked(tmp_path, zones=zones))
    monkeypatch.setattr(workbook, "MAX_SHEET_ROWS", 24)
    book = written(tmp_path / "a.xlsx", account, ["abc" * 20_000])
    assert [row[0] for row in book["balance"][1:] + book["balance (2)"][1:]] == names
    # These two cannot outgrow a sheet, as there are at most 65,534 zones.
    bounded = "Settings", "Scenarios compared"
    tables = {name: rows for name, rows in book.items() if name not in bounded}
    assert max(map(len, tables.values())) <= 24
    pages = [rows for name, rows in book.items() if name.startswith("New land needed")]
    assert "part 1 of 2" in pages[0][0][0]
    assert [row[2] for rows in pages for row in rows if row[2] in names] == names
    assert any("takes 2 sheets" in str(rows) for rows in book.values())
    assert "".join(row[1] for row in book["Settings"][-2:]) == "abc" * 20_000


def test_a_csv_that_excel_would_cut_is_announced(tmp_path, monkeypatch):
    monkeypatch.setattr(units, "MAX_SHEET_ROWS", 100)
    assert "Excel opens only the first 100" in notes_text(checked(tmp_path))
