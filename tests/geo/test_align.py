"""Synthetic rasters that are brought onto the land maps' grid."""

import numpy as np
import pyproj
import pytest
from affine import Affine
from made import (
    CRS,
    TRANSFORM,
    codes,
    county,
    notes_text,
    project,
    raster,
    refusal,
    whole,
)

import gengdi

MAPS, DRIVER = county()
ROWS, COLUMNS = np.indices(DRIVER.shape)
PLANE = (3.0 * ROWS + COLUMNS).astype(np.float32)


def with_last(tmp_path, layer, **land):
    return gengdi.check(project(tmp_path, MAPS | {2010: layer}, **land))


def driver_of(tmp_path, layer):
    inputs = gengdi.check(project(tmp_path, drivers=[layer]))
    return whole(inputs.land.drivers[0].values), notes_text(inputs)


def test_one_crs_spelled_two_ways_needs_no_alignment(tmp_path):
    esri = pyproj.CRS(CRS).to_wkt("WKT1_ESRI")
    assert not with_last(
        tmp_path, {"path": raster(tmp_path / "x.tif", MAPS[2010]), "crs": esri}
    ).notes


@pytest.mark.parametrize(
    ("values", "transform", "crs"),
    [
        (np.pad(MAPS[2010], 4, constant_values=2), TRANSFORM @ Affine.translation(-4, -4), CRS),
        (np.kron(MAPS[2010], np.ones((3, 3), np.uint8)), TRANSFORM @ Affine.scale(1 / 3), CRS),
        (MAPS[2010], TRANSFORM @ Affine.translation(0.3, -0.3), CRS),
        (MAPS[2010][::-1], TRANSFORM @ Affine(1, 0, 0, 0, -1, 40), CRS),
    ],
    ids=["larger", "finer", "shifted", "south-up"],
)
def test_a_later_map_on_another_grid_is_aligned_and_said(tmp_path, values, transform, crs):
    inputs = with_last(tmp_path, raster(tmp_path / "x.tif", values, transform=transform, crs=crs))
    assert np.array_equal(codes(inputs.land, 2010), MAPS[2010])
    assert "x.tif is on another grid" in notes_text(inputs)


def test_a_zone_prefix_is_the_same_place(tmp_path):
    prefixed = Affine.translation(38e6, 0) @ TRANSFORM
    inputs = with_last(
        tmp_path, raster(tmp_path / "x.tif", MAPS[2010], transform=prefixed, crs="EPSG:4526")
    )
    assert np.array_equal(codes(inputs.land, 2010), MAPS[2010])


def test_a_driver_in_degrees_is_interpolated_to_the_right_place(tmp_path):
    transform = Affine(0.001, 0, 113.99, 0, -0.001, 30.73)
    rows, columns = np.indices((60, 80)) + 0.5
    to_land = pyproj.Transformer.from_crs(4490, CRS, always_xy=True)
    columns, rows = ~TRANSFORM @ to_land.transform(*(transform @ (columns, rows)))
    plane = 3 * (rows - 0.5) + columns - 0.5
    values, _ = driver_of(
        tmp_path, raster(tmp_path / "d.tif", plane, transform=transform, crs="EPSG:4490")
    )
    assert np.allclose(values, PLANE, atol=0.1)


def test_a_finer_driver_is_averaged(tmp_path):
    fine = np.random.default_rng(0).random((160, 200))
    layer = raster(tmp_path / "d.tif", fine, transform=TRANSFORM @ Affine.scale(0.25))
    assert np.allclose(driver_of(tmp_path, layer)[0], fine.reshape(40, 4, 50, 4).mean(axis=(1, 3)))


def test_categories_are_never_interpolated(tmp_path):
    coarse = np.random.default_rng(0).choice([420100001, 420100009], (20, 25)).astype(np.int32)
    layer = raster(tmp_path / "d.tif", coarse, transform=TRANSFORM @ Affine.scale(2))
    values, _ = driver_of(tmp_path, {"path": layer, "categorical": True})
    assert np.array_equal(values, np.kron(coarse, np.ones((2, 2))))


def test_a_continuous_layer_is_no_land_map(tmp_path):
    assert "lu2010.tif: holds values such as" in refusal(project(tmp_path, MAPS | {2010: DRIVER}))
    many = np.arange(2000, dtype=np.int16).reshape(40, 50)
    assert "more than 254 different" in refusal(project(tmp_path, MAPS | {2010: many}))


def test_nodata_has_a_vote_when_a_finer_mask_is_aligned(tmp_path):
    fine = np.full((160, 200), 255, np.uint8)
    fine[39:81, 39:81] = 1  # ten cells, and a quarter of one on each side
    path = raster(tmp_path / "a.tif", fine, nodata=255, transform=TRANSFORM @ Affine.scale(1 / 4))
    land = gengdi.check(project(tmp_path, boundary={"path": path, "value": 1})).land
    assert land.mapped[10:20, 10:20].sum() == land.mapped.sum() == 100
