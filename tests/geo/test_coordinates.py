"""Synthetic points, with their coordinates written in the ways of different trades."""

import json

import numpy as np
import pandas as pd
import pyproj
import pytest
import shapely
from affine import Affine
from made import box, crop_project, raster, refusal, said, scene, shapes, soil_project, soil_samples
from numpy.testing import assert_allclose

import gengdi
from gengdi import InputError
from gengdi.core.notes import Notes
from gengdi.geo.crs.gcj02 import to_wgs84
from gengdi.geo.grid import Grid
from gengdi.geo.io.labels import open_labels
from gengdi.geo.io.layers import open_layer
from gengdi.geo.io.tables.angles import parse_angle
from gengdi.geo.io.tables.points import read_points
from gengdi.geo.settings import Layer

SAMPLES, HEIGHTS = soil_samples(20)
# 116°46′12″ and 30°42′00″, and then 116°06′36″ and 30°00′18″.
LON, LAT = [116.77, 116.11], [30.7, 30.005]


def projected(x, y, source, target):
    return pyproj.Transformer.from_crs(source, target, always_xy=True).transform(x, y)


def read(folder, text, axes=(None, None), **keys):
    (folder / "t.csv").write_text(text, "utf-8")
    return read_points(Layer(path=folder / "t.csv", **keys), "t.csv", axes, None)


@pytest.mark.parametrize(
    "text", ["116º46‘12“", "116˚46´12´´", "116°46`12〃E", "116-46-12", "116.46.12", "116°46′12,0″"]
)
def test_marks_that_stand_in_for_minutes_and_seconds(text):
    assert parse_angle(text) == pytest.approx(116.77)


PACKED, APART = "116.4612,30.42\n116.0636,30.0018", "116,46,12,30,42,0\n116,6,36,30,0,18"


@pytest.mark.parametrize(
    "text",
    [
        f"经度（度.分秒）,纬度（度.分秒）\n{PACKED}",
        f"lon_dms,lat_dms\n{PACKED}",
        f"lon,lat\ndd.mmss,dd.mmss\n{PACKED}",
        f"坐标(度分秒),\n经度,纬度\n{PACKED}",
        "经度/度分秒,纬度/度分秒\nE116.4612,N30.42\n116.0636°,30.0018°",
        "东经(°′″),北纬(°′″)\n1164612,304200\n1160636,300018",
        "lon (ddmm.mm),lat (ddmm.mm)\n11646.2,3042\n11606.6,3000.3",
        "经度(度分秒),纬度(度分秒)\n116°46′12″,30°42′\n116 06 36,30 00 18",
        f"经度,,,纬度,,\n度,分,秒,度,分,秒\n{APART}",
        f"经度,,,纬度,,\n°,′,″,°,′,″\n{APART}",
        f"地理坐标,,,,,\n东经,,,北纬,,\n度,分,秒,度,分,秒\n{APART}",
        f"经度,,,纬度,,\n{APART}",
        f"经度(度),经度(分),经度(秒),纬度(度),纬度(分),纬度(秒)\n{APART}",
        f"经度度,经度分,经度秒,纬度度,纬度分,纬度秒\n{APART}",
        f"经度,分,秒,纬度,分,秒\n{APART}",
        f"Lon_deg,Lon_min,Lon_sec,Lat_deg,Lat_min,Lat_sec\n{APART}",
        "lon_d,lon_m,lat_d,lat_m\n116,46.2,30,42\n116,6.6,30,0.3",
        "经度(度),纬度(度),高程(m)\n116.77,30.7,12\n116.11,30.005,30",
        "经度,纬度,高程(m)\n116°46′12″,30°42′,12\n116 06 36,30 00 18,30",
        "经度,纬度,\n116°46′12″,30°42′,12\n116 06 36,30 00 18,30",
        "经度,纬度,\n116.77,30.7,12\n116.11,30.005,30",
    ],
)
def test_degrees_minutes_and_seconds(tmp_path, text):
    points = read(tmp_path, text)
    assert_allclose([points.x, points.y], [LON, LAT], rtol=0, atol=1e-9)
    assert points.crs.is_geographic


def test_minutes_and_seconds_need_not_lie_beside_their_degrees(tmp_path):
    text = "lon_deg,lat_deg,lon_min,lat_min,lon_sec,lat_sec\n116,30,46,42,12,18"
    points = read(tmp_path, text)
    assert_allclose([points.x, points.y], [[116.77], [30.705]])


def test_a_negative_angle_in_three_columns(tmp_path):
    points = read(tmp_path, "lon,min,sec,lat,min,sec\n-0,30,0,-12,15,36")
    assert_allclose([points.x, points.y], [[-0.5], [-12.26]])


@pytest.mark.parametrize(
    "text",
    [
        "经度(度分秒),纬度(度分秒)\n116.4612,30.42\n116.77,30.7",
        "经度,分,秒,纬度,分,秒\n116,46,12,30,42,0\n116,76,36,30,0,18",
    ],
)
def test_over_sixty_minutes_are_an_error(tmp_path, text):
    with pytest.raises(InputError, match=r"rows 3 .*over 60 minutes"):
        read(tmp_path, text)


def test_a_table_of_predictions_keeps_packed_angles_as_given(tmp_path):
    frame = read(tmp_path, f"经度(度.分秒),纬度(度.分秒)\n{PACKED}").frame()
    assert frame.iloc[0].tolist() == ["116.4612", "30.42", pytest.approx(116.77), 30.7]


def across(border, codes):
    """Samples on both sides of a meridian, and all their places in the western zone."""
    lon, lat = border + (SAMPLES.x - 503_000) / 15_000, 31 + (SAMPLES.y - 3_400_000) / 15_000
    west, east = (np.array(projected(lon, lat, 4490, code)) for code in codes)
    x, y = np.where(lon < border, west, east)
    return SAMPLES.assign(x=x, y=y), west


def places(keys):
    found = gengdi.check(keys).soil.first.training.locations
    return np.array([found.x, found.y])


@pytest.mark.parametrize("stated", [True, False])
@pytest.mark.parametrize("surveyed", [True, False])
@pytest.mark.parametrize(("border", "codes"), [(115.5, (4526, 4527)), (114, (4497, 4498))])
def test_two_zones_become_one(border, codes, surveyed, stated):
    table, right = across(border, codes)
    table = table.rename(columns={"x": "Y", "y": "X"}) if surveyed else table
    found = places(soil_project(table, crs=f"EPSG:{codes[0]}" if stated else None))
    if found[0, 0] // 1e6 != right[0, 0] // 1e6:
        assert not stated
        right = projected(*right, *codes)
    assert_allclose(found, right, rtol=0, atol=1e-3)


def test_two_zones_take_that_of_a_layer(tmp_path):
    table, right = across(115.5, (4526, 4527))
    transform = Affine(1000, 0, right[0].min() - 1000, 0, -1000, right[1].max() + 1000)
    heights = raster(tmp_path / "dem.tif", HEIGHTS, crs="EPSG:4526", transform=transform)
    found = places(soil_project(table, crs=None, covariates=heights, model="forest"))
    assert_allclose(found, right, rtol=0, atol=1e-3)


def test_zones_that_the_numbers_do_not_settle_are_a_question():
    table, _ = across(115.5, (4547, 4548))
    assert "seem to be of two Gauss-Krüger zones" in refusal(soil_project(table))
    mistyped = SAMPLES.assign(x=SAMPLES.x + 38e6 + 1e6 * (SAMPLES.index == 3))
    assert "rows 5 begin with the Gauss-Krüger zone 39" in refusal(soil_project(mistyped, crs=None))
    mixed = SAMPLES.assign(x=SAMPLES.x + 38e6 * (SAMPLES.index > 1))
    assert "rows 2, 3 lack the zone number" in refusal(soil_project(mixed, crs=None))


def test_surveyors_axes_without_a_zone_number_or_a_crs():
    surveyed, right = SAMPLES.rename(columns={"x": "Y", "y": "X"}), SAMPLES[["x", "y"]].T
    assert 'set x = "Y" and y = "X"' in refusal(soil_project(surveyed, crs=None))
    assert_allclose(places(soil_project(surveyed, crs=None, x="Y", y="X")), right)
    explained = SAMPLES.rename(columns={"x": "Y（东）", "y": "X（北）"})
    assert_allclose(places(soil_project(explained, crs=None)), right)


def test_web_mercator_is_not_taken_for_zones():
    table = SAMPLES.assign(x=np.linspace(13.8e6, 14.2e6, 20))
    assert_allclose(
        gengdi.check(soil_project(table, crs=None)).soil.first.training.locations.x, table.x
    )


def exported(path, geometries, **columns):
    """As Earth Engine exports a collection."""
    geo = [json.dumps({"geodesic": False} | each.__geo_interface__) for each in geometries]
    pd.DataFrame({"system:index": range(len(geo)), **columns, ".geo": geo}).to_csv(
        path, index=False
    )
    return path


def test_earth_engines_points(tmp_path):
    points = shapely.points(*projected(SAMPLES.x, SAMPLES.y, 4547, 4326))
    found = places(soil_project(exported(tmp_path / "t.csv", points, om=SAMPLES.om)))
    assert_allclose(found, SAMPLES[["x", "y"]].T, rtol=0, atol=1e-3)
    empty = exported(tmp_path / "t.csv", [shapely.MultiPoint()] * 20, om=SAMPLES.om)
    assert "has no shape in .geo" in refusal(soil_project(empty))


def test_earth_engines_polygons_are_labels(tmp_path):
    fields = shapes([box(0, 0, 8, 8).segmentize(0.5), box(8, 8, 16, 24)]).to_crs(4326)
    path = exported(tmp_path / "t.csv", fields.geometry, crop=["rice", "wheat"])
    assert path.stat().st_size > 2**17
    grid = Grid((96, 128), Affine(100, 0, 500_000, 0, -100, 3_400_000), "EPSG:4547")
    frame = open_labels(Layer(path=path), "t.csv", grid, Notes()).frame
    assert frame["crop"].tolist() == ["rice", "wheat"]
    assert_allclose(frame.to_crs(4547).area, [64e4, 128e4])


def test_a_failed_formula_is_no_crop(tmp_path):
    rows, columns = np.mgrid[4:96:8, 4:128:8].reshape(2, -1)
    crops = np.array(["a", "b", "c", "#REF!"])[np.where(rows == 4, 3, scene()[1][rows, columns])]
    labels = pd.DataFrame(
        {"x": 500_000 + 100 * columns, "y": 3_400_000 - 100 * rows, "crop": crops}
    )
    assert "16 of 192 shapes have no class" in said(
        gengdi.check(crop_project(tmp_path, labels=labels))
    )


def test_each_point_of_a_multipoint_counts():
    pairs = shapely.multipoints(SAMPLES[["x", "y"]].to_numpy().reshape(10, 2, 2))
    inputs = gengdi.check(soil_project(shapes(pairs, om=SAMPLES.om[:10])))
    table = inputs.soil.first.samples.table
    assert_allclose(table[["x", "y"]], SAMPLES[["x", "y"]])
    assert_allclose(table["observed"], SAMPLES.om[:10].repeat(2))
    assert table["row"].tolist() == np.arange(1, 11).repeat(2).tolist()
    assert "multipoints" in said(inputs)


WEB = pd.DataFrame(
    dict(zip(["lon", "lat"], projected(SAMPLES.x, SAMPLES.y, 4547, 4326), strict=True))
)
WEB["om"] = SAMPLES.om
WEB_LAYER = shapes(shapely.points(WEB.lon, WEB.lat), "EPSG:4326", om=WEB.om)


@pytest.mark.parametrize(
    ("points", "crs"),
    [
        (WEB, "GCJ-02"),
        (WEB_LAYER, "gcj02"),
        ({"path": WEB, "crs": "GCJ-02"}, "EPSG:4547"),
        ({"path": WEB_LAYER, "crs": "GCJ-02"}, None),
        (WEB.set_axis(["经度（GCJ-02）", "纬度（GCJ-02）", "om"], axis=1), None),
        (WEB.set_axis(["高德经度", "高德纬度", "om"], axis=1), "EPSG:4547"),
        (WEB.set_axis(["lng_gcj02", "lat_gcj02", "om"], axis=1), "GCJ-02"),
    ],
)
def test_gcj02_is_converted_once(points, crs):
    inputs = gengdi.check(soil_project(points, crs=crs))
    assert_allclose(
        inputs.soil.first.samples.table[["x", "y"]].T, to_wgs84(WEB.lon, WEB.lat), rtol=1e-12
    )
    assert "converted from GCJ-02" in said(inputs)


def test_gcj02_in_doubt_is_a_question():
    named = WEB.set_axis(["经度(火星)", "纬度(火星)", "om"], axis=1)
    assert "its header says GCJ-02" in refusal(soil_project(named, crs="EPSG:4490"))
    assert "no degrees" in refusal(soil_project(SAMPLES, crs="GCJ-02"))
    assert "may be in GCJ-02" in refusal(soil_project(named, crs=None, at=WEB))
    assert "BD-09" in refusal(soil_project(WEB.rename(columns={"lon": "lon (BD09)"}), crs=None))


DECIMAL = "116.77,30.7\n116.11,30.005"


@pytest.mark.parametrize(
    "text",
    [
        f"LonDMS,LatDMS\n{PACKED}",
        f"经度(六十进制),纬度(六十进制)\n{PACKED}",
        f"经度dd.mmss,纬度dd.mmss\n{PACKED}",
        f"lon,lon_mm,lon_ss,lat,lat_mm,lat_ss\n{APART}",
        f"注：已由度分秒转换为十进制度\n经度,纬度\n{DECIMAL}",
    ],
)
def test_the_words_that_tell_the_form_of_an_angle(tmp_path, text):
    points = read(tmp_path, text)
    assert_allclose([points.x, points.y], [LON, LAT])


def test_latitude_does_not_take_the_minutes_of_longitude(tmp_path):
    points = read(tmp_path, "lon_deg,lat_deg,lon_min,lat_min\n116,30,46,42\n116,30,6,0")
    assert_allclose(points.y, [30.7, 30])


@pytest.mark.parametrize(
    "head", ["已由GCJ-02转换为WGS84\n经度,纬度", "经度(高德转CGCS2000),纬度(高德转CGCS2000)"]
)
def test_degrees_that_were_converted_from_gcj02_are_not_converted_again(tmp_path, head):
    with pytest.raises(InputError, match='crs = "EPSG:4326" if it was converted'):
        read(tmp_path, f"{head}\n{DECIMAL}")
    assert_allclose(read(tmp_path, f"{head}\n{DECIMAL}", crs="EPSG:4326").x, LON)


def test_a_column_of_coordinate_systems(tmp_path):
    text = "lon,lat,坐标系\n116.77,30.7,GCJ-02\n116.11,30.005,"
    assert_allclose(read(tmp_path, text + "GCJ-02").x, to_wgs84(LON, LAT)[0])
    with pytest.raises(InputError, match="has rows in gcj-02, gps"):
        read(tmp_path, text + "GPS")


@pytest.mark.parametrize(
    ("name", "member", "fields"),
    [
        ("样点_GCJ02.geojson", {}, {}),
        ("a.geojson", {"crs": {"type": "name", "properties": {"name": "GCJ-02"}}}, {}),
        ("a.geojson", {}, {"adcode": [1, 2], "typecode": [3, 4]}),
    ],
)
def test_a_file_that_shows_gcj02_is_questioned_as_points_and_as_a_layer(
    tmp_path, name, member, fields
):
    features = json.loads(shapes(shapely.points(LON, LAT), 4326, **fields).to_json())
    (path := tmp_path / name).write_text(json.dumps(member | features))
    with pytest.raises(InputError, match='crs = "GCJ-02"'):
        read_points(Layer(path=path), name, (None, None), None)
    with pytest.raises(InputError, match='crs = "GCJ-02"'):
        open_layer(Layer(path=path), name, Notes())
    points = read_points(Layer(path=path), name, (None, None), "GCJ-02")
    assert_allclose(points.x, to_wgs84(LON, LAT)[0])


def test_a_first_row_without_a_place_is_no_header(tmp_path):
    points = read(tmp_path, "lon,lat,om,\n,,12,lost\n116.77,30.7,20,\n116.11,30.005,30,")
    assert_allclose(points.numbers(points.column("om")), [12, 20, 30])


def test_a_table_that_is_full_of_symbols(tmp_path):
    text = "经度,纬度\n" + "116º46´12´´,30º42´0´´\n" * 40
    (path := tmp_path / "t.csv").write_text(text, "gb18030")
    assert_allclose(read_points(Layer(path=path), "t.csv", (None, None), None).x, LON[0])


def test_a_short_title_in_the_middle_is_not_joined_to_the_names(tmp_path):
    points = read(tmp_path, ",,耕地保有量目标表\nlon,lat,面积\n116.77,30.7,1")
    assert points.table.headers == ["lon", "lat", "面积"]
