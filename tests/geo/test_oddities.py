"""Input that could be misread without a sign."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyogrio
import pytest
import rasterio
import shapely
from affine import Affine
from made import (
    BANDS,
    CRS,
    TRANSFORM,
    box,
    codes,
    county,
    crop_project,
    project,
    raster,
    refusal,
    said,
    scene,
    shapes,
    soil_project,
    soil_samples,
    whole,
)
from numpy.testing import assert_allclose, assert_array_equal
from saved import RASTERS, layer, shapefile, tiff

import gengdi
from gengdi import InputError
from gengdi.cli import main
from gengdi.core.notes import Notes
from gengdi.geo.align import aligned
from gengdi.geo.grid import Grid, parse_crs, shape_of
from gengdi.geo.io.image import Image, open_image
from gengdi.geo.io.layers import expand, open_layer
from gengdi.geo.io.tables.points import read_points
from gengdi.geo.resample import resampled
from gengdi.geo.settings import Layer
from gengdi.learn.encoding import Encoder
from gengdi.runtime.tiles import Tile

VALUES = np.arange(1.0, 2001).reshape(40, 50)
THIRDS = [box(0, 0, 40, 10), box(0, 10, 40, 20), box(0, 20, 40, 50)]
TOWNS = shapes(THIRDS, 乡镇=["水田镇", "东湖乡", "西山乡"])


def opened(path, **keys):
    return open_layer(Layer(path=path, **keys), "", Notes())


def halved(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    return path


@pytest.mark.parametrize(("suffix", "driver"), [(".dat", "ENVI"), (".bil", "EHdr")])
@pytest.mark.parametrize("read", [opened, lambda path: open_image(Layer(path=path), "")])
def test_a_raw_raster_cut_short_is_not_filled_with_zeros(tmp_path, suffix, driver, read):
    read(path := tiff(tmp_path / "a", VALUES, suffix, driver=driver))
    with pytest.raises(InputError, match="cut short"):
        read(halved(path))


def test_faulty_vector_files_are_explained(tmp_path):
    shapefile(tmp_path / "short", TOWNS)
    halved(tmp_path / "short.dbf")
    shapefile(tmp_path / "wrong", TOWNS, "UTF-8")
    layer(tmp_path / "metres", TOWNS.set_crs(4326, allow_override=True), ".geojson", 4326)
    for folder in ("2020", "2023"):
        (tmp_path / "two" / folder).mkdir(parents=True)
        shapefile(tmp_path / "two" / folder / "a", TOWNS)
    shutil.make_archive(tmp_path / "two", "zip", tmp_path / "two")
    halved(shutil.copy(tmp_path / "two.zip", tmp_path / "short.zip"))
    for name, message in {
        "short.shp": "cut short",
        "wrong.shp": 'encoding = "GBK"',
        "metres.geojson": "do not fit its coordinate system",
        "two.zip": "holds 2020, 2023",
        "short.zip": "no whole zip file",
    }.items():
        with pytest.raises(InputError, match=message):
            opened(tmp_path / name)
    assert opened(tmp_path / "wrong.shp", encoding="GBK").fields == ["乡镇"]
    assert opened(tmp_path / "metres.geojson", crs=CRS).frame.area.sum() == 2000 * 100**2


def test_a_pattern_takes_nothing_that_gis_programs_leave_behind(tmp_path):
    (tmp_path / "info").mkdir()
    for name in ("a.TIF", "a.TIF.vat.dbf", "a.TIF.enp", "a.lyr", "a.mxd", "a.sta", "log", "~$a"):
        (tmp_path / name).touch()
    assert [own.path.name for own in expand(Layer(path=tmp_path / "*"))] == ["a.TIF"]


@pytest.mark.parametrize("column", [["1.5", " ", "4"], ["1.5", "NA", "4"], [1.5, -9999, 4]])
def test_a_blank_in_a_field_of_numbers_is_no_value(tmp_path, column):
    driver = {"path": shapes(THIRDS, ph=column), "field": "ph"}
    keys = project(tmp_path, drivers=driver, cropland=1)
    inputs = gengdi.check(keys | {"reserve": {"square_m": 100, "indicators": driver}})
    for values in (inputs.land.drivers[0].values, inputs.reserve.subject.declared[0].values):
        assert_allclose(whole(values)[5, [5, 15, 25]], [1.5, np.nan, 4])


def test_a_word_among_numbers_does_not_make_them_categories(tmp_path):
    driver = {"path": shapes(THIRDS, ph=["1.5", "<0.5", "4"]), "field": "ph"}
    assert "ph holds <0.5, which is no number" in refusal(project(tmp_path, drivers=driver))
    land = gengdi.check(project(tmp_path, drivers=driver | {"categorical": True})).land
    assert land.drivers[0].labels == ("1.5", "4", "<0.5")


def test_a_distance_is_to_every_part_of_a_collection(tmp_path):
    canal = shapely.LineString([TRANSFORM @ (40.5, 0), TRANSFORM @ (40.5, 40)])
    water = shapes([shapely.GeometryCollection([THIRDS[0], canal])])
    land = gengdi.check(project(tmp_path, drivers=water)).land
    assert_allclose(whole(land.drivers[0].values)[5, [5, 40, 43]], [0, 0, 300], atol=0.1)


def test_codes_in_full_width_digits(tmp_path):
    maps = county()[0]
    last = raster(tmp_path / "last.tif", maps[2010] + 10)
    layers = maps | {2010: {"path": last, "reclass": {"11": 1, "１２": "２", "13": 3}}}
    land = gengdi.check(project(tmp_path, layers, crs="ＥＰＳＧ：４５４７")).land
    assert_array_equal(codes(land, 2010), maps[2010])


def test_the_grid_is_that_of_most_maps_or_else_of_the_earliest(tmp_path):
    maps, moved = county()[0], TRANSFORM @ Affine.translation(0.3, 0)
    first = {2000: raster(tmp_path / "moved.tif", maps[2000], transform=moved)}
    assert gengdi.check(project(tmp_path, maps | first)).land.grid.affine == TRANSFORM
    assert gengdi.check(project(tmp_path, first | {2005: maps[2005]})).land.grid.affine == moved


@pytest.mark.parametrize(("shift", "is_aligned"), [(0.04, False), (0.06, True)])
def test_a_shift_of_a_twentieth_of_a_cell_is_rounding(tmp_path, shift, is_aligned):
    driver = tiff(tmp_path / "a", VALUES, transform=TRANSFORM @ Affine.translation(shift, 0))
    inputs = gengdi.check(project(tmp_path, drivers=driver))
    assert ("aligned" in said(inputs)) == is_aligned
    assert inputs.land.drivers[0].values[:, :][0, 9] == pytest.approx(10 - shift * is_aligned)


def test_a_finer_land_map_gives_its_commonest_class(tmp_path):
    maps = county()[0]
    fine = maps[2010].repeat(3, 0).repeat(3, 1)
    fine[1::3, 1::3] = 3  # what the nearest cell would give
    last = raster(tmp_path / "fine.tif", fine, transform=TRANSFORM @ Affine.scale(1 / 3))
    land = gengdi.check(project(tmp_path, maps | {2010: last})).land
    assert_array_equal(codes(land, 2010), maps[2010])


@pytest.mark.parametrize("heading", ["平均值", "合 计：", "Mean"])
def test_a_row_of_means_is_no_sample(heading):
    table = soil_samples()[0].rename_axis("编号").reset_index().astype({"编号": str})
    table.loc[60] = [heading, *table[["x", "y", "om"]].mean()]
    inputs = gengdi.check(soil_project(table))
    assert_array_equal(inputs.soil.first.samples.locations.x, table.x[:60])
    assert "62" in said(inputs)


def test_workbooks_of_samples(tmp_path):
    table = soil_samples()[0]
    pyogrio.write_dataframe(table, tmp_path / "a.ods")
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        table[["x", "y"]][:20].to_excel(book, sheet_name="plan", index=False)
        table.to_excel(book, sheet_name="lab", index=False)
    for name, sheet, count in (("a.ods", None, 60), ("a.xlsx", None, 60), ("a.xlsx", "plan", 20)):
        source = Layer(path=tmp_path / name, layer=sheet)
        assert_allclose(read_points(source, "", (None, None), None, ["om"]).x, table.x[:count])


@pytest.mark.parametrize(
    ("nodata", "missing"),
    [(None, [1, 0, 1, 0, 0]), (0, [1, 0, 1, 0, 0]), (255, [0, 0, 1, 1, 0]), (7, [0, 0, 0, 0, 1])],
)
def test_nodata_of_an_image(tmp_path, nodata, missing):
    bands = np.uint16([[[0, 0, 65535, 255, 7]], [[0, 255, 65535, 255, 9]]])
    image = open_image(Layer(path=raster(tmp_path / "a.tif", bands, nodata=nodata)), "")
    assert_array_equal(np.isnan(image.read(Tile(0, 0, 1, 5)))[:, 0], [missing] * 2)


def test_alpha_is_a_mask_if_the_bands_are_one_fewer(tmp_path):
    bands = np.uint8([[[5, 6]]] * 3 + [[[0, 255]]])
    path = raster(tmp_path / "a.tif", bands, photometric="RGB", alpha="YES")
    read = open_image(Layer(path=path), "", 3).read
    assert_array_equal(read(Tile(0, 0, 1, 2)), [[[np.nan, 6]]] * 3)


@pytest.mark.parametrize("way", ["plain", "DataArray"])
def test_an_images_band_is_chosen(tmp_path, way):
    source = RASTERS[way](tmp_path / "a", np.array([VALUES, 2 * VALUES]))
    image = open_image(Layer(path=source, band=2), "")
    assert_allclose(image.read(Tile(0, 0, 40, 50)), [2 * VALUES], 1e-6)


def test_bands_that_contradict_the_files_names(tmp_path):
    with rasterio.open(raster(tmp_path / "a.tif", scene()[0]), "r+") as file:
        file.descriptions = BANDS[::-1]
    assert "nir, red, green, blue" in refusal(crop_project(tmp_path, tmp_path / "a.tif"))


@pytest.mark.parametrize("degrees", [0, 10, 90])
def test_a_grid_at_an_angle_is_not_blurred(degrees):
    """As Albers lies to Gauss-Krüger. Tiles are far wider than high."""
    turned = TRANSFORM @ Affine.rotation(degrees) @ Affine.translation(-20.3, -450.3)
    source = Grid((500, 450), turned, parse_crs(CRS))
    target = Grid((8, 400), TRANSFORM, parse_crs(CRS))

    def waves(grid):
        rows, columns = np.indices(shape_of(grid)) + 0.5
        x, y = grid.affine @ (columns, rows)
        return np.sin(x / 300) + np.sin(y / 300)

    values, tile = waves(source), Tile(0, 0, 8, 400)
    image = Image("", source, ("",), lambda own: np.float32(values[None, *own.window]))
    assert_allclose(aligned(image.band(0), target, False, Notes())(tile), waves(target), atol=0.03)
    assert_allclose(resampled(image, target).read(tile)[0], waves(target), atol=0.03)


def test_a_hundred_classes_are_the_limit(tmp_path):
    first = np.uint8(VALUES % 101 + 1)
    assert "101 classes, and the limit is 100" in refusal(
        project(tmp_path, {2000: first, 2005: np.maximum(first, 3)})
    )


def test_a_workbook_of_excel_97():
    points = read_points(
        Layer(path=Path(__file__).with_name("synthetic.xls")), "", (None, None), None, ["有机质"]
    )
    assert_allclose([points.x, points.y], [[114.25, 114.5], [30.5, 30.75]])


def test_a_gap_is_the_median_and_the_16_commonest_categories_are_told_apart():
    codes = np.repeat(np.arange(20.0), np.arange(1, 21))
    encoder = Encoder([np.float32([1, 2, 9]), codes], [False, True])
    out = np.empty((17, 4), np.float32)
    encoder.write([np.float32([np.nan, 2, 2, 2]), np.float32([0, 3, 4, 19])], out)
    assert encoder.widths == [1, 16]
    assert_array_equal(out[:, 0], out[:, 1])
    assert out[1:].sum(axis=0).tolist() == [0, 0, 1, 1]


def test_a_word_that_is_valid_in_two_encodings_needs_its_encoding(tmp_path):
    path = shapefile(tmp_path / "a", shapes(THIRDS[:1], name=["平原"]))
    assert opened(path).frame.name[0] == "平原".encode("gbk").decode()
    assert opened(path, encoding="GBK").frame.name[0] == "平原"


def test_a_full_width_mark_in_a_flag_is_named(capsys):
    assert main(["change", "lu2000.tif", "--years", "2020", "--zones", '{path＝"a.shp"}']) == 2
    assert "type = in place of ＝" in capsys.readouterr().err
