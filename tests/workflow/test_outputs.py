import hashlib
import json

import geopandas as gpd
import numpy as np
import openpyxl
import pandas as pd
import pytest
import rasterio
from made import NAMES, box, county, project, raster, read, shapes, soil_project, soil_samples

import gengdi
from gengdi.workflow.report import document_of


def test_rasters_are_cloud_optimised_with_crs_nodata_and_colours(demo):
    with (
        rasterio.open(demo.folder / "change" / "protect" / "2030.tif") as file,
        rasterio.open(demo.folder.parent / "land_2020.tif") as last,
    ):
        assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert (file.crs, file.transform, file.nodata) == (last.crs, last.transform, 255)
        assert len({file.colormap(1)[code] for code in range(1, 6)}) == 5
        assert np.array_equal(file.read(1), demo.change.map(2030, "protect"))
    with rasterio.open(demo.folder / "reserve" / "probability.tif") as file:
        assert file.crs.to_epsg() == 4326
        assert file.res == (360 / 2**18, 180 / 2**17)
        assert np.isnan(file.nodata)


def test_the_balance_is_the_same_in_every_format(demo):
    table = pd.read_csv(demo.folder / "balance" / "balance.csv")
    assert len(table) == len(table.groupby(["zone", "scenario", "year"])) == 6 * 2 * 2
    layer = gpd.read_file(demo.folder / "balance" / "balance.gpkg")
    for other in (
        pd.read_excel(demo.folder / "balance" / "balance.xlsx", engine="openpyxl"),
        layer[table.columns],
    ):
        pd.testing.assert_frame_equal(other, table, check_dtype=False, atol=1e-5)
    assert layer.area.sum() / 4 == pytest.approx(300 * 400 * 900)


def test_the_summary_holds_scores_baselines_settings_and_hashes(demo):
    summary = json.loads((demo.folder / "summary.json").read_text("utf-8"))
    validation = summary["change"]["validation"]
    outcomes = np.bincount(read(demo.folder / "change" / "validation.tif").compressed())
    assert validation["scores"]["figure_of_merit"] == pytest.approx(
        outcomes[1] / outcomes[1:].sum()
    )
    assert set(validation["baselines"]) == {"no_change", "random", "nearest_class"}
    assert summary["change"]["model"] == "auto (mlp + boosted + class-blind network)"
    assert summary["change"]["settings"]["scenarios"]["protect"]["scale"][0]["by"] == 0.6
    simulated = read(demo.folder / "change" / "baseline" / "2025.tif")
    assert summary["change"]["demand_cells"]["baseline"]["2025"]["5"] == (simulated == 5).sum()
    dem = demo.folder.parent / "dem.tif"
    assert summary["inputs"][str(dem)] == hashlib.sha256(dem.read_bytes()).hexdigest()


@pytest.mark.parametrize(
    ("language", "unit", "sentence"), [("en", "ha", "ha of cropland"), ("zh", "mu", "亩")]
)
def test_users_text_stays_text(tmp_path, language, unit, sentence):
    names = ["=1+1", "<b>x</b>", "{=A1}"]
    zones = shapes([box(0, 0, 40, 20), box(0, 20, 40, 30), box(0, 30, 40, 50)], name=names)
    keys = project(tmp_path, classes=NAMES | {2: "<b>{grass}</b>"}, cropland=1)
    keys["change"]["scenarios"] = {"a&b 'c'": {}}
    keys |= {
        "name": "<b>x</b>",
        "zones": zones,
        "reserve": {},
        "language": language,
        "area_unit": unit,
    }
    folder = gengdi.run(keys, tmp_path).folder

    book = openpyxl.load_workbook(folder / "balance" / "balance.xlsx")
    assert "f" not in {cell.data_type for sheet in book for row in sheet.rows for cell in row}
    cells = book["balance"]["A"][1:4]
    assert [(cell.value, cell.data_type) for cell in cells] == [(name, "s") for name in names]
    page = (folder / "report.html").read_text("utf-8")
    assert "<b>" not in page
    assert "&lt;b&gt;x&lt;/b&gt;" in page
    assert "&amp;amp;" not in page
    assert sentence in page
    cropland = (county()[0][2010] == 1).sum() * (15 if unit == "mu" else 1)
    assert f"{cropland:,}" in page
    header, first = (row[2] for row in book.active.iter_rows(min_row=2, max_row=3))
    assert header.value == {"en": "Cropland at start (ha)", "zh": "期初耕地（亩）"}[language]
    assert (first.value, first.number_format) == (pytest.approx(cropland, rel=1e-5), "#,##0.00")
    settings = dict(book.worksheets[-1].values)
    assert (
        settings[{"en": "Least probability of reserve", "zh": "后备资源的概率下限"}[language]]
        == "0.5"
    )


def test_the_report_says_when_a_model_does_not_beat_the_naive_maps(tmp_path):
    columns = np.indices((30, 30))[1]
    maps = {
        year: np.where(columns < edge, 2, 1).astype("u1") for year, edge in ((2000, 4), (2005, 8))
    }
    page = (gengdi.run(project(tmp_path, maps), tmp_path).folder / "report.html").read_text("utf-8")
    assert "does not beat the naive baselines" in page


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_maps_of_unknown_cell_size_are_never_given_hectares(tmp_path):
    maps = {
        y: raster(tmp_path / f"{y}.tif", m, crs=None, transform=None)
        for y, m in county()[0].items()
    }
    folder = gengdi.run(project(tmp_path, maps), tmp_path / "out").folder
    assert "In cells." in (folder / "report.html").read_text("utf-8")
    assert pd.read_csv(folder / "change" / "transitions.csv")["area_ha"].isna().all()
    assert "class_ha" not in json.loads((folder / "summary.json").read_text("utf-8"))["land"]


def test_a_report_names_the_land_maps_as_its_source_only_if_a_step_uses_them(tmp_path):
    keys = project(tmp_path)
    soil = soil_project(soil_samples()[0]) | {"land": keys["land"]}
    assert document_of(gengdi.compute(soil)).subtitle == ""
    assert str(document_of(gengdi.compute(keys)).subtitle).startswith("From the land maps of")
