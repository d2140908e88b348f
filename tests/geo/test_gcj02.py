import numpy as np
import pytest

from gengdi.errors import InputError
from gengdi.geo.gcj02 import is_gcj02, to_wgs84
from gengdi.geo.grid import parse_crs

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
