import json

import geopandas as gpd
import numpy as np
import pytest
import shapely

from gengdi.core.errors import InputError
from gengdi.core.notes import Notes
from gengdi.geo.crs.gcj02 import is_gcj02, to_wgs84
from gengdi.geo.grid import parse_crs
from gengdi.geo.io.layers import open_layer
from gengdi.geo.settings import ZoneLayer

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
    found = shapely.get_coordinates(vector.frame.to_crs(4326).geometry.values)[:3]
    return found[np.argsort(found[:, 1])[[1, 0, 2]]]


def test_datav_is_questioned_until_crs_settles_it(datav):
    with pytest.raises(InputError, match='crs = "GCJ-02"') as question:
        corners(datav)
    assert corners(datav, crs="gcj02") == pytest.approx(WGS84, abs=1e-6)
    offered = str(question.value).split('"')[-2]
    assert corners(datav, crs=offered) == pytest.approx(GCJ02, abs=1e-6)


def test_an_administrative_code_alone_is_no_sign():
    frame = gpd.GeoDataFrame({"adcode": [1]}, geometry=[shapely.Polygon(WGS84)], crs=4326)
    assert corners(frame) == pytest.approx(WGS84)
