"""Synthetic points, with their coordinates written in the ways of different trades."""

import pytest
from numpy.testing import assert_allclose

from gengdi import InputError
from gengdi.geo.io.tables.angles import parse_angle
from gengdi.geo.io.tables.points import read_points
from gengdi.geo.settings import Layer

# 116°46′12″ and 30°42′00″, and then 116°06′36″ and 30°00′18″.
LON, LAT = [116.77, 116.11], [30.7, 30.005]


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
