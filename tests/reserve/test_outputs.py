"""The tables of the result are those of the files, with the columns that the manual promises."""

import pandas as pd
import pytest
import rioxarray
import xarray as xr
from made import box, county, project, raster, shapes

import gengdi

KEYS = ["geohash", "lon", "lat"]
COLUMNS = {
    "cells": [
        *KEYS,
        *("probability", "probability_5_years", "expected_inflow_ha", "suitable"),
        *("open_ha", "eligible_ha", "fails"),
    ],
    "indicators": [*KEYS, "height", "wetness"],
    "zones": ["zone", "expected_inflow_ha", "grade", "suitable_open_ha"],
    "suitable_land_use": ["code", "class", "area_ha", "share"],
    "top_cells": [*KEYS, "probability", "height", "wetness"],
    "scores": ["model", "test", "average_precision", "random_average_precision", "f1", "f1_lower"],
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder, driver = tmp_path_factory.mktemp("reserve"), county()[1]
    drivers = raster(folder / "height.tif", driver)
    land = project(folder, cropland=1, reclaimable=2, drivers=drivers)["land"]
    wetness = raster(folder / "wetness.tif", driver[::-1])
    reserve = {"model": "logistic", "indicators": wetness, "repeats": 2, "suitable": 0.3}
    zones = shapes([box(0, 0, 40, 20), box(0, 20, 40, 50)], name=["west", "east"])
    return gengdi.run({"land": land, "zones": zones, "reserve": reserve}, folder / "out")


def test_every_csv_file_is_a_table_of_the_result(results):
    assert {path.stem for path in (results.folder / "reserve").glob("*.csv")} == set(COLUMNS)


@pytest.mark.parametrize("name", COLUMNS)
def test_a_table_equals_its_file_and_has_the_promised_columns(results, name):
    table = getattr(results.reserve, name)
    texts = [column for column in table if not pd.api.types.is_numeric_dtype(table[column])]
    path = results.folder / "reserve" / f"{name}.csv"
    written = pd.read_csv(path, dtype=dict.fromkeys(texts, str)).fillna(dict.fromkeys(texts, ""))
    assert len(table) and set(COLUMNS[name]) <= set(table)
    pd.testing.assert_frame_equal(table, written, check_dtype=False, atol=1e-6)


@pytest.mark.parametrize("method", ["probability", "probability_5_years", "expected_inflow"])
def test_a_map_equals_its_file(results, method):
    array = getattr(results.reserve, method)()
    with rioxarray.open_rasterio(results.folder / "reserve" / f"{array.name}.tif") as written:
        xr.testing.assert_allclose(
            array.reset_coords(drop=True), written.squeeze().reset_coords(drop=True)
        )
