"""Synthetic rasters as land maps and drivers: their formats, codes, bands and patterns."""

import numpy as np
import pytest
import rasterio.shutil
import rioxarray
from affine import Affine
from made import TRANSFORM, codes, county, notes_text, project, raster, read, refusal, whole

import gengdi
from gengdi.geo.io.write import write_classes

MAPS, DRIVER = county()
ROWS, COLUMNS = np.indices(DRIVER.shape)
PLANE = (3.0 * ROWS + COLUMNS).astype(np.float32)


def with_last(tmp_path, layer, **land):
    return gengdi.check(project(tmp_path, MAPS | {2010: layer}, **land))


def driver_of(tmp_path, layer):
    inputs = gengdi.check(project(tmp_path, drivers=[layer]))
    return whole(inputs.land.drivers[0].values), notes_text(inputs)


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
    maps = {year: np.array([0, *table], dtype)[cells] for year, cells in MAPS.items()}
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


def test_a_driver_that_misses_the_area_is_named(tmp_path):
    far = raster(tmp_path / "far.tif", PLANE, transform=Affine.translation(9000, 0) @ TRANSFORM)
    assert "far.tif (land.drivers): has no value" in refusal(project(tmp_path, drivers=far))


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
        assert {driver.name: driver.categorical for driver in drivers} == {"a": False, "soil": True}
    assert "leak the outcome" in refusal(project(folder, drivers=folder / "lu2010.tif"))


def test_a_last_map_that_covers_less_is_said(tmp_path):
    assert "50.0% of lu2000.tif lies outside" in notes_text(
        gengdi.check(project(tmp_path, MAPS | {2010: MAPS[2010][:20]}))
    )


def test_a_pattern_takes_no_earlier_result(tmp_path):
    raster(tmp_path / "d.tif", DRIVER)
    keys = project(tmp_path, drivers=tmp_path / "**" / "*.tif")
    gengdi.run(keys, tmp_path / "first")
    assert [driver.name for driver in gengdi.check(keys).land.drivers] == ["d"]
