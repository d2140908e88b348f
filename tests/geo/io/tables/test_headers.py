"""Synthetic tables with several header rows, failed formulas, or no rows."""

import csv

import numpy as np
import openpyxl
import pandas as pd
import pytest
from made import (
    NAMES,
    box,
    county,
    notes_text,
    project,
    refusal,
    shapes,
    soil_project,
    soil_samples,
)
from numpy.testing import assert_allclose

import gengdi
from gengdi import InputError
from gengdi.geo.io.tables import table as tables
from gengdi.geo.io.tables.table import read_table
from gengdi.geo.settings import Layer

SAMPLES, _ = soil_samples(20)
GRADED = [[n, x, y, 3, om] for n, (x, y, om) in enumerate(SAMPLES.to_numpy().tolist(), 1)]
ZONES = shapes([box(0, 0, 40, 20), box(0, 20, 40, 50)], name=["东乡", "西乡"])


@pytest.fixture(params=["t.csv", "t.xlsx"])
def save(request, tmp_path):
    """Header rows are texts with | between their cells."""

    def write(*rows):
        rows = [row.split("|") if isinstance(row, str) else row for row in rows]
        if (path := tmp_path / request.param).suffix == ".csv":
            with path.open("w", encoding="gbk", newline="") as file:
                csv.writer(file).writerows(rows)
            return path
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append([None if cell == "" else cell for cell in row])
        book.save(path)
        return path

    return write


@pytest.mark.parametrize("title", [[], ["2024年样点表||||", "填报单位：县局||||单位：g/kg"]])
@pytest.mark.parametrize(
    ("header", "target"),
    [
        (["序号|坐标||地类|有机质(g/kg)", "|X|Y||"], "有机质"),
        (["序号|X|Y|化验结果|", "|||pH|有机质(g/kg)"], "有机质"),
        (["|坐标||化验结果|", "序号|X|Y|pH|有机质(g/kg)"], "有机质"),
        (["序号|X|Y|pH|有机质", "|m|m|-|g/kg"], "有机质"),
        (["序号|X|Y|有机质(g/kg)|", "|||等级|含量"], "有机质 含量"),
        (["序号|X|Y|有机质(g/kg)|", "|||等级|含量"], "含量"),
        (["|坐标||有机质（g/kg）|", "序号|X|Y|等级|含量"], "有机质_含量"),
        (["序号|X|Y|有机质|有机质", "序号|X|Y|等级|含量(g/kg)"], "有机质含量"),
        (["序号|坐标||有机质|", "|X|Y|等级|含量", "|(m)|(m)||(g/kg)"], "有机质含量"),
    ],
)
def test_header_rows_are_joined(save, title, header, target):
    inputs = gengdi.check(soil_project(save(*title, *header, *GRADED), target=target))
    training = inputs.soil.first.training
    assert_allclose([training.locations.x, training.locations.y, training.values], SAMPLES.T)
    assert inputs.soil.first.unit == "g/kg"
    assert inputs.soil.first.grades.thresholds == (6, 10, 20, 30, 40)
    assert inputs.soil.first.samples.table["row"][0] == len(title) + len(header) + 1
    assert "left out" not in notes_text(inputs)


@pytest.mark.parametrize(
    ("header", "names"),
    [
        (["序号|X|Y|有机质|", "|||等级|含量"], "有机质等级, 有机质含量"),
        (["|||有机质|", "序号|X|Y|等级|含量"], "有机质等级, 有机质含量"),
        (["序号|X|Y|有机质|", ["", "", "", 2010, 2020]], "有机质 2010, 有机质 2020"),
        (["序号|X|Y|水田|旱地", "|m|m|有机质|有机质"], "水田有机质, 旱地有机质"),
        (["|||等级|含量", "序号|X|Y|有机质|有机质(g/kg)"], "等级有机质, 含量有机质(g/kg)"),
        (["序号|X|Y|有机质|", "|||%|g/kg"], "有机质(%), 有机质(g/kg)"),
    ],
)
def test_a_name_that_fits_two_columns_is_a_question(save, header, names):
    path = save(*header, *GRADED)
    assert names in refusal(soil_project(path, target="有机质"))
    chosen = gengdi.check(soil_project(path, target=names.split(", ")[1]))
    assert_allclose(chosen.soil.first.training.values, SAMPLES.om)


@pytest.mark.parametrize("first", [["S0", "", "", 3, 21], "S0|||NA|未检出", "一、东片区||||"])
def test_a_first_row_without_coordinates_is_no_header(save, first):
    inputs = gengdi.check(soil_project(save("id|x|y|grade|om", first, *GRADED)))
    assert inputs.soil.first.target == "om"
    assert "no coordinates and are left out: 2." in notes_text(inputs)


@pytest.mark.parametrize("title", ["Soil, 2024", "Soil samples", ",,Soil samples,"])
def test_a_title_is_no_header(tmp_path, title):
    (tmp_path / "t.csv").write_text(f"{title}\n{SAMPLES.to_csv()}")
    assert read_table(Layer(path=tmp_path / "t.csv"), ["x"]).headers == ["", "x", "y", "om"]


def test_coordinates_in_two_forms_are_a_question(save):
    rows = [[x + 1, x, y, om] for _, x, y, _, om in GRADED]
    path = save("x||y|om", "old|new||", *rows)
    assert "x old, x new" in refusal(soil_project(path))
    assert_allclose(
        gengdi.check(soil_project(path, x="x new")).soil.first.training.locations.x, SAMPLES.x
    )


def targets(folder, table):
    keys = project(folder, classes=NAMES, cropland=1)
    return keys | {"zones": ZONES, "reserve": {}, "balance": {"zone_table": table}}


@pytest.mark.parametrize(
    "header",
    [
        ["乡镇|耕地保有量|新增耕地|", "|（亩）|等别|水田比例"],
        ["||新增耕地|", "乡镇|耕地保有量（亩）|等别|水田比例"],
        ["乡镇|耕地保有量|新增耕地等别|新增水田比例", "|亩|等|"],
    ],
)
def test_zone_targets_under_two_rows(tmp_path, save, header):
    table = save(*header, ["东乡", 3000, 8, 0.25], ["西乡", 15000, 9, 0])
    per_zone = gengdi.check(targets(tmp_path, table)).balance.ledger.parameters.per_zone
    assert_allclose([*per_zone.values()], [[200, 1000], [8, 9], [0.25, 0]])


@pytest.mark.parametrize(
    "header",
    [
        ["year|Demand||", "|cropland|grass|built"],
        ["year|cropland|grass|built", "|cells|cells|cells"],
        ["|cropland|grass|built", "year|area|area|area"],
    ],
)
def test_demand_under_two_rows(tmp_path, save, header):
    cells = np.add(np.bincount(county()[0][2010].ravel())[1:], [-10, 0, 10]).tolist()
    keys = project(tmp_path, classes=NAMES, cropland=1)
    keys["change"]["demand"] = save(*header, [2020, *cells])
    flows = gengdi.check(keys).change.scenarios[0].flows[2020]
    keys["change"]["demand"] = pd.DataFrame([[2020, *cells]], columns=["year", 1, 2, 3])
    assert np.array_equal(flows, gengdi.check(keys).change.scenarios[0].flows[2020])


def test_a_failed_formula_is_an_error_or_a_listed_row(tmp_path, save):
    table = save("zone|retention_ha", ["东乡", "#REF!"], ["西乡", 900])
    assert "row 2, column retention_ha: #ref! is no number" in refusal(targets(tmp_path, table))

    rows = [[0, 500_100, 3_399_900, 3, "#DIV/0!"], *GRADED]
    inputs = gengdi.check(soil_project(save("id|x|y|grade|om", *rows)))
    assert "no number for om and are left out: 2." in notes_text(inputs)

    keys = project(tmp_path, classes=NAMES, cropland=1)
    codes = gengdi.check(keys | {"reserve": {"geohash": 6}}).reserve.dataset.units
    codes = codes.keys(np.flatnonzero(codes.mapped))["geohash"].tolist()
    table = save("geohash|soil", [codes[0], "#VALUE!"], *([code, "loam"] for code in codes[1:]))
    assert "row 2, column soil: #VALUE!" in refusal(keys | {"reserve": {"table": table}})


@pytest.mark.parametrize("header", [["x|y|om"], ["x|y|om", "m|m|g/kg", "||"]])
def test_a_header_without_rows(save, header):
    assert "has no rows below its header" in refusal(soil_project(save(*header)))


def test_encoding_settles_a_word_that_is_valid_in_two(tmp_path):
    (path := tmp_path / "t.csv").write_bytes("zone\n平原".encode("gbk"))
    assert read_table(Layer(path=path, encoding="GBK"), ["zone"]).rows == {2: ["平原"]}
    SAMPLES.rename(columns={"om": "平原"}).to_csv(path, index=False, encoding="gbk")
    keys = soil_project({"path": path, "encoding": "GBK"}, target="平原")
    assert gengdi.check(keys).soil.first.target == "平原"
    assert "not text in ascii" in refusal(soil_project({"path": path, "encoding": "ascii"}))


def test_a_table_is_one_file(tmp_path):
    files = [tmp_path / "a.csv", tmp_path / "b.csv"]
    assert "is a list of 2 files" in refusal(soil_project({"path": files}))
    assert "is a list of 2 files" in refusal(targets(tmp_path, {"path": files}))


def test_a_table_that_ends_on_excels_last_row_was_cut(save, monkeypatch):
    monkeypatch.setattr(tables, "MAX_SHEET_ROWS", 21)
    with pytest.raises(InputError, match="where Excel cuts off"):
        read_table(Layer(path=save("id|x|y|grade|om", *GRADED)), ["x"])
