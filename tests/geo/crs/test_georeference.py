"""Synthetic layers whose CRS or transform is missing, wrong, or on an old datum."""

import numpy as np
import pytest
from affine import Affine
from made import (
    CRS,
    TRANSFORM,
    box,
    county,
    notes_text,
    project,
    raster,
    refusal,
    shapes,
    whole,
)

import gengdi

MAPS, DRIVER = county()
ROWS, COLUMNS = np.indices(DRIVER.shape)
PLANE = (3.0 * ROWS + COLUMNS).astype(np.float32)


def driver_of(tmp_path, layer):
    inputs = gengdi.check(project(tmp_path, drivers=[layer]))
    return whole(inputs.land.drivers[0].values), notes_text(inputs)


def test_a_missing_crs_comes_from_a_layer_on_the_same_grid(tmp_path):
    nearly = TRANSFORM @ Affine.translation(0, 0.008)
    values, notes = driver_of(
        tmp_path, raster(tmp_path / "d.tif", PLANE, crs=None, transform=nearly)
    )
    assert np.array_equal(values, PLANE)
    assert "d.tif has no coordinate system and takes that of lu2000.tif" in notes


def test_a_missing_crs_on_another_grid_must_be_stated(tmp_path):
    layer = raster(tmp_path / "d.tif", PLANE, crs=None, transform=TRANSFORM @ Affine.scale(2))
    message = refusal(project(tmp_path, drivers=[layer]))
    assert "d.tif" in message
    assert 'crs = "EPSG:' in message
    assert gengdi.check(project(tmp_path, drivers=[layer], crs=CRS)).land.drivers


def test_without_any_crs_work_is_in_map_units(tmp_path):
    maps = {year: raster(tmp_path / f"{year}.tif", cells, crs=None) for year, cells in MAPS.items()}
    inputs = gengdi.check(project(tmp_path, maps))
    assert "map units" in notes_text(inputs)
    assert inputs.land.class_areas[2010].sum() == pytest.approx(2000)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_maps_without_georeferencing_take_the_grid_of_a_layer_of_their_shape(tmp_path):
    maps = {
        y: raster(tmp_path / f"{y}.tif", cells, crs=None, transform=None)
        for y, cells in MAPS.items()
    }
    inputs = gengdi.check(project(tmp_path, maps, drivers=raster(tmp_path / "d.tif", PLANE)))
    assert inputs.land.grid.affine == TRANSFORM
    assert "takes the grid of d.tif" in notes_text(inputs)
    other = raster(tmp_path / "e.tif", PLANE[1:])
    assert "40 rows and 50 columns" in refusal(project(tmp_path, maps, drivers=other))
    assert "hectares need" in refusal(project(tmp_path, maps, cropland=1) | {"reserve": {}})
    assert gengdi.check(project(tmp_path, maps, resolution=50)).land.class_areas[2010].sum() == 500


def test_degrees_labelled_as_a_projection_are_refused(tmp_path):
    degrees = Affine(0.001, 0, 114, 0, -0.001, 30)
    maps = {y: raster(tmp_path / f"{y}.tif", cells, transform=degrees) for y, cells in MAPS.items()}
    assert "do not fit its coordinate system" in refusal(project(tmp_path, maps))


@pytest.mark.parametrize(
    ("crs", "datum"), [(2435, "Beijing 1954"), (2383, "Xian 1980"), (32650, None)]
)
def test_an_old_datum_beside_another_is_said(tmp_path, crs, datum):
    road = shapes([box(5, 5, 9, 9)]).to_crs(crs)
    notes = notes_text(gengdi.check(project(tmp_path, drivers=road)))
    assert f"different datums ({datum})" in notes if datum else "datums" not in notes
