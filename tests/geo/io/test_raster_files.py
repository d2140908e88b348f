"""Rasters as they are delivered: in sheets, with sidecars, in NetCDF or GBK. All are synthetic."""

import numpy as np
import pandas as pd
import pyogrio
import pyproj
import pytest
import rasterio
import rasterio.shutil
import rasterio.warp
import xarray as xr
from affine import Affine
from made import (
    CRS,
    NAMES,
    TRANSFORM,
    box,
    codes,
    county,
    crop_project,
    parcels,
    project,
    raster,
    read,
    refusal,
    scene,
    shapes,
    soil_project,
    soil_samples,
    whole,
)

import gengdi
from gengdi.cli import main
from gengdi.runtime.tiles import Tile

MAPS, DRIVER = county()
ROWS, COLUMNS = np.indices(DRIVER.shape)
CHINESE = {1: "耕地", 2: "草地", 3: "建设用地"}
SWAPPED = np.uint8([0, 2, 1, 3])
ALBERS = pyproj.CRS("+proj=aea +lat_1=25 +lat_2=47 +lon_0=105 +ellps=krass +units=m")


def land_of(tmp_path, maps=None, **keys):
    return gengdi.check(project(tmp_path, maps, **keys)).land


def at(left, top=0):
    return TRANSFORM @ Affine.translation(left, top)


def halves(folder, name, values):
    """Two sheets that share a margin of four columns."""
    return [
        raster(folder / f"{name}_w.tif", values[..., :27]),
        raster(folder / f"{name}_e.tif", values[..., 23:], transform=at(23)),
    ]


def national(path):
    """A map of 20 billion cells, of which this file is the only part with data."""
    path.with_suffix(".vrt").write_text(
        f'<VRTDataset rasterXSize="160000" rasterYSize="125000"><SRS>{CRS}</SRS>'
        f"<GeoTransform>{', '.join(map(str, at(-80_000, -60_000).to_gdal()))}</GeoTransform>"
        '<VRTRasterBand dataType="Float32" band="1"><NoDataValue>-9999</NoDataValue><SimpleSource>'
        f'<SourceFilename>{path}</SourceFilename><SrcRect xOff="0" yOff="0" xSize="50" ySize="40"/>'
        '<DstRect xOff="80000" yOff="60000" xSize="50" ySize="40"/></SimpleSource>'
        "</VRTRasterBand></VRTDataset>",
        "utf-8",
    )
    return path.with_suffix(".vrt")


@pytest.mark.parametrize("kind", ["polygon", "raster"])
def test_a_boundary_cuts_a_national_map(tmp_path, kind):
    maps = {year: national(raster(tmp_path / f"{year}.tif", cells)) for year, cells in MAPS.items()}
    window = np.s_[5:35, 10:40]
    boundary = shapes([box(5, 10, 35, 40)])
    if kind == "raster":
        mask = np.pad(np.ones((30, 30), np.uint8), [(5, 5), (10, 10)])
        boundary = {"path": raster(tmp_path / "county.tif", mask), "value": 1}
    driver = national(raster(tmp_path / "d.tif", DRIVER))
    keys = project(tmp_path, maps, boundary=boundary, drivers=driver)
    zones = national(raster(tmp_path / "z.tif", (1 + COLUMNS // 25).astype(np.uint8)))
    inputs = gengdi.check(keys | {"zones": zones})
    assert inputs.land.grid.affine == at(10, 5)
    assert np.array_equal(codes(inputs.land, 2010), MAPS[2010][window])
    assert np.allclose(whole(inputs.land.drivers[0].values), DRIVER[window])
    assert np.array_equal(inputs.zones.index, COLUMNS[window] // 25)
    assert "`boundary`" in refusal(project(tmp_path, maps))


def test_a_small_map_keeps_its_grid_under_a_boundary(tmp_path):
    assert land_of(tmp_path, boundary=shapes([box(5, 10, 15, 20)])).shape == (40, 50)


@pytest.mark.parametrize("by_pattern", [True, False])
def test_sheets_are_one_map_and_one_elevation_model(tmp_path, by_pattern):
    def sheets(name, values):
        files = halves(tmp_path, name, values)
        return tmp_path / f"{name}_*.TIF" if by_pattern else files

    maps = {year: sheets(f"lu{year}", cells) for year, cells in MAPS.items()}
    heights = (100 + 20 * DRIVER).astype(np.float32)
    land = land_of(tmp_path, maps, elevation=sheets("dem", heights), drivers=tmp_path / "*.tif")
    assert np.array_equal(codes(land, 2010), MAPS[2010])
    assert [driver.name for driver in land.drivers] == ["dem"]
    assert np.array_equal(whole(land.drivers[0].values), heights)


def test_a_pattern_of_drivers_is_one_if_they_lie_side_by_side(tmp_path):
    halves(tmp_path, "pop", DRIVER)
    for name, mask in ("a_rail", ROWS == 5), ("a_road", ROWS == 30):
        raster(tmp_path / f"{name}.tif", mask.astype(np.uint8))
    drivers = land_of(tmp_path, drivers=[tmp_path / "pop*", tmp_path / "a_*"]).drivers
    assert [driver.name for driver in drivers] == ["pop", "a_rail", "a_road"]
    assert np.array_equal(whole(drivers[0].values), DRIVER)


def test_soil_covariates_come_in_sheets_too(tmp_path):
    table, heights = soil_samples()
    halves(tmp_path, "dem", heights)
    keys = soil_project(table, elevation=str(tmp_path / "dem_*.tif"), model="process")
    plan = gengdi.check(keys).soil.first
    assert plan.covariate_names == ["dem", "slope"]
    assert np.array_equal(plan.covariates[0](Tile(0, 0, 40, 50)), heights)


def test_a_sheets_collar_does_not_cover_its_neighbour(tmp_path):
    west = COLUMNS < 20 + ROWS // 4
    files = [
        raster(tmp_path / f"{n}.tif", MAPS[2010] * part) for n, part in enumerate([west, ~west])
    ]
    assert np.array_equal(codes(land_of(tmp_path, MAPS | {2010: files}), 2010), MAPS[2010])


def test_sheets_in_two_projections_meet(tmp_path):
    west, east = halves(tmp_path, "lu", MAPS[2010])
    prefixed = Affine.translation(38e6, 0) @ at(23)
    raster(east, MAPS[2010][:, 23:], transform=prefixed, crs="EPSG:4526")
    assert np.array_equal(codes(land_of(tmp_path, MAPS | {2010: [west, east]}), 2010), MAPS[2010])


def test_files_of_one_place_are_no_sheets(tmp_path):
    files = [raster(tmp_path / f"x{year}.tif", cells) for year, cells in MAPS.items()]
    assert "cover the same ground" in refusal(project(tmp_path, MAPS | {2010: files}))


def test_parcels_come_in_sheets_too(tmp_path):
    layer = parcels(MAPS[2010], {1: "1", 2: "2", 3: "3"})
    layer[:900].to_file(tmp_path / "a.gpkg")
    layer[900:].rename(columns={"DLBM": "dlbm"}).to_crs(4490).to_file(tmp_path / "b.gpkg")
    land = land_of(tmp_path, MAPS | {2010: tmp_path / "*.gpkg"}, survey="none")
    assert np.array_equal(codes(land, 2010), MAPS[2010])


def named(path, values, names, kind="vat"):
    """A raster whose class names are kept as ArcGIS, QGIS or ENVI keeps them."""
    listed = [names.get(code, "") for code in range(max(names) + 1)]
    if kind == "envi":
        raster(path := path.with_suffix(".dat"), values, driver="ENVI")
        with path.with_suffix(".hdr").open("ab") as header:
            header.write(f"class names = {{{', '.join(listed)}}}\n".encode("gbk"))
        return path
    raster(path, values)
    if kind == "vat":
        table = pd.DataFrame({"Value": list(names), "Count": 9.0, "地类": names.values()})
        pyogrio.write_dataframe(table, f"{path}.vat.dbf", driver="ESRI Shapefile", encoding="GBK")
        path.with_name(f"{path.name}.vat.cpg").unlink()
        return path
    if kind == "categories":
        rows = "".join(f"<Category>{name}</Category>" for name in listed)
        body = f"<CategoryNames>{rows}</CategoryNames>"
    else:
        fields = "".join(
            f'<FieldDefn index="{n}"><Name>{name}</Name><Type>{2 * n}</Type></FieldDefn>'
            for n, name in enumerate(["Value", "Class_Name"])
        )
        rows = "".join(
            f'<Row index="{n}"><F>{code}</F><F>{name}</F></Row>'
            for n, (code, name) in enumerate(names.items())
        )
        body = f"<GDALRasterAttributeTable>{fields}{rows}</GDALRasterAttributeTable>"
    xml = f'<PAMDataset><PAMRasterBand band="1">{body}</PAMRasterBand></PAMDataset>'
    path.with_name(f"{path.name}.aux.xml").write_text(xml, "utf-8")
    return path


def two_legends(tmp_path, kind="vat"):
    (folder := tmp_path / "土地").mkdir(exist_ok=True)
    earlier = {0: "Unclassified", 1: "草地", 2: "耕地", 3: "建设用地"}
    last = np.where((ROWS == 20) & (COLUMNS % 9 == 4), 0, MAPS[2010]).astype(np.uint8)
    return {
        2000: named(folder / "a.tif", SWAPPED[MAPS[2000]], earlier, kind),
        2010: named(folder / "b.tif", last, {0: "Unclassified"} | CHINESE, kind),
    }, last != 0


@pytest.mark.parametrize("kind", ["vat", "categories", "table", "envi"])
def test_dates_are_matched_by_their_class_names(tmp_path, kind):
    maps, classified = two_legends(tmp_path, kind)
    land = land_of(tmp_path, maps, cropland="耕地")
    assert land.legend.names == tuple(CHINESE.values())
    assert land.legend.roles["cropland"] == (0,)
    assert np.array_equal(codes(land, 2000), np.where(classified, MAPS[2000].astype(int), -1))


def test_a_code_that_means_two_classes_is_a_question_until_classes_settles_it(tmp_path):
    maps, classified = two_legends(tmp_path)
    assert "unclear which the project means by 1" in refusal(project(tmp_path, maps, cropland=1))
    land = land_of(tmp_path, maps, classes={7: "耕地", 8: "草地", 9: "建设用地"}, cropland=7)
    assert np.array_equal(codes(land, 2000)[classified], MAPS[2000][classified] + 6)


def test_names_in_another_language_change_no_code(tmp_path):
    maps = {
        2000: named(tmp_path / "a.tif", MAPS[2000], NAMES),
        2010: named(tmp_path / "b.tif", MAPS[2010], CHINESE),
    }
    assert np.array_equal(codes(land_of(tmp_path, maps), 2000), MAPS[2000])


@pytest.mark.parametrize("field", [None, "ydlx"])
def test_any_column_of_distinct_texts_matches_the_dates(tmp_path, field):
    maps = {}
    for year, cells, names in (
        (2000, SWAPPED[MAPS[2000]], "12 11 51"),
        (2010, MAPS[2010], "11 12 51"),
    ):
        maps[year] = {"path": raster(tmp_path / f"{year}.tif", cells), "field": field}
        table = pd.DataFrame({"Value": [1, 2, 3], "BZ": "无", "YDLX": names.split()})
        pyogrio.write_dataframe(table, tmp_path / f"{year}.tif.vat.dbf", driver="ESRI Shapefile")
    assert np.array_equal(codes(land_of(tmp_path, maps), 2000), MAPS[2000])


def test_a_mask_takes_a_class_by_its_name(tmp_path):
    boundary = {"path": named(tmp_path / "m.tif", MAPS[2000], CHINESE), "value": ["耕地", 3]}
    assert np.array_equal(land_of(tmp_path, boundary=boundary).mapped, MAPS[2000] != 2)


def test_the_command_takes_the_files_of_one_year_for_its_sheets(tmp_path):
    files = [str(path) for y in (2000, 2010) for path in halves(tmp_path, f"lu{y}", MAPS[y])]
    flags = ["--years", "2020", "--model", "logistic", "--out", str(tmp_path / "out")]
    assert main(["change", *files, *flags]) == 0
    assert read(tmp_path / "out/change/baseline/2020.tif").count() == 2000


def test_a_vrt_in_gbk_is_named_as_the_cause(tmp_path):
    path = national(raster(tmp_path / "坡度.tif", DRIVER))
    path.write_bytes(path.read_text("utf-8").encode("gbk"))
    assert "坡度.vrt (land.drivers): is not in UTF-8" in refusal(project(tmp_path, drivers=path))


def test_zones_and_labels_take_their_files_names(tmp_path):
    zones = named(tmp_path / "z.tif", (1 + COLUMNS // 25).astype("u1"), {1: "西乡", 2: "东乡"})
    assert gengdi.check(project(tmp_path) | {"zones": zones}).zones.names == ("西乡", "东乡")
    names = {0: "Unclassified", 1: "小麦", 2: "油菜"}
    keys = crop_project(tmp_path, labels=named(tmp_path / "l.tif", scene()[1], names, "envi"))
    legend = gengdi.check(keys).crops.model.legend
    assert (legend.codes, legend.names) == ((1, 2), ("小麦", "油菜"))
    keys["crops"]["labels"] = named(tmp_path / "l2.tif", scene()[1] * (np.arange(128) < 64), names)
    swapped = SWAPPED[scene()[1]] * (np.arange(128) >= 64)
    keys["crops"]["test_labels"] = named(
        tmp_path / "t.tif", swapped, names | {1: "油菜", 2: "小麦"}
    )
    read_test, _ = gengdi.check(keys).crops.test
    assert np.array_equal(read_test(Tile(0, 64, 96, 128)), scene()[1][:, 64:] - 1)


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
def test_a_prj_beside_a_tiff_with_a_world_file(tmp_path, encoding):
    maps = {}
    for year, cells in MAPS.items():
        maps[year] = raster(
            tmp_path / f"{year}.tif", cells, crs=None, PROFILE="BASELINE", TFW="YES"
        )
        (tmp_path / f"{year}.tif.aux.xml").unlink(missing_ok=True)
        wkt = ALBERS.to_wkt("WKT1_ESRI").replace("unknown", "等面积投影", 1)
        (tmp_path / f"{year}.PRJ").write_text(wkt, encoding)
    boundary = shapes([box(0, 0, 10, 20)], ALBERS).to_crs(4490)
    assert land_of(tmp_path, maps, boundary=boundary).mapped.sum() == 200
    (tmp_path / "2010.PRJ").write_text("nonsense")
    assert "2010.PRJ beside it" in refusal(project(tmp_path, maps))


@pytest.mark.parametrize("dimensions", [("lat", "lon"), ("lon", "lat")])
def test_netcdf_in_degrees_with_several_variables(tmp_path, dimensions):
    lon, lat = np.arange(113.9, 114.2, 0.01), np.arange(30.6, 30.8, 0.01)
    axes = {
        "lat": ("lat", lat, {"units": "degrees_north"}),
        "lon": ("lon", lon, {"units": "degrees_east"}),
    }
    rain = (("lat", "lon"), np.add.outer(3 * lat, lon))
    file = xr.Dataset({"pre": rain, "tmp": (rain[0], -rain[1])}, axes).transpose(*dimensions)
    file.to_netcdf(path := tmp_path / "climate.nc", engine="scipy")
    driver = land_of(tmp_path, drivers={"path": path, "layer": "PRE"}).drivers[0]
    x, y = pyproj.Transformer.from_crs(CRS, 4326, always_xy=True).transform(
        *TRANSFORM @ (COLUMNS + 0.5, ROWS + 0.5)
    )
    assert np.allclose(whole(driver.values), 3 * y + x, atol=1e-3, rtol=0)
    assert "holds the rasters pre, tmp; name one with `layer`" in refusal(
        project(tmp_path, drivers=path)
    )


def test_floats_within_rounding_are_their_codes(tmp_path):
    maps = {year: cells * (1 - 3e-12) + 1e-7 * DRIVER for year, cells in MAPS.items()}
    boundary = {"path": raster(tmp_path / "m.tif", (ROWS < 30) * (1 - 3e-12)), "value": 1}
    land = land_of(tmp_path, maps, boundary=boundary)
    assert np.array_equal(codes(land, 2010), np.where(ROWS < 30, MAPS[2010].astype(int), -1))


@pytest.mark.parametrize("background", ["white", "declared", "clear"])
def test_a_map_saved_in_colours_has_a_class_per_colour(tmp_path, background):
    colours = np.uint8([[255, 255, 255, 0], [255, 255, 0, 255], [0, 128, 0, 255], [255, 0, 0, 255]])
    keys = {
        "white": {},
        "declared": {"nodata": 255},
        "clear": {"photometric": "RGB", "alpha": "YES"},
    }
    maps = {
        year: raster(
            tmp_path / f"{year}.tif",
            colours.T[: 3 + (background == "clear"), np.pad(cells, 3)],
            **keys[background],
        )
        for year, cells in MAPS.items()
    }
    land = land_of(tmp_path, maps, classes={"#FFFF00": "cropland"})
    assert land.legend.names == ("#008000", "#ff0000", "cropland")
    assert np.array_equal(land.last, np.uint8([255, 2, 0, 1])[np.pad(MAPS[2010], 3)])


def test_three_dates_in_one_file_are_no_colours(tmp_path):
    stack = raster(tmp_path / "all.tif", np.stack(list(MAPS.values())))
    assert "with `band`" in refusal(project(tmp_path, MAPS | {2010: stack}))


def test_gbk_in_a_header_is_read(tmp_path):
    wkt = ALBERS.to_wkt("WKT1_ESRI").replace("unknown", "QQQQQQ", 1)
    maps = {
        year: raster(tmp_path / f"{year}年.tif", cells, crs=wkt) for year, cells in MAPS.items()
    }
    for path in maps.values():
        path.write_bytes(path.read_bytes().replace(b"QQQQQQ", "等面积".encode("gbk")))
    folder = gengdi.run(project(tmp_path, maps), tmp_path / "out").folder
    with rasterio.open(folder / "change/baseline/2020.tif") as file:
        assert file.crs.to_dict()["lat_2"] == 47

    image = raster(tmp_path / "i.dat", scene()[0], driver="ENVI")
    (tmp_path / "i.dat.aux.xml").unlink(missing_ok=True)
    header = tmp_path / "i.hdr"
    header.write_bytes(header.read_text().replace("Band", "波段").encode("gbk"))
    opened = gengdi.check(crop_project(tmp_path, image)).crops.image
    assert np.array_equal(opened.read(Tile(0, 0, *opened.shape)), scene()[0])


def test_a_vrt_whose_bands_differ_in_type_and_nodata(tmp_path):
    image, bands = scene()[0].astype(int), ""
    for band, (dtype, nodata) in enumerate(
        [("UInt16", 0), ("Float32", -5), ("Int16", 7), ("UInt16", 9)]
    ):
        image[band, 10 * band + 5, 3:9] = nodata
        path = raster(tmp_path / f"{band}.tif", image[band].astype(dtype.lower()))
        bands += (
            f'<VRTRasterBand dataType="{dtype}" band="{band + 1}">'
            f"<NoDataValue>{nodata}</NoDataValue>"
            f"<SimpleSource><SourceFilename>{path}</SourceFilename></SimpleSource></VRTRasterBand>"
        )
    (vrt := tmp_path / "i.vrt").write_text(
        f'<VRTDataset rasterXSize="128" rasterYSize="96"><SRS>{CRS}</SRS>'
        f"<GeoTransform>{', '.join(map(str, TRANSFORM.to_gdal()))}</GeoTransform>"
        f"{bands}</VRTDataset>"
    )
    pixels = gengdi.check(crop_project(tmp_path, vrt)).crops.image.read(Tile(0, 0, 96, 128))
    assert np.array_equal(pixels, np.where((image < 10).any(0), np.nan, image), equal_nan=True)


def test_hdf4_is_named_as_the_cause(tmp_path):
    (path := tmp_path / "MCD12Q1.hdf").write_bytes(b"\x0e\x03\x13\x01" + bytes(300))
    assert "MCD12Q1.hdf (land.drivers): is in HDF4" in refusal(project(tmp_path, drivers=path))
    assert "HDF4" in refusal(crop_project(tmp_path, path))
