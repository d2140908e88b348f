"""Files that come from other programs or go to them."""

import json

import numpy as np
import pandas as pd
import pytest
import rasterio
from affine import Affine
from made import (
    NAMES,
    NORTH,
    WEST,
    codes,
    county,
    noise,
    notes_text,
    project,
    raster,
    read,
    refusal,
)

import gengdi

MAPS, DRIVER = county((60, 80))


def keys(folder, **change):
    drivers = [
        raster(folder / "pull.tif", DRIVER),
        raster(folder / "idle.tif", noise((60, 80), 3, 7)),
    ]
    settings = project(folder, MAPS, classes=NAMES, cropland=1, drivers=drivers)
    settings["change"] |= change
    return settings


def test_exported_probabilities_give_the_same_map_in_place_of_the_model(tmp_path):
    first = gengdi.run(keys(tmp_path), tmp_path / "a").change
    files = {code: tmp_path / f"a/change/probability_{code}.tif" for code in NAMES}
    assert np.allclose(sum(map(read, files.values())), 1, atol=0.001)
    assert np.array_equal(first.probability("built"), read(files[3]))
    shares = pd.read_csv(tmp_path / "a/change/contributions.csv").set_index(["class", "factor"])[
        "share"
    ]
    assert shares["built"].idxmax() == "pull" and shares["cropland", "pull"] < 0.1
    again = gengdi.run(keys(tmp_path, model="auto", probabilities=files), tmp_path / "b")
    assert np.array_equal(again.change.map(2020), first.map(2020))
    assert (
        json.loads((tmp_path / "b/summary.json").read_text("utf-8"))["change"]["validation"] is None
    )
    assert "gengdi cannot test" in (tmp_path / "b/report.html").read_text("utf-8")


def test_one_class_of_probabilities_in_bytes_places_that_class(tmp_path):
    north = raster(tmp_path / "p.tif", np.uint8(np.where(np.indices((60, 80))[0] < 15, 250, 3)))
    results = gengdi.compute(keys(tmp_path, model="auto", probabilities={"built": north}))
    grown = (results.change.map(2020).values == 3) & (MAPS[2010] != 3)
    assert grown[:15].sum() > 100 and not grown[15:].any()
    assert "No probability is given for 1 (cropland), 2 (grass)" in notes_text(results.inputs)
    assert "not both" in refusal(keys(tmp_path, probabilities={"built": north}))
    negative = {"built": tmp_path / "pull.tif"}
    assert "which is no probability" in refusal(
        keys(tmp_path, model="auto", probabilities=negative)
    )


@pytest.mark.parametrize("height", [-100, 100])
def test_ascii_grids_hold_what_the_geotiff_does(tmp_path, height):
    where = {"transform": Affine(100, 0, WEST, 0, height, NORTH), "nodata": 0}
    maps = {y: raster(tmp_path / f"{y}.tif", np.triu(m, -40), **where) for y, m in MAPS.items()}
    settings = project(tmp_path, maps)
    settings["change"]["ascii"] = True
    folder = gengdi.run(settings, tmp_path / "out").folder / "change/baseline"
    with rasterio.open(folder / "2020.asc") as text, rasterio.open(folder / "2020.tif") as tiff:
        expected = tiff.read(1, masked=True).astype(int).filled(-9999)[:: -np.sign(height)]
        assert np.array_equal(text.read(1), expected)
        assert sorted(text.bounds) == sorted(tiff.bounds)
        assert text.crs.to_dict() == tiff.crs.to_dict()


def test_ascii_grids_of_oblong_cells_are_refused_before_training(tmp_path):
    oblong = Affine(100, 0, WEST, 0, -60, NORTH)
    settings = project(
        tmp_path, {y: raster(tmp_path / f"{y}.tif", m, transform=oblong) for y, m in MAPS.items()}
    )
    settings["change"]["ascii"] = True
    assert "needs square cells" in refusal(settings)


def test_reclassifying_merges_codes_and_leaves_a_background_out(tmp_path):
    maps = {year: np.pad(np.uint8([0, 11, 12, 51])[classes], 4) for year, classes in MAPS.items()}
    layers = maps | {
        2000: {"path": raster(tmp_path / "old.tif", np.pad(MAPS[2000], 4)), "reclass": {3: 51}}
    }
    settings = project(
        tmp_path, layers, reclass={"*": 0, "5*": 1}, classes={0: "other", 1: "urban"}
    )
    land = gengdi.check(settings).land
    for year, original in MAPS.items():
        assert np.array_equal(codes(land, year), np.pad(1 * (original == 3), 4, constant_values=-1))
    settings["land"]["reclass"] = {"*": 0, 7: 1}
    assert "land.reclass: names none of the maps' codes" in refusal(settings)
