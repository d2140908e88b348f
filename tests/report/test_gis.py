"""The GIS layers of an export, held against the run's tables and rasters."""

import os
import re
import shutil
import sqlite3
import struct
from contextlib import closing
from xml.etree import ElementTree

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import pyproj
import pytest
import rasterio.features
import shapely
from affine import Affine
from made import (
    NAMES,
    box,
    county,
    crop_project,
    parcels,
    project,
    raster,
    read,
    shapes,
    soil_project,
    soil_samples,
)
from scipy.ndimage import label

import gengdi
from gengdi.core import InputError, Notes
from gengdi.geo.grid import Grid
from gengdi.geo.io.for_gis import write_shapefile
from gengdi.geo.patches import patch_numbers, trace_patches
from gengdi.geo.vector import trace
from gengdi.report.gis.folder import write_gis
from gengdi.report.stored import read_document


def export(results, language="en"):
    shutil.rmtree(results / "gis", ignore_errors=True)
    write_gis(read_document(results), results, results / "gis", language, notes := Notes())
    return [note.key.rpartition(".")[2] for note in notes]


def layer(results, name):
    return gpd.read_file(results / "gis/layers.gpkg", layer=name)


def layer_names(results):
    return set(pyogrio.list_layers(results / "gis/layers.gpkg")[:, 0]) - {"layer_styles"}


def style(results, name):
    return ElementTree.parse(results / "gis" / f"{name}.qml").getroot()


def assert_adds_up_to_the_account(results, subjects):
    account = pd.read_csv(results / "balance/balance.csv")
    for (scenario, year), rows in account.groupby(["scenario", "year"]):
        for part in ("lost", "gained"):
            patches = layer(results, f"{part}_{subjects[scenario]}_{year}")
            sums = patches.groupby("zone")["cropland_ha"].sum().reindex(rows["zone"], fill_value=0)
            assert np.allclose(sums, rows[f"{part}_ha"], rtol=1e-6, atol=1e-6)
            assert patches["cropland_ha"].sum() == pytest.approx(rows[f"{part}_ha"].sum(), 1e-6)
            assert patches.is_valid.all()


@pytest.fixture(scope="module")
def exported(demo, tmp_path_factory):
    """The demo's results, away from their inputs and without the cache."""
    results = tmp_path_factory.mktemp("gis") / "成果"
    shutil.copytree(demo.folder, results, ignore=shutil.ignore_patterns(".gengdi"))
    assert export(results, "zh") == []
    return results


def test_the_polygons_add_up_to_each_zones_loss_and_gain(exported):
    assert_adds_up_to_the_account(exported, {"baseline": "baseline", "protect": "protect"})


def test_the_polygons_are_the_changed_cells_with_their_true_areas(demo, exported):
    lost = layer(exported, "lost_protect_2030")
    before = read(demo.folder.parent / "land_2020.tif")
    with rasterio.open(exported / "change/protect/2030.tif") as file:
        after, pairs = file.read(1), zip(lost.geometry, lost["to_code"], strict=True)
        burnt = rasterio.features.rasterize(pairs, file.shape, transform=file.transform)
    assert np.array_equal(burnt, np.where((before == 1) & (after != 1), after, 0))
    assert set(lost["from_class"]) == {"cropland"}
    assert set(lost.loc[lost["to_code"] == 5, "to_class"]) == {"built"}
    geod = pyproj.Geod(ellps="WGS84")
    hectares = [
        abs(geod.geometry_area_perimeter(shape)[0]) / 1e4 for shape in lost.to_crs(4326).geometry
    ]
    assert np.allclose(hectares, lost["area_ha"], rtol=1e-5)


@pytest.mark.parametrize(("name", "table"), [("zones", "balance"), ("sites", "sites")])
def test_both_formats_hold_the_rows_of_the_csv(exported, name, table):
    rows = pd.read_csv(exported / f"balance/{table}.csv").query("scenario == 'protect'")
    if name == "sites":
        rows = rows.assign(site=rows.index + 1)
    rows = rows[rows["year"] == 2025].reset_index(drop=True)
    name += "_protect_2025"
    fields = pd.read_csv(exported / "gis/fields.csv").query("layer == @name")
    shapefile = gpd.read_file(exported / f"gis/shapefiles/{name}.shp")
    shapefile = shapefile.rename(columns=dict(fields[["shapefile_field", "column"]].to_numpy()))
    whole = layer(exported, name)
    for found in (whole, shapefile):
        values = pd.DataFrame(found.drop(columns="geometry")).astype(rows.dtypes)
        pd.testing.assert_frame_equal(values, rows, rtol=0, atol=1e-6)
        assert found.crs.to_epsg() == 4547
    assert shapefile.geom_equals(whole.geometry, align=False).all()
    # No two abbreviations had to be told apart by a number.
    assert fields["shapefile_field"].str.fullmatch("[a-z_]{1,10}").all()
    assert fields["title"].is_unique and fields["title"].str.contains("[\u4e00-\u9fff]").all()


def test_arcmap_can_open_the_geopackage_and_it_holds_styles_and_titles(exported):
    names = layer_names(exported)
    with closing(sqlite3.connect(exported / "gis/layers.gpkg")) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (10200,)
        query = "SELECT f_table_name, styleQML FROM layer_styles WHERE useAsDefault"
        styles = dict(database.execute(query))
        query = "SELECT column_name, name FROM gpkg_data_columns WHERE table_name = ?"
        titles = dict(database.execute(query, ["zones_baseline_2030"]))
    assert set(styles) == names and titles["lost_ha"] == "减少（公顷）"
    aliases = ElementTree.fromstring(styles["zones_baseline_2030"]).iter("alias")
    assert {alias.get("field"): alias.get("name") for alias in aliases} == titles
    for name in names:
        assert "int64" not in pyogrio.read_info(exported / "gis/layers.gpkg", name)["dtypes"]
        assert (exported / f"gis/shapefiles/{name}.cpg").read_text() == "UTF-8"


def test_the_project_has_every_layer_and_raster_and_each_value_has_a_colour(exported):
    sources = [
        node.text for node in ElementTree.parse(exported / "gis/project.qgs").iter("datasource")
    ]
    rasters = [path.relative_to(exported).as_posix() for path in exported.rglob("*.tif")]
    vectors = [f"./layers.gpkg|layername={name}" for name in layer_names(exported)]
    assert sorted(sources) == sorted([*vectors, *(f"../{name}" for name in rasters)])
    for name in rasters:
        root = style(exported, "styles/" + name.removesuffix(".tif"))
        if classes := {int(entry.get("value")) for entry in root.iter("paletteEntry")}:
            assert set(np.unique(read(exported / name).compressed())) <= classes, name
        else:
            ends = [float(item.get("value")) for item in root.iter("item")]
            assert len(ends) > 2 and ends == sorted(ends) and ends[-1] == np.inf
    entries = style(exported, "styles/change/baseline/2030").iter("paletteEntry")
    legend = pd.read_csv(exported / "legend.csv", dtype=str)[["code", "name", "colour"]]
    assert [
        [*map(e.get, ("value", "label", "color"))] for e in entries
    ] == legend.to_numpy().tolist()


def test_a_zones_colour_agrees_with_its_verdict(exported):
    zones = layer(exported, "zones_baseline_2030").set_index("zone")
    rules = style(exported, "shapefiles/zones_baseline_2030").iter("rule")
    labels = {
        zone: r.get("label") for r in rules for zone in re.findall("'(.*?)'", r.get("filter"))
    }
    assert set(labels) == set(zones.index)
    for zone, verdict in zones["verdict"].items():
        assert labels[zone].startswith("尚不确定") == (verdict == "uncertain")
        assert labels[zone].startswith("数量缺口") == (verdict == "gap")


def test_the_other_steps_zones_have_their_tables(exported):
    for name, step in (("soil_zones_om", "soil"), ("reserve_zones", "reserve")):
        found = pd.DataFrame(layer(exported, name).drop(columns="geometry"))
        table = pd.read_csv(exported / step / "zones.csv")
        pd.testing.assert_frame_equal(found, table, check_dtype=False, atol=1e-6)
    crops = layer(exported, "crop_zones").set_index("zone")
    for _, row in pd.read_csv(exported / "crops/zones.csv").iterrows():
        assert crops.loc[row["zone"], f"class_{row['class']}_ha"] == pytest.approx(row["area_ha"])


def test_net_areas_land_outside_the_zones_and_the_users_text(tmp_path):
    ridges = np.random.default_rng(0).uniform(0, 0.3, (20, 30))
    maps = {
        year: parcels(cells, {1: "0101", 2: "0404", 3: "0701"}, KCXS=ridges * (cells == 1))
        for year, cells in county((20, 30))[0].items()
    }
    names = ["东<&>'镇\\\x01", "长" * 90 + "甲", "长" * 90 + "乙"]
    areas = [box(0, 0, 20, 6.3), box(0, 6.3, 20, 12), box(0, 12, 20, 18)]
    subjects = {"baseline": "baseline", "严 & 控'": "严_控_", "严-控!": "严_控__2"}
    keys = project(tmp_path, maps, resolution=100) | {"reserve": {}}
    keys["zones"] = shapes(areas, name=names)
    keys["change"]["scenarios"] = {name: {} for name in list(subjects)[1:]}
    gengdi.run(keys, results := tmp_path / "out")
    assert {"outside_zones", "text_cut"} <= set(export(results))
    assert_adds_up_to_the_account(results, subjects)
    lost = layer(results, "lost_严_控__2020")
    assert len(lost) and (lost["cropland_ha"] < lost["area_ha"]).all()
    assert set(lost["scenario"]) == {"严 & 控'"}

    assert layer(results, "zones_baseline_2020")["zone"].tolist() == names
    first, *cut = gpd.read_file(results / "gis/shapefiles/zones_baseline_2020.shp")["zone"]
    assert first == names[0] and cut[0] != cut[1] and cut[0].startswith("长" * 81 + "…")
    rules = style(results, "shapefiles/zones_baseline_2020").iter("rule")
    filters = " ".join(rule.get("filter") for rule in rules)
    assert all(text in filters for text in [r"'东<&>''镇\\' || char(1) || ''", *cut])
    ElementTree.parse(results / "gis/project.qgs")


DEGREES = {"crs": "EPSG:4490", "transform": Affine(0.001, 0, 114, 0, -0.001, 30)}
NO_PLACE = {"crs": None, "transform": None}


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize(
    "place", [DEGREES, {"crs": None}, NO_PLACE], ids=["degrees", "metres", "none"]
)
def test_a_forecast_without_cropland_gives_all_changes_by_raster_zone(tmp_path, place):
    maps, zones = county()[0], np.repeat(np.uint8([[1, 2]]), 25, axis=1).repeat(40, axis=0)
    files = {year: raster(tmp_path / f"{year}.tif", maps[year], **place) for year in maps}
    keys = project(tmp_path, files) | {"zones": raster(tmp_path / "zones.tif", zones, **place)}
    gengdi.run(keys, results := tmp_path / "out")
    export(results)
    assert layer_names(results) == {"changed_baseline_2020", "boundaries"}
    patches = layer(results, "changed_baseline_2020")
    changed = read(results / "change/baseline/2020.tif") != maps[2010]
    assert (
        patches.groupby("zone")["cells"].sum().tolist() == np.bincount(zones[changed])[1:].tolist()
    )
    outlines = layer(results, "boundaries").set_index("zone").geometry[patches["zone"]]
    assert shapely.contains(
        shapely.buffer(outlines.to_numpy(), 1e-7), patches.geometry.to_numpy()
    ).all()
    assert (results / "gis/shapefiles/boundaries.prj").exists() == (place is DEGREES)
    flows = pd.read_csv(results / "change/flows.csv").query(
        "to_year == 2020 & from_code != to_code"
    )
    total = patches["area_ha"].astype(float).sum(min_count=1)
    assert total == pytest.approx(flows["area_ha"].sum(min_count=1), nan_ok=True)


def test_no_gain_gives_an_empty_layer_and_a_missing_or_damaged_file_is_named(tmp_path):
    keys = project(tmp_path, classes=NAMES, cropland=[1]) | {"name": "全县", "reserve": {}}
    keys["change"]["allowed"] = {"grass": [], "built": []}
    keys["balance"] = {"min_site_ha": 1e4, "max_site_ha": 1e5}
    gengdi.run(keys, results := tmp_path / "out")
    export(results)
    assert_adds_up_to_the_account(results, {"baseline": "baseline"})
    assert set(layer(results, "lost_baseline_2020")["zone"]) == {"全县"}
    for name in ("gained_baseline_2020", "sites_baseline_2020"):
        for empty in (layer(results, name), gpd.read_file(results / f"gis/shapefiles/{name}.shp")):
            assert empty.empty and empty["area_ha"].dtype == float

    (results / "change/observed_2010.tif").unlink()
    assert "missing_files" in export(results)
    assert layer_names(results) == {"zones_baseline_2020", "sites_baseline_2020"}
    for name in ("change/baseline/2020.tif", "balance/sites.gpkg"):
        os.truncate(results / name, 50)
        with pytest.raises(InputError, match=name.rpartition("/")[2]):
            export(results)


def test_soil_alone_has_styles_and_crops_alone_their_fields(tmp_path):
    gengdi.run(soil_project(soil_samples()[0]), soil := tmp_path / "soil")
    export(soil)
    styles = {path.stem for path in (soil / "gis/styles/soil").iterdir()}
    assert styles == {path.stem for path in soil.rglob("*.tif")} and "prediction" in styles
    assert not (soil / "gis/layers.gpkg").exists()

    gengdi.run(crop_project(tmp_path, fields=[1]), crops := tmp_path / "crops")
    export(crops)
    fields = gpd.read_file(crops / "gis/shapefiles/crop_fields.shp")
    areas = pd.read_csv(crops / "crops/areas.csv").set_index("class")["area_ha"]
    assert fields["area_ha"].sum() == pytest.approx(areas[1])


def test_a_shapefile_keeps_blanks_large_numbers_and_whole_characters(tmp_path):
    columns = {"kg": [-987_654_321_098.7, np.nan, 1e-4], "text": ["a" + "耕" * 100, None, "é"]}
    frame = shapes([box(0, 0, 1, 1)] * 3, **columns, yes=[True, False, True])
    path = tmp_path / "a.shp"
    assert write_shapefile(path, frame) == ["text"]
    found = gpd.read_file(path)
    assert np.array_equal(found["kg"], columns["kg"], equal_nan=True)
    assert found["yes"].tolist() == [1, 0, 1] and found["text"].isna().tolist() == [0, 1, 0]
    assert re.fullmatch("a耕{80}…[0-9a-f]{8}", found["text"][0])
    data = path.with_suffix(".dbf").read_bytes()
    rows, header, width = struct.unpack_from("<IHH", data, 4)
    assert (rows, width) == (3, 1 + 19 + 252 + 9) and len(data) == header + rows * width + 1


def test_patches_of_noise_are_valid_and_share_no_side():
    values = (np.random.default_rng(0).random((40, 40)) < 0.62).astype(int)
    cells, grid = np.arange(values.size), Grid(values.shape, Affine.identity(), None)
    patch = patch_numbers(cells, values.reshape(-1, 1), 40)
    outlines = trace_patches(cells, patch, grid)
    assert len(outlines) == label(values)[1] + label(1 - values)[1]
    assert shapely.is_valid(outlines).all()
    assert shapely.equals(
        outlines, trace(np.int32(patch).reshape(40, 40), len(outlines), grid.affine)
    ).all()
    assert np.array_equal(shapely.area(outlines), np.bincount(patch))
