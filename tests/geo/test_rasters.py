import numpy as np
import pyproj
import pytest
import rasterio.shutil
import rioxarray
from affine import Affine
from made import CRS, TRANSFORM, codes, county, project, raster, read, refusal, said, whole

import gengdi
from gengdi.geo.io.write import write_classes

MAPS, DRIVER = county()
ROWS, COLUMNS = np.indices(DRIVER.shape)
PLANE = (3.0 * ROWS + COLUMNS).astype(np.float32)


def with_last(tmp_path, layer, **land):
    return gengdi.check(project(tmp_path, MAPS | {2010: layer}, **land))


def driver_of(tmp_path, layer):
    inputs = gengdi.check(project(tmp_path, drivers=[layer]))
    return whole(inputs.land.drivers[0].values), said(inputs)


@pytest.mark.parametrize(
    ("dtype", "fill", "declared"),
    [
        ("uint8", 0, 0),
        ("uint8", 255, 255),
        ("int8", -128, -128),
        ("int16", -9999, -9999),
        ("int16", -9999, None),
        ("int16", -32768, None),
        ("int32", 2147483647, 2147483647),
        ("float32", -3.4028235e38, -3.402823e38),
        ("float32", -3.4e38, None),
        ("float32", np.nan, None),
        ("float64", np.nan, np.nan),
    ],
)
def test_nodata_is_never_a_class(tmp_path, dtype, fill, declared):
    values = MAPS[2010].astype(dtype)
    values[:5] = fill
    land = with_last(tmp_path, raster(tmp_path / "x.tif", values, nodata=declared)).land
    assert land.legend.codes == (1, 2, 3)
    assert np.array_equal(codes(land, 2010), np.where(ROWS < 5, -1, MAPS[2010].astype(int)))


@pytest.mark.parametrize(
    "table", [(0, 125, 250), (0, 1, 255), (11, 300, 1104), (-5, 7, 70_000)], ids=str
)
@pytest.mark.parametrize("dtype", ["int32", "float32"])
def test_codes_are_kept_in_the_output(tmp_path, table, dtype):
    maps = {year: np.array([0, *table], dtype)[own] for year, own in MAPS.items()}
    land = gengdi.check(project(tmp_path, maps)).land
    write_classes(tmp_path / "out.tif", land.last, land.grid, land.legend)
    written = read(tmp_path / "out.tif")
    assert not written.mask.any()
    assert np.array_equal(written, maps[2010])


@pytest.mark.parametrize(
    ("name", "driver"),
    [("x.asc", "AAIGrid"), ("x.img", "HFA"), ("x.dat", "ENVI"), ("x.vrt", "VRT")],
)
def test_formats(tmp_path, name, driver):
    rasterio.shutil.copy(raster(tmp_path / "x.tif", MAPS[2010]), tmp_path / name, driver)
    inputs = with_last(tmp_path, tmp_path / name)
    assert np.array_equal(codes(inputs.land, 2010), MAPS[2010])
    assert not inputs.notes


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
    assert "x.tif is on another grid" in said(inputs)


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
    maps = {year: raster(tmp_path / f"{year}.tif", own, crs=None) for year, own in MAPS.items()}
    inputs = gengdi.check(project(tmp_path, maps))
    assert "map units" in said(inputs)
    assert inputs.land.class_areas[2010].sum() == pytest.approx(2000)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_maps_without_georeferencing_take_the_grid_of_a_layer_of_their_shape(tmp_path):
    maps = {
        y: raster(tmp_path / f"{y}.tif", own, crs=None, transform=None) for y, own in MAPS.items()
    }
    inputs = gengdi.check(project(tmp_path, maps, drivers=raster(tmp_path / "d.tif", PLANE)))
    assert inputs.land.grid.affine == TRANSFORM
    assert "takes the grid of d.tif" in said(inputs)
    other = raster(tmp_path / "e.tif", PLANE[1:])
    assert "40 rows and 50 columns" in refusal(project(tmp_path, maps, drivers=other))
    assert "hectares need" in refusal(project(tmp_path, maps, cropland=1) | {"reserve": {}})
    assert gengdi.check(project(tmp_path, maps, resolution=50)).land.class_areas[2010].sum() == 500


def test_a_driver_that_misses_the_area_is_named(tmp_path):
    far = raster(tmp_path / "far.tif", PLANE, transform=Affine.translation(9000, 0) @ TRANSFORM)
    assert "far.tif (land.drivers): has no value" in refusal(project(tmp_path, drivers=far))


def test_a_continuous_layer_is_no_land_map(tmp_path):
    assert "lu2010.tif: holds values such as" in refusal(project(tmp_path, MAPS | {2010: DRIVER}))
    many = np.arange(2000, dtype=np.int16).reshape(40, 50)
    assert "more than 254 different" in refusal(project(tmp_path, MAPS | {2010: many}))


def test_a_file_cut_short_is_found_before_training(tmp_path):
    path = raster(tmp_path / "cut.tif", DRIVER)
    path.write_bytes(path.read_bytes()[:3000])
    assert "cut.tif (land.drivers): is damaged" in refusal(project(tmp_path, drivers=path))


def test_bands_are_chosen_and_a_fourth_is_no_mask(tmp_path):
    bands = np.stack([MAPS[2010]] * 3 + [np.zeros_like(MAPS[2010])])
    path = raster(tmp_path / "rgbn.tif", bands, photometric="RGB", alpha="YES")
    assert "has 4 bands" in refusal(project(tmp_path, drivers=path))
    assert np.array_equal(driver_of(tmp_path, {"path": path, "band": 1})[0], MAPS[2010])


def test_data_arrays_are_read_like_files(tmp_path):
    values = np.where(ROWS < 3, np.uint8(9), MAPS[2010])
    path = raster(tmp_path / "x.tif", values, nodata=9)
    expected = codes(with_last(tmp_path, path).land, 2010)
    for masked in (False, True):
        with rioxarray.open_rasterio(path, masked=masked) as array:
            assert np.array_equal(codes(with_last(tmp_path, array).land, 2010), expected)


def test_years_are_sorted_and_identical_maps_refused(tmp_path):
    assert gengdi.check(project(tmp_path, dict(reversed(MAPS.items())))).land.years == list(MAPS)
    message = refusal(project(tmp_path, MAPS | {2010: MAPS[2005]}))
    assert "lu2005.tif (2005) and lu2010.tif (2010) are identical" in message


def test_dates_with_other_codes_need_reclass(tmp_path):
    path = raster(tmp_path / "x.tif", MAPS[2010] * 10)
    assert "`reclass`" in refusal(project(tmp_path, MAPS | {2010: path}))
    land = with_last(tmp_path, {"path": path, "reclass": {10: 1, 20: 2, 30: 3}}).land
    assert np.array_equal(codes(land, 2010), MAPS[2010])


def test_a_pattern_takes_no_sidecar_and_no_land_map(tmp_path):
    folder = tmp_path / "data [new]"
    folder.mkdir()
    raster(folder / "a.TIF", DRIVER)
    (folder / "a.TIF.aux.xml").write_text("<PAMDataset/>")
    soil = {"path": raster(folder / "soil.tif", MAPS[2000]), "categorical": True}
    for pattern in ("*", "*.tif"):
        drivers = gengdi.check(project(folder, drivers=[folder / pattern, soil])).land.drivers
        assert {each.name: each.categorical for each in drivers} == {"a": False, "soil": True}
    assert "leak the outcome" in refusal(project(folder, drivers=folder / "lu2010.tif"))


def test_a_last_map_that_covers_less_is_said(tmp_path):
    assert "50.0% of lu2000.tif lies outside" in said(
        gengdi.check(project(tmp_path, MAPS | {2010: MAPS[2010][:20]}))
    )


def test_degrees_labelled_as_a_projection_are_refused(tmp_path):
    degrees = Affine(0.001, 0, 114, 0, -0.001, 30)
    maps = {y: raster(tmp_path / f"{y}.tif", own, transform=degrees) for y, own in MAPS.items()}
    assert "do not fit its coordinate system" in refusal(project(tmp_path, maps))


def test_a_pattern_takes_no_earlier_result(tmp_path):
    raster(tmp_path / "d.tif", DRIVER)
    keys = project(tmp_path, drivers=tmp_path / "**" / "*.tif")
    gengdi.run(keys, tmp_path / "first")
    assert [driver.name for driver in gengdi.check(keys).land.drivers] == ["d"]
