"""Each side of the thresholds that the manual states for inputs, on synthetic layers."""

import json

import numpy as np
import pandas as pd
import pytest
import shapely
from affine import Affine
from made import (
    NAMES,
    TRANSFORM,
    box,
    county,
    crop_project,
    notes_text,
    parcels,
    project,
    raster,
    refusal,
    scene,
    shapes,
    soil_project,
    soil_samples,
)

import gengdi
from gengdi.cli import main

MAPS, DRIVER = county()
SAMPLES, HEIGHTS = soil_samples()


def shifted(cells):
    return TRANSFORM @ Affine.translation(cells, 0)


def test_a_note_is_printed_and_repeated_in_the_results(tmp_path, capsys):
    project(tmp_path)
    raster(tmp_path / "pull.tif", DRIVER, transform=shifted(0.3))
    shapes([box(0, 0, 40, 50)], name=["平原镇"]).to_file(tmp_path / "towns.shp", encoding="GBK")
    (tmp_path / "project.toml").write_text(
        'zones = { path = "towns.shp", field = "name" }\n[land]\ndrivers = "pull.tif"\n'
        'maps = { 2005 = "lu2005.tif", 2010 = "lu2010.tif" }\n'
        '[change]\nyears = 2020\nmodel = "logistic"'
    )
    assert main(["check", str(tmp_path)]) == 0
    printed, folder = " ".join(capsys.readouterr().out.split()), gengdi.run(tmp_path).folder
    notes = json.loads((folder / "summary.json").read_bytes())["notes"]
    assert "平原镇" in printed
    for text in (printed, str(notes), (folder / "report.html").read_text("utf-8")):
        assert "pull.tif is on another grid" in text


def test_a_period_counts_the_cells_that_both_its_maps_cover(tmp_path):
    inputs = gengdi.check(project(tmp_path, MAPS | {2000: MAPS[2000][:20]}))
    land = inputs.land
    assert [land.cells(land.maps[a], land.maps[b]).sum() for a, b in land.periods] == [1000, 2000]
    assert "50.0%" in notes_text(inputs)


def test_a_layer_borrows_a_crs_to_half_a_cell_or_from_the_samples(tmp_path):
    def bare(cells):
        return raster(tmp_path / "bare.tif", HEIGHTS, crs=None, transform=shifted(cells))

    assert "takes that of lu" in notes_text(gengdi.check(project(tmp_path, drivers=bare(0.4))))
    assert "has no coordinate system" in refusal(project(tmp_path, drivers=bare(0.6)))
    assert "takes that of" in notes_text(gengdi.check(soil_project(SAMPLES, covariates=bare(0.6))))


def test_255_beside_named_classes_is_nodata_wherever_it_lies(tmp_path):
    maps = {year: np.uint8([0, 1, 2, 255])[classes] for year, classes in MAPS.items()}
    assert gengdi.check(project(tmp_path, maps)).land.legend.codes == (1, 2, 255)
    named = project(tmp_path, maps, classes={1: "a", 2: "b"})
    assert gengdi.check(named).land.legend.codes == (1, 2)


def test_zones_may_overlap_by_half_a_percent(tmp_path):
    def keys(cells):
        east = box(0, 25, 40, 50) | box(0, 24, cells, 25)
        return project(tmp_path) | {"zones": shapes([box(0, 0, 40, 25), east], name=["a", "b"])}

    assert gengdi.check(keys(8)).zones.names == ("a", "b")
    assert "zones overlap" in refusal(keys(12))


def test_a_text_code_is_taken_in_settings_and_kept_in_the_legend(tmp_path):
    texts = {1: "0101", 2: "0301K", 3: "0701"}
    maps = {year: parcels(classes, texts) for year, classes in MAPS.items()}
    results = gengdi.run(project(tmp_path, maps, resolution=100, water=["0301K"]), tmp_path / "out")
    legend = pd.read_csv(results.folder / "legend.csv", dtype=str)
    assert legend.set_index("code")["label"]["10001"] == "0301K"
    assert results.inputs.land.legend.having("water")[:3].tolist() == [False, False, True]


def test_a_row_with_too_many_cells_is_refused_in_every_table(tmp_path):
    def table(text):
        (tmp_path / "table.csv").write_text(text)
        return tmp_path / "table.csv"

    keys = project(tmp_path, classes=NAMES, cropland=1)
    demand = {"years": 2020, "demand": table("year,1,2,3\n2020,1,000,500,500\n")}
    assert "more cells than the header" in refusal(keys | {"change": demand})
    cells = {"table": table("geohash,ph\nwt3m000,6\nwt3m001,6,5\n")}
    assert "does not fit the header" in refusal(keys | {"reserve": cells})
    keys |= {"zones": shapes([box(0, 0, 40, 50)], name=["a"]), "reserve": {}}
    targets = {"zone_table": table("zone,retention_ha\na,1,200\n")}
    assert "do not line up" in refusal(keys | {"balance": targets})


def test_degrees_under_x_and_y_and_a_point_inside_a_crooked_plot():
    degrees = shapes(shapely.points(SAMPLES.x, SAMPLES.y)).to_crs(4326).geometry
    keys = soil_project(SAMPLES.assign(x=degrees.x, y=degrees.y), crs=None)
    assert gengdi.check(keys).soil.first.area.grid.crs.epsg == 32650
    plots = [box(n, n, n + 3, n + 3) - box(n + 1, n + 1, n + 2, n + 3) for n in range(0, 60, 4)]
    points = gengdi.check(
        soil_project(shapes(plots, om=SAMPLES.om[:15]))
    ).soil.first.training.locations
    assert shapely.contains_xy(plots, points.x, points.y).all()


def test_a_sample_is_refused_beyond_50_km():
    def moved(metres):
        return soil_project(SAMPLES.assign(x=SAMPLES.x + metres * (SAMPLES.index == 0)))

    assert len(gengdi.check(moved(40_000)).soil.first.training.values) == 60
    assert "km or more from the other samples" in refusal(moved(100_000))


def test_a_sample_outside_the_covariates_takes_values_from_nearby(tmp_path):
    table = SAMPLES.copy()
    table.loc[0, ["x", "y"]], table.loc[1, ["x", "y"]] = (
        TRANSFORM @ (column, 10.5) for column in (-0.5, -5)
    )
    keys = soil_project(table, model="forest", covariates=raster(tmp_path / "a.tif", HEIGHTS))
    training = gengdi.check(keys).soil.first.training
    used = training.fill_gaps(training.locations).covariates[0]
    away = np.hypot(table.x - table.x[1], table.y - table.y[1]).drop(1).nsmallest(4)
    assert used[0] == HEIGHTS[10, 0]
    assert used[1] == pytest.approx(np.average(used[away.index], weights=1 / away), rel=1e-4)


def test_a_blank_in_a_covariates_field_is_no_value(tmp_path):
    halves = shapes(
        [box(0, 0, 40, 25), box(0, 25, 40, 40), box(0, 40, 40, 50)], ph=["6", "7", "NA"]
    )
    keys = soil_project(SAMPLES, model="forest", covariates={"path": halves, "field": "ph"})
    values = gengdi.check(keys).soil.first.training.locations.covariates[0]
    assert set(values[~np.isnan(values)]) == {6, 7}
    assert np.isnan(values).any()


def test_an_image_that_is_cut_short_is_found_before_training(tmp_path):
    path = raster(tmp_path / "long.tif", scene((8192, 64))[0])
    path.write_bytes(path.read_bytes()[:-80_000])
    assert "cut short" in refusal(crop_project(tmp_path, predict=path))


def test_an_image_may_be_up_to_three_times_as_bright(tmp_path):
    def keys(factors):
        values = np.float32(scene()[0] * np.reshape(factors, (-1, 1, 1)))
        return crop_project(tmp_path, predict=raster(tmp_path / "other.tif", values))

    assert gengdi.check(keys(2.5)).crops and gengdi.check(keys([1, 1, 1, 20])).crops
    for factors in (4, 0.25, [1, 1, 1, 40]):
        assert ", against " in refusal(keys(factors))


def test_a_saved_crop_model_refuses_other_bands_and_notes_other_pixels(tmp_path):
    trained = gengdi.run(crop_project(tmp_path), tmp_path / "out").folder / "crops" / "model.npz"
    crops = {"image": tmp_path / "image.tif", "trained": trained}
    other = {"bands": ["blue", "green", "red", "swir"]}
    assert "lacks nir" in refusal({"crops": crops | other})
    raster(crops["image"], scene()[0], transform=TRANSFORM @ Affine.scale(2))
    assert "has pixels of 200 m" in notes_text(gengdi.check({"crops": crops}))


def test_labels_take_the_only_field_and_leave_out_blanks(tmp_path):
    fields = [box(8 * n, 0, 8 * n + 8, 64) for n in range(12)]
    inputs = gengdi.check(crop_project(tmp_path, labels=shapes(fields, 啥=["a", "b", ""] * 4)))
    assert inputs.crops.model.legend.labels == ("a", "b")
    assert "have no class" in notes_text(inputs)


def test_beside_255_a_labels_0_is_a_class(tmp_path):
    classes = scene()[1]
    classes[:8] = 255
    labels = raster(tmp_path / "bare.tif", classes)
    keys = crop_project(tmp_path, labels=labels, classes={1: "a", 2: "b"})
    assert gengdi.check(keys).crops.model.legend.codes == (0, 1, 2)
