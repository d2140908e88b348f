"""Synthetic soil samples, saved as users save them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely
from made import (
    notes_text,
    raster,
    refusal,
    shapes,
    soil_project,
    soil_samples,
)
from numpy.testing import assert_allclose, assert_array_equal

import gengdi
from gengdi.geo.io.tables.angles import parse_angle
from gengdi.geo.io.tables.points import read_points
from gengdi.geo.settings import Layer

SAMPLES, HEIGHTS = soil_samples(20)
POINTS = shapes(shapely.points(SAMPLES.x, SAMPLES.y), 有机质=SAMPLES.om)
DEGREES = POINTS.to_crs(4490).geometry
CHINESE = pd.DataFrame(
    {"地点": "城关镇", "经度": DEGREES.x, "纬度": DEGREES.y, "有机质": SAMPLES.om}
)


def sexagesimal(degrees, marks):
    minutes, seconds = divmod(degrees * 3600, 60)
    return f"{minutes // 60:.0f}{marks[0]}{minutes % 60:.0f}{marks[1]}{seconds:.5f}{marks[2]}"


def two_sheets(path):
    with pd.ExcelWriter(path) as book:
        CHINESE.drop(columns="有机质")[:3].to_excel(book, sheet_name="说明", index=False)
        CHINESE.to_excel(book, sheet_name="化验", index=False, startrow=2)


def titled(path):
    table = CHINESE.to_csv(index=False, sep=";", decimal=",").replace("\n", "\n\n", 3)
    path.write_text("2024年土壤样点\n\n" + table, "utf-16")


def surveyed(path):
    columns = {" X坐标 ": SAMPLES.x, "Y坐标": SAMPLES.y, "有机质(g/kg)": SAMPLES.om}
    pd.DataFrame(columns).to_csv(path, index=False, sep="\t")


def in_minutes(path, marks="°′″"):
    angles = {name: CHINESE[name].apply(sexagesimal, marks=marks) for name in ("经度", "纬度")}
    CHINESE.assign(**angles).to_csv(path, index=False, encoding="gbk")


SAVED = {
    "gbk.csv": lambda path: CHINESE.to_csv(path, encoding="gbk"),
    "titled.csv": titled,
    "metres.txt": surveyed,
    "minutes.csv": in_minutes,
    "spaced.csv": lambda path: in_minutes(path, "   "),
    "sheets.xlsx": two_sheets,
    "points.shp": lambda path: POINTS.to_crs(4526).to_file(path, encoding="gbk"),
    "points.geojson": lambda path: POINTS.to_crs(4326).to_file(path),
}


@pytest.fixture
def keys(tmp_path):
    return {"covariates": raster(tmp_path / "dem.tif", HEIGHTS), "model": "forest", "crs": None}


@pytest.mark.parametrize("name", SAVED)
def test_every_spelling_gives_the_same_samples(tmp_path, keys, name):
    SAVED[name](tmp_path / name)
    training = gengdi.check(
        soil_project(tmp_path / name, target="有机质", **keys)
    ).soil.first.training
    assert_allclose(
        [training.locations.x, training.locations.y, training.values], SAMPLES.T, atol=1e-3, rtol=0
    )
    clean = gengdi.check(soil_project(SAMPLES, **keys)).soil.first.training
    assert_allclose(training.locations.covariates, clean.locations.covariates)


def test_angles():
    texts = ["116°30′E", "东经116度30分36秒", "S 12°30'", "-0°30′", "116°75′", "near the road"]
    angles = [parse_angle(text) for text in texts]
    assert_allclose(angles, [116.5, 116.51, -12.5, -0.5, np.nan, np.nan])


def saved(tmp_path, *rows, separator=","):
    """The samples with a column of remarks, and these rows before them."""
    lines = SAMPLES.assign(remark="dry").to_csv(index=False, sep=separator).splitlines()
    (tmp_path / "s.csv").write_text("\n".join([lines[0], *rows, *lines[1:]]))
    return soil_project(tmp_path / "s.csv")


@pytest.mark.parametrize(
    ("rows", "separator", "words"),
    [
        (["501000,3399000,13,6,dry"], ",", "rows 2 have more or fewer cells"),
        (["501000 3399000     7"], " ", "rows 2 have more or fewer cells"),
        (['501000,3399000,13,"wet'], ",", "row 2 opens a quotation mark"),
        (['501000,3399000,13,"', '501100,3399000,14,"'], ",", "row 2 opens a quotation mark"),
    ],
)
def test_cells_that_slipped_are_an_error(tmp_path, rows, separator, words):
    assert words in refusal(saved(tmp_path, *rows, separator=separator))


def test_a_remark_may_have_several_lines(tmp_path):
    keys = saved(tmp_path, '501000,3399000,13,"wet,\nby the ditch, north"')
    assert gengdi.check(keys).soil.first.training.values.tolist() == [13, *SAMPLES.om]


def test_one_remark_does_not_set_the_decimal_mark(tmp_path):
    table = SAMPLES.round().astype(int).assign(om=SAMPLES.om + 0.001, plots=["1,2"] + [""] * 19)
    table.to_csv(tmp_path / "s.csv", index=False, float_format="%.3f")
    assert_allclose(
        gengdi.check(soil_project(tmp_path / "s.csv")).soil.first.training.values, table.om
    )


def test_rows_without_a_value_or_a_place_are_listed(tmp_path, keys):
    table = SAMPLES.astype(object)
    table.loc[:3, "om"] = ["", "NA", "<0.5", -9999]
    table.loc[19, "om"] = -999
    table.loc[4, "x"] = ""
    table.loc[5, ["x", "y"]] = 0
    table.to_csv(tmp_path / "s.csv", index=False)
    inputs = gengdi.check(soil_project(tmp_path / "s.csv", **keys))
    assert "no number for om and are left out: 2, 3, 4, 5, 21." in notes_text(inputs)
    assert "no coordinates and are left out: 6, 7." in notes_text(inputs)
    assert_allclose(inputs.soil.first.training.values, SAMPLES.om[6:19])


def test_surveyors_axes_are_an_error_whose_remedy_works(keys):
    swapped = SAMPLES.rename(columns={"x": "Y", "y": "X"})
    assert 'swapping x and y fits. x is east and y is north: set x = "Y" and y = "X"' in refusal(
        soil_project(swapped, **keys)
    )
    cured = gengdi.check(soil_project(swapped, x="Y", y="X", **keys)).soil.first.training
    assert_allclose(cured.locations.x, SAMPLES.x)


def test_swapped_degrees_are_an_error_without_any_layer():
    swapped = CHINESE.rename(columns={"经度": "纬度", "纬度": "经度", "有机质": "om"})
    assert "swapping x and y fits" in refusal(soil_project(swapped, crs=None))


def test_points_with_a_zone_prefix_miss_a_layer_without(keys):
    assert "Gauss-Krüger" in refusal(soil_project(SAMPLES.assign(x=SAMPLES.x + 38e6), **keys))
    prefixed = soil_project(SAMPLES.assign(x=SAMPLES.x + 38e6), **keys | {"crs": "EPSG:4526"})
    assert_allclose(
        gengdi.check(prefixed).soil.first.training.locations.x, SAMPLES.x, atol=1e-3, rtol=0
    )


def test_a_slipped_digit_is_an_error(tmp_path, keys):
    SAMPLES.assign(y=SAMPLES.y + 1e6 * (SAMPLES.index == 3)).to_csv(tmp_path / "s.csv")
    assert "rows 5 lie 1,00" in refusal(soil_project(tmp_path / "s.csv", **keys))


def test_local_coordinates_are_not_degrees():
    local = SAMPLES.assign(x=(SAMPLES.x - SAMPLES.x.min()) / 60, y=(SAMPLES.y - 3_396_000) / 60)
    assert_allclose(
        gengdi.check(soil_project(local, crs=None)).soil.first.training.locations.x, local.x
    )


@pytest.mark.parametrize("heading", ["平均值", "合 计：", "Mean"])
def test_a_row_of_means_is_no_sample(heading):
    table = soil_samples()[0].rename_axis("编号").reset_index().astype({"编号": str})
    table.loc[60] = [heading, *table[["x", "y", "om"]].mean()]
    inputs = gengdi.check(soil_project(table))
    assert_array_equal(inputs.soil.first.samples.locations.x, table.x[:60])
    assert "62" in notes_text(inputs)


def test_workbooks_of_samples(tmp_path):
    table = soil_samples()[0]
    pyogrio.write_dataframe(table, tmp_path / "a.ods")
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        table[["x", "y"]][:20].to_excel(book, sheet_name="plan", index=False)
        table.to_excel(book, sheet_name="lab", index=False)
    for name, sheet, count in (("a.ods", None, 60), ("a.xlsx", None, 60), ("a.xlsx", "plan", 20)):
        source = Layer(path=tmp_path / name, layer=sheet)
        assert_allclose(read_points(source, "", (None, None), None, ["om"]).x, table.x[:count])


def test_a_workbook_of_excel_97():
    points = read_points(
        Layer(path=Path(__file__).with_name("synthetic.xls")), "", (None, None), None, ["有机质"]
    )
    assert_allclose([points.x, points.y], [[114.25, 114.5], [30.5, 30.75]])
