"""GCJ-02 in layers and in tables of points: when it is converted, and when the user is asked."""

import json

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import pytest
import shapely
from made import notes_text, refusal, shapes, soil_project, soil_samples
from numpy.testing import assert_allclose

import gengdi
from gengdi.core import InputError, Notes
from gengdi.geo.crs.gcj02 import is_gcj02, to_wgs84
from gengdi.geo.grid import parse_crs
from gengdi.geo.io.layers import open_layer
from gengdi.geo.io.tables.points import read_points
from gengdi.geo.settings import Layer, ZoneLayer

# Shanghai, Shenzhen and Beijing, as the library eviltransform publishes them.
WGS84 = np.array([(121.5272106, 31.1774276), (113.912316, 22.543847), (116.377817, 39.911954)])
GCJ02 = np.array(
    [(121.53154186, 31.17530398), (113.91717648, 22.54079613), (116.38404722, 39.91334546)]
)


def test_published_pairs_are_met_to_a_centimetre():
    assert np.column_stack(to_wgs84(*GCJ02.T)) == pytest.approx(WGS84, abs=1e-7)
    assert to_wgs84(*GCJ02[0]) == pytest.approx(WGS84[0], abs=1e-7)


def test_places_abroad_and_missing_ones_stay():
    given = np.array([[2.35, np.nan, 500_000], [48.85, np.nan, 3_400_000]])
    np.testing.assert_array_equal(to_wgs84(*given), given)


@pytest.mark.parametrize(
    "name", ["GCJ-02", "gcj02", " GCJ_02", "ＧＣＪ－０２", "火星坐标系", "GCJ-02（高德坐标）"]
)
def test_usual_spellings(name):
    assert is_gcj02(name)
    with pytest.raises(InputError, match="only on a vector layer or a table of points"):
        parse_crs(name)


@pytest.mark.parametrize("name", [None, "", "EPSG:4326", "CGCS2000", "BD-09", "坐标系"])
def test_other_systems(name):
    assert not is_gcj02(name)


@pytest.mark.parametrize("name", ["BD-09", "bd09ll", "百度坐标系"])
def test_baidu_is_refused_by_name(name):
    with pytest.raises(InputError, match="Baidu's BD-09"):
        parse_crs(name)


@pytest.fixture(params=["json", "shp", "projected"])
def datav(request, tmp_path):
    """A synthetic boundary with DataV's fields, whose corners are the three cities."""
    fields = {"adcode": 420100, "name": "武汉市", "center": [114.3, 30.6], "childrenNum": 13}
    fields |= {"parent": {"adcode": 420000}, "acroutes": [100000, 420000], "flags": [True, False]}
    shape = shapely.Polygon(GCJ02)
    if request.param == "json":
        feature = {"type": "Feature", "properties": fields, "geometry": shape.__geo_interface__}
        path = tmp_path / "420100.json"
        path.write_text(json.dumps({"type": "FeatureCollection", "features": [feature]}))
        return path
    frame = gpd.GeoDataFrame(
        {k[:10]: [str(v)] for k, v in fields.items()}, geometry=[shape], crs=4326
    )
    frame.to_crs(4547 if request.param == "projected" else 4326).to_file(tmp_path / "a.shp")
    return tmp_path / "a.shp"


def corners(path, **keys):
    vector = open_layer(ZoneLayer(path=path, **keys), "zones", Notes())
    vertices = shapely.get_coordinates(vector.frame.to_crs(4326).geometry.values)[:3]
    return vertices[np.argsort(vertices[:, 1])[[1, 0, 2]]]


def test_datav_is_questioned_until_crs_settles_it(datav):
    with pytest.raises(InputError, match='crs = "GCJ-02"') as question:
        corners(datav)
    assert corners(datav, crs="gcj02") == pytest.approx(WGS84, abs=1e-6)
    offered = str(question.value).split('"')[-2]
    assert corners(datav, crs=offered) == pytest.approx(GCJ02, abs=1e-6)


def test_an_administrative_code_alone_is_no_sign():
    frame = gpd.GeoDataFrame({"adcode": [1]}, geometry=[shapely.Polygon(WGS84)], crs=4326)
    assert corners(frame) == pytest.approx(WGS84)


SAMPLES, HEIGHTS = soil_samples(20)
# 116°46′12″ and 30°42′00″, and then 116°06′36″ and 30°00′18″.
LON, LAT = [116.77, 116.11], [30.7, 30.005]


def projected(x, y, source, target):
    return pyproj.Transformer.from_crs(source, target, always_xy=True).transform(x, y)


def read(folder, text, axes=(None, None), **keys):
    (folder / "t.csv").write_text(text, "utf-8")
    return read_points(Layer(path=folder / "t.csv", **keys), "t.csv", axes, None)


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
    assert "converted from GCJ-02" in notes_text(inputs)


def test_gcj02_in_doubt_is_a_question():
    named = WEB.set_axis(["经度(火星)", "纬度(火星)", "om"], axis=1)
    assert "its header says GCJ-02" in refusal(soil_project(named, crs="EPSG:4490"))
    assert "no degrees" in refusal(soil_project(SAMPLES, crs="GCJ-02"))
    assert "may be in GCJ-02" in refusal(soil_project(named, crs=None, at=WEB))
    assert "BD-09" in refusal(soil_project(WEB.rename(columns={"lon": "lon (BD09)"}), crs=None))


DECIMAL = "116.77,30.7\n116.11,30.005"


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
