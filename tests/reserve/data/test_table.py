import numpy as np
import pandas as pd
import pyproj
import pytest
from made import CRS, WEST, box, county, notes_text, raster, refusal, shapes

import gengdi

MAPS, DRIVER = county((12, 16))


def keys(folder, maps=MAPS, **reserve):
    layers = {year: raster(folder / f"{year}.tif", values) for year, values in maps.items()}
    return {"land": {"maps": layers, "cropland": 1}, "reserve": {"model": "logistic"} | reserve}


def test_the_exported_table_gives_the_same_map_when_read_back(tmp_path):
    maps, driver = county((60, 80))
    soils = shapes([box(0, 0, 60, 30), box(0, 30, 50, 80)], 土壤=["=黏土", "sand"])
    codes = {"path": raster(tmp_path / "kind.tif", np.uint8(driver > 0) * 7), "by": "mode"}
    layers = [codes, raster(tmp_path / "pull.tif", driver * 1e-7), {"path": soils, "field": "土壤"}]
    first = gengdi.run(keys(tmp_path, maps, indicators=layers), tmp_path / "out").reserve
    table = pd.read_csv(tmp_path / "out/reserve/indicators.csv")
    assert list(table) == ["geohash", "lon", "lat", "kind", "pull", "土壤"]
    x, _ = pyproj.Transformer.from_crs(4326, CRS, always_xy=True).transform(
        table["lon"], table["lat"]
    )
    assert set(table["土壤"][x < WEST + 2900]) == {"'=黏土"}
    outcomes = pd.read_csv(tmp_path / "out/reserve/cells.csv").drop(columns=["lon", "lat"])
    table = table.merge(outcomes).sample(frac=1, random_state=0)
    table.assign(geohash=table["geohash"].str.upper()).to_csv(
        tmp_path / "t.csv", sep=";", decimal=",", encoding="gbk"
    )
    again = gengdi.compute(keys(tmp_path, maps, table=tmp_path / "t.csv"))
    assert [indicator.name for indicator in again.reserve.dataset.declared] == [
        "kind",
        "pull",
        "土壤",
    ]
    assert "look like keys or outcomes: lon, lat, probability" in notes_text(again.inputs)
    assert np.allclose(again.reserve.probabilities, first.probabilities, atol=1e-4, equal_nan=True)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (
            lambda t: t.assign(geohash=["wt3mbai", *t["geohash"][1:]]),
            "wt3mbai (row 2) is no Geohash",
        ),
        (lambda t: pd.concat([t, t[:1]]), "has several rows for"),
        (lambda t: t.assign(geohash="u" + t["geohash"].str[1:]), "none of its cells lies"),
        (lambda t: t.assign(ph=["6..5", *t["ph"][1:]]), "row 2, column ph: 6..5 is no number"),
    ],
)
def test_a_faulty_table_is_refused(tmp_path, edit, cause):
    units = gengdi.check(keys(tmp_path)).reserve.dataset.units
    table = pd.DataFrame(units.keys(np.flatnonzero(units.mapped))).assign(ph=6.5)
    assert cause in refusal(keys(tmp_path, table=edit(table)))


def test_a_label_under_any_name_and_numbers_among_words_are_refused(tmp_path):
    maps = county((60, 80))[0]
    units = gengdi.check(keys(tmp_path, maps)).reserve.dataset.units
    numbers, gaining = (
        np.flatnonzero(units.mapped),
        units.of_pixel[(maps[2005] != 1) & (maps[2010] == 1)],
    )
    table = pd.DataFrame(units.keys(numbers)).rename(columns={"geohash": "GeoHash_7"})
    label = table.assign(是否开垦=np.where(np.isin(numbers, gaining), "是", "否"), ph=-9999)
    assert "column 是否开垦 tells which cells" in refusal(keys(tmp_path, maps, table=label))
    for texts in (
        np.where(numbers % 4, numbers.astype(str), "无"),
        [f"{number}%" for number in numbers],
    ):
        assert "is no number" in refusal(keys(tmp_path, maps, table=table.assign(ph=texts)))
    missing = np.where(numbers % 2, -9999, -999)
    inputs = gengdi.check(keys(tmp_path, maps, table=table.assign(ph=missing, height=numbers)))
    assert "column ph is empty" in notes_text(inputs)
